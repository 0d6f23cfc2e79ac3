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
	// Seen must reach at least to Offset, and past every offset recorded in Metadata.
	Seen Seen
}

var (
	errRebalancing = errors.New("the group is rebalancing")
	errInDoubt     = errors.New("an earlier commit went unanswered; waiting for a rebalance to rule it out")
)

// inDoubt reports whether the broker could still accept an unanswered commit. It needs g.mu.
func (g *Group) inDoubt() bool { return g.unansweredBy == g.me && !g.brokerAssigns }

// Commit sends one request and returns an error for each entry. Errors other than ErrNotOwner,
// ErrMetadataTooLarge and fatal ones are worth retrying. Calls must not overlap.
//
// A commit that gets no response may still be applied later, over a newer one. So the member
// rejoins, and further commits fail until it has a new generation, in which the broker rejects the
// old request. For groups where that cannot work, see NeedsFencing.
func (g *Group) Commit(ctx context.Context, commits []Commit) []error {
	errs := make([]error, len(commits))
	var offsets []GroupOffset
	var places []int

	// Ownership and the generation are read under one lock. The broker checks only the generation,
	// so a commit must carry one in which the partition was owned.
	g.mu.Lock()
	me, live, session := g.me, g.live(), g.session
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
	defer context.AfterFunc(session, cancel)()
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
		g.unansweredBy = sender
		if g.inDoubt() {
			g.requestRejoin()
			if g.stopRevoke != nil {
				g.stopRevoke()
			}
		}
	case isAny(err, kafkago.UnknownMemberId):
		g.heartbeatNow.raise()
		return fmt.Errorf("%w: %w", ErrNotOwner, err)
	case isAny(err, kafkago.IllegalGeneration, kafkago.RebalanceInProgress):
		// These mean that the member was fenced, or just that it is rejoining. A heartbeat finds
		// out which.
		g.heartbeatNow.raise()
		return fmt.Errorf("%w: %w", errRebalancing, err)
	case errors.Is(err, ErrUnknownTopic):
		// The topic may have been deleted. Refresh the metadata now, as a shutdown cannot wait for
		// the periodic refresh.
		g.refreshNow.raise()
		if o := g.owned[tp]; o != nil && o.revoking { // revoked because its topic was deleted
			return fmt.Errorf("%w: %w", ErrNotOwner, err)
		}
	}
	return err
}
