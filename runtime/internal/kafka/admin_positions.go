package kafka

import (
	"context"
	"errors"
	"time"
)

// Position is where a group stands in one partition.
type Position struct {
	PartitionRange
	// Committed is -1 if there is no commit.
	Committed int64
	// Next is the first offset that a member would read. With a commit outside the log, it is Start.
	Next int64
	// Outside says that the log does not have the committed offset.
	Outside bool
}

// Positions returns a group's position in each partition that a member would read, in order.
// Topics that do not exist are left out.
func (c *Client) Positions(ctx context.Context, cfg GroupConfig) ([]Position, error) {
	view, err := retry(ctx, func() (topicView, error) { return c.NewGroup(cfg, nil).lookAtTopics(ctx) })
	if err != nil {
		return nil, err
	}
	var topics []string
	for _, topic := range view.topics {
		if !errors.Is(view.cluster.topic(topic).err, ErrUnknownTopic) {
			topics = append(topics, topic)
		}
	}
	if len(topics) == 0 {
		return nil, nil
	}
	// The commits come first, so that none can be ahead of the end that it is compared with.
	commits, err := retry(ctx, func() (map[TopicPartition]GroupOffset, error) { return c.fetchOffsets(ctx, cfg.Name, nil) })
	if err != nil {
		return nil, err
	}
	ranges, err := c.Ranges(ctx, topics, cfg.ReadCommitted)
	if err != nil {
		return nil, err
	}
	read, positions := topicsOf(sortedPartitions(commits)), make([]Position, len(ranges))
	for i, r := range ranges {
		p := Position{PartitionRange: r, Committed: -1, Next: r.Start}
		if commit, committed := commits[r.TopicPartition]; committed {
			if p.Outside, err = c.outsideLog(ctx, r, commit.Offset); err != nil {
				return nil, err
			}
			if p.Committed = commit.Offset; !p.Outside {
				p.Next = commit.Offset
			}
		} else if cfg.startsAtEnd(r.Topic, read) {
			p.Next = r.End
		}
		positions[i] = p
	}
	return positions, nil
}

// outsideLog does not hold for an offset that is only ahead of an open transaction.
func (c *Client) outsideLog(ctx context.Context, r PartitionRange, offset int64) (bool, error) {
	if offset <= r.End {
		return offset < r.Start, nil
	}
	return retry(ctx, func() (bool, error) {
		cl, err := c.describe(ctx, []string{r.Topic})
		if err != nil {
			return false, err
		}
		end := c.listOffsets(ctx, cl, []TopicPartition{r.TopicPartition}, highWatermark)[r.TopicPartition]
		return offset > end.offset, end.err
	})
}

// OffsetsAt returns the offset of each partition's first record that is stamped at or after a time,
// or -1 if it has none.
func (c *Client) OffsetsAt(ctx context.Context, parts []TopicPartition, at time.Time) (map[TopicPartition]int64, error) {
	millis := max(at.Add(time.Millisecond-1).UnixMilli(), 0) // negative times stand for the log's ends
	return retry(ctx, func() (map[TopicPartition]int64, error) {
		cl, err := c.describe(ctx, topicsOf(parts))
		if err != nil {
			return nil, err
		}
		offsets := map[TopicPartition]int64{}
		for tp, answer := range c.askLeaders(ctx, cl, parts, c.listOffsetsQuestion(cl, logEdge{timestamp: millis}, true)) {
			if offsets[tp] = answer.offset; answer.err != nil {
				return nil, answer.err
			}
		}
		return offsets, nil
	})
}
