package kafka

import (
	"context"
	"errors"
	"fmt"

	kafkago "github.com/segmentio/kafka-go"
)

// Commit is an offset to store for the assignment with the given epoch.
type Commit struct {
	TopicPartition
	Epoch    uint64
	Offset   int64
	Metadata string
	// Seen must cover Offset, and every offset that Metadata speaks of.
	Seen Seen
}

var (
	errRebalancing = errors.New("the group is rebalancing")
	errInDoubt     = errors.New("an earlier commit went unanswered; waiting for a rebalance to rule it out")
)

// inDoubt reports whether the broker could still accept an unanswered commit. It needs g.mu.
func (g *Group) inDoubt() bool { return g.doubt == g.me && !g.brokerAssigns }

// Commit sends one request and returns an error for each entry. Errors other
// than ErrNotOwner, ErrMetadataTooLarge and fatal ones are worth retrying.
// Calls must not overlap. After one goes unanswered, the next are held back
// until a new generation makes sure that the broker would refuse it, if
// the group can make one; see NeedsFencing.
func (g *Group) Commit(ctx context.Context, commits []Commit) []error {
	errs := make([]error, len(commits))
	var offsets []GroupOffset
	var places []int

	// Ownership and the generation are read together: that pair is what the broker fences.
	g.mu.Lock()
	me, live, term := g.me, g.live(), g.term
	for i, commit := range commits {
		switch o := g.owned[commit.TopicPartition]; {
		case !live || o == nil || o.epoch == 0 || o.epoch != commit.Epoch:
			errs[i] = ErrNotOwner
		case g.inDoubt():
			errs[i] = errInDoubt
		case g.phase == syncing:
			errs[i] = errRebalancing
		default:
			offsets = append(offsets, GroupOffset{commit.TopicPartition, commit.Offset, commit.Metadata, commit.Seen})
			places = append(places, i)
		}
	}
	g.mu.Unlock()
	if len(offsets) == 0 {
		return errs
	}

	// A commit stuck on a dead coordinator must not outlast the membership.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	answers := g.client.commitOffsets(ctx, g.cfg.Name, me, offsets)

	g.mu.Lock()
	defer g.mu.Unlock()
	for i, err := range answers {
		errs[places[i]] = g.afterCommit(me, offsets[i].TopicPartition, err)
	}
	return errs
}

// afterCommit acts on one partition's answer. It needs g.mu.
func (g *Group) afterCommit(sender identity, tp TopicPartition, err error) error {
	switch {
	case unanswered(err):
		g.doubt = sender
		if g.inDoubt() {
			g.requestRejoin()
			if g.stopRevoke != nil {
				g.stopRevoke()
			}
		}
	case isAny(err, kafkago.UnknownMemberId):
		g.beatNow.raise()
		return fmt.Errorf("%w: %w", ErrNotOwner, err)
	case isAny(err, kafkago.IllegalGeneration, kafkago.RebalanceInProgress):
		// This member's own rejoin causes these too. A heartbeat tells which it is.
		g.beatNow.raise()
		return fmt.Errorf("%w: %w", errRebalancing, err)
	case errors.Is(err, ErrUnknownTopic):
		// A stop cannot wait for the regular look-up to notice a deletion.
		g.lookNow.raise()
		if o := g.owned[tp]; o != nil && o.revoking { // revoked because its topic was deleted
			return fmt.Errorf("%w: %w", ErrNotOwner, err)
		}
	}
	return err
}
