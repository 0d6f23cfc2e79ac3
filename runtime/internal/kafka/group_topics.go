package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// OwnTopicPrefix starts the names of topics that Holdfast keeps for itself,
// which no regex matches.
const OwnTopicPrefix = "_holdfast-"

// leastDeletedLookup is the least time allowed for asking whether a revoked topic was deleted.
const leastDeletedLookup = 2 * time.Second

// topicView is the member's topics, as last looked up.
type topicView struct {
	cluster      *cluster
	topics       []string // the subscription, in order
	topicsDigest topicsDigest
	missing      error // why some or all of it cannot be read
}

func (g *Group) lookAtTopics(ctx context.Context) (view topicView, err error) {
	if g.cfg.Regex != nil {
		view.cluster, err = g.client.describeAll(ctx)
	} else {
		view.cluster, err = g.client.describe(ctx, g.cfg.Topics)
	}
	if err != nil {
		return view, err
	}
	topics := slices.Clone(g.cfg.Topics)
	if g.cfg.Regex != nil {
		if topics = append(topics, view.cluster.matching(g.cfg.Regex, g.cfg.Exclude)...); len(topics) == 0 {
			view.missing = fmt.Errorf("no topic that this user may see matches %s; waiting for one", g.cfg.Regex)
		}
	}
	view.topics = sortedSet(topics)
	counts := map[string]int{}
	for _, name := range view.topics {
		info := view.cluster.topic(name)
		counts[name] = len(info.leaders)
		switch {
		case IsFatal(info.err):
			return view, info.err
		case view.missing != nil:
		case errors.Is(info.err, ErrUnknownTopic):
			view.missing = fmt.Errorf("%w; waiting for it to be created", info.err)
		default:
			view.missing = info.err
		}
	}
	view.topicsDigest = digestOf(view.topics, counts)
	return view, nil
}

// MatchingTopics returns the topics that a group with this Regex and Exclude would read.
func (c *Client) MatchingTopics(ctx context.Context, regex *regexp.Regexp, exclude []string) ([]string, error) {
	cl, err := retry(ctx, func() (*cluster, error) { return c.describeAll(ctx) })
	if err != nil {
		return nil, err
	}
	return cl.matching(regex, exclude), nil
}

func (cl *cluster) matching(regex *regexp.Regexp, exclude []string) (topics []string) {
	for name, info := range cl.topics {
		if !info.internal && !strings.HasPrefix(name, OwnTopicPrefix) && regex.MatchString(name) && !slices.Contains(exclude, name) {
			topics = append(topics, name)
		}
	}
	return sortedSet(topics)
}

// reportDeleted tells OnDeleted of the revoked partitions whose topic is gone,
// and returns the others. The member's own view may be older than the leader's.
func (g *Group) reportDeleted(ctx context.Context, revoked []TopicPartition) (moving []TopicPartition) {
	var wanted bool
	if g.tell(func(Listener) { wanted = g.cfg.OnDeleted != nil }); !wanted {
		return slices.Clone(revoked)
	}
	ctx, cancel := context.WithTimeout(ctx, max(leastDeletedLookup, g.client.cfg.RebalanceTimeout/8))
	defer cancel()
	cl, err := g.client.describe(ctx, topicsOf(revoked))
	var deleted []TopicPartition
	g.mu.Lock()
	if err != nil {
		cl = g.view.cluster // a deletion taken for a move would drop the only copy of its records
	}
	for _, tp := range revoked {
		info, was := cl.topic(tp.Topic), g.owned[tp].topicID
		if errors.Is(info.err, ErrUnknownTopic) || err == nil && info.err == nil && was != [16]byte{} && info.id != was {
			deleted = append(deleted, tp)
		} else {
			moving = append(moving, tp)
		}
	}
	g.mu.Unlock()
	if len(deleted) > 0 {
		g.tell(func(Listener) { g.cfg.OnDeleted(deleted) })
	}
	return moving
}

// TopicIDs returns the ids of those topics that exist. It fails unless most brokers agree that the
// others do not. A topic that cannot be described, or whose broker gives no ids, has the zero id.
func (c *Client) TopicIDs(ctx context.Context, topics []string) (map[string][16]byte, error) {
	cl, err := c.crossCheck(ctx, topics)
	if err != nil {
		return nil, err
	}
	ids := map[string][16]byte{}
	for _, name := range topics {
		if info := cl.topic(name); !info.missing() {
			ids[name] = info.id
		} else if !cl.confirmed {
			return nil, info.err
		}
	}
	return ids, nil
}

// awaitTopics retries until it has the metadata that the subscription is built from.
func (g *Group) awaitTopics(session context.Context) error {
	view, err := retry(session, func() (topicView, error) {
		view, err := g.lookAtTopics(session)
		if err == nil {
			err = g.chooseLatest(session, view)
		}
		if session.Err() == nil && !IsFatal(err) {
			g.troubles.set(watchingTopics, errors.Join(err, view.missing))
			if err != nil {
				g.troubles.set(joining, err) // more useful than the error that ended the last session
			}
		}
		return view, err
	})
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.view = view
	return nil
}

// watchTopics rejoins when the topics or their partition counts differ from those that the
// assignment was made from. Every member watches, and not only the leader, because a static member
// that restarts may not be told that it is the leader.
func (g *Group) watchTopics(session context.Context) error {
	refresh := g.client.cfg.MetadataRefresh
	g.mu.Lock()
	problem := g.view.missing
	g.mu.Unlock()
	var lastMismatch [2]topicsDigest
	var repeats retryDelay
	var nextRepeat time.Time
	for {
		wait := refresh
		if problem != nil || lastMismatch != [2]topicsDigest{} {
			wait = min(refresh, time.Second)
		}
		if !sleep.OrWake(session, wait, g.refreshNow) {
			return nil
		}
		view, err := g.lookAtTopics(session)
		if IsFatal(err) || session.Err() != nil {
			return err
		}
		problem = errors.Join(err, view.missing)
		g.troubles.set(watchingTopics, problem)
		if err != nil {
			continue
		}

		g.mu.Lock()
		g.view = view
		switch mismatch := [2]topicsDigest{view.topicsDigest, g.assignedFrom}; {
		case g.phase != stable:
		case view.topicsDigest == g.assignedFrom:
			lastMismatch = [2]topicsDigest{}
		case mismatch != lastMismatch:
			lastMismatch, repeats = mismatch, retryDelay{}
			fallthrough
		case time.Now().After(nextRepeat):
			// Back off, or a leader whose metadata keeps differing would cause endless rebalances.
			nextRepeat = time.Now().Add(60 * repeats.next())
			g.requestRejoin()
		}
		g.mu.Unlock()
	}
}
