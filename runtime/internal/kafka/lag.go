package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// ErrUnconfirmed says that the brokers which answer may be cut off from their cluster. They would
// then go on reporting log ends that the real leaders have long passed.
var ErrUnconfirmed = errors.New("too few brokers answer to confirm the logs' ends; those that do may be cut off from their cluster")

// confirmation is the outcome of the lookups that compared brokers.
type confirmation struct {
	// doubted says that most brokers did not answer the latest. last is when most did.
	doubted bool
	last    time.Time
}

func (c *confirmation) note(views comparison) {
	if c.doubted = !views.majority; views.majority {
		c.last = views.began
	}
}

// vouch returns the time up to which something heard at a given time can be trusted, or zero.
func (c confirmation) vouch(heard time.Time) time.Time {
	if c.doubted && c.last.Before(heard) {
		return c.last
	}
	return heard
}

func (c *Client) confirmation() confirmation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.confirmed
}

// LagMeter measures a group's lag without joining it. It is not safe for concurrent use.
type LagMeter struct {
	group    *Group // it never runs
	view     topicView
	lookedAt time.Time
}

// NewLagMeter does not touch the network.
func (c *Client) NewLagMeter(cfg GroupConfig) *LagMeter {
	return &LagMeter{group: c.NewGroup(cfg, nil)}
}

// Close closes the meter's client.
func (m *LagMeter) Close() { m.group.client.Close() }

// Measure returns the records that a member would have yet to commit. It makes one attempt, which
// usually costs a request to the coordinator and one to each leader.
func (m *LagMeter) Measure(ctx context.Context) (lag int64, err error) {
	c, cfg := m.group.client, m.group.cfg
	parts, err := m.partitions(ctx)
	if err != nil {
		return 0, err
	}
	// The commits come first, so that none can be ahead of the end that it is compared with.
	commits, err := c.fetchOffsets(ctx, cfg.Name, nil)
	if err != nil {
		return 0, err
	}
	ends := c.listOffsets(ctx, m.view.cluster, parts, logEnd(cfg.ReadCommitted))
	var fromStart []TopicPartition
	read := topicsOf(sortedPartitions(commits))
	for _, tp := range parts {
		switch commit, committed := commits[tp]; {
		case ends[tp].err != nil:
			return 0, ends[tp].err
		case committed && commit.Offset <= ends[tp].offset:
			lag += ends[tp].offset - commit.Offset
		case committed && cfg.ReadCommitted && m.withinLog(ctx, commit):
		case !cfg.startsAtEnd(tp.Topic, read):
			fromStart = append(fromStart, tp)
		}
	}
	for tp, start := range c.listOffsets(ctx, m.view.cluster, fromStart, logStart) {
		if start.err != nil {
			return 0, start.err
		}
		lag += max(ends[tp].offset-start.offset, 0)
	}
	return lag, nil
}

// withinLog tells a commit that is only ahead of an open transaction from one of a log that is gone.
func (m *LagMeter) withinLog(ctx context.Context, commit GroupOffset) bool {
	end := m.group.client.listOffsets(ctx, m.view.cluster, []TopicPartition{commit.TopicPartition}, highWatermark)[commit.TopicPartition]
	return end.err == nil && commit.Offset <= end.offset
}

// partitions lists those of the group's topics that exist, as of metadata_refresh ago at most.
func (m *LagMeter) partitions(ctx context.Context) (parts []TopicPartition, err error) {
	c := m.group.client
	if time.Since(m.lookedAt) >= c.cfg.MetadataRefresh || m.view.missing != nil {
		if m.view, err = m.group.lookAtTopics(ctx); err != nil {
			return nil, err
		}
		if !m.view.cluster.confirmed {
			if m.view.cluster, err = c.crossCheck(ctx, m.view.topics); err != nil {
				return nil, err
			}
		}
		if !m.view.cluster.confirmed {
			return nil, ErrUnconfirmed
		}
		m.lookedAt = time.Now()
	}
	for _, topic := range m.view.topics {
		for i := range m.view.cluster.topic(topic).leaders {
			parts = append(parts, partitionOf(topic, int32(i)))
		}
	}
	if len(parts) == 0 {
		return nil, cmp.Or(m.view.missing, errNoPartition)
	}
	return parts, nil
}

// AwaitsOffsets reports whether the member has partitions that its listener has not been given yet.
func (g *Group) AwaitsOffsets() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, o := range g.owned {
		if o.epoch == 0 {
			return true
		}
	}
	return false
}

// SubscribedPartitions counts the partitions of all the group's topics, whoever owns them, as last
// looked up. It is 0 while the member is outside its group, as it then makes no lookups to rely on.
func (g *Group) SubscribedPartitions() (count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.live() {
		return 0
	}
	for _, topic := range g.view.topics {
		info := g.view.cluster.topic(topic)
		if info.err != nil && !info.missing() {
			return 0
		}
		count += len(info.leaders)
	}
	return count
}
