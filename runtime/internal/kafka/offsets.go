package kafka

import (
	"context"
	"errors"
	"sync"

	"github.com/segmentio/kafka-go/protocol/listoffsets"
)

// logEdge is an end of a partition's log.
type logEdge struct {
	timestamp     int64
	readCommitted bool
}

var (
	logStart      = logEdge{timestamp: -2}
	highWatermark = logEdge{timestamp: -1}
)

// logEnd is the last stable offset or the high watermark.
func logEnd(readCommitted bool) logEdge { return logEdge{-1, readCommitted} }

func isolationLevel(readCommitted bool) int8 {
	if readCommitted {
		return 1
	}
	return 0
}

type offsetAnswer struct {
	offset int64
	err    error
}

type offsetAnswers map[TopicPartition]offsetAnswer

type offsetQuestion func(ctx context.Context, addr string, share []TopicPartition) (offsetAnswers, error)

// askLeaders groups parts by leader, and calls ask for all leaders in parallel. The result has an
// offset or an error for every partition.
func (c *Client) askLeaders(ctx context.Context, cl *cluster, parts []TopicPartition, ask offsetQuestion) offsetAnswers {
	all := make(offsetAnswers, len(parts))
	shares := map[string][]TopicPartition{}
	for _, tp := range parts {
		if l, err := cl.leader(tp); err != nil {
			all[tp] = offsetAnswer{err: err}
		} else {
			shares[l.addr] = append(shares[l.addr], tp)
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for addr, share := range shares {
		asking.Go(func() {
			var answers offsetAnswers
			err := c.whileListed(ctx, addr, func(ctx context.Context) (err error) {
				answers, err = ask(ctx, addr, share)
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			for _, tp := range share {
				answer, ok := answers[tp]
				if err != nil {
					answer.err = err
				} else if !ok {
					answer.err = partitionError(tp, errOmitted)
				}
				all[tp] = answer
			}
		})
	}
	asking.Wait()
	return all
}

func (c *Client) listOffsets(ctx context.Context, cl *cluster, parts []TopicPartition, edge logEdge) offsetAnswers {
	return c.askLeaders(ctx, cl, parts, c.listOffsetsQuestion(cl, edge, false))
}

// listOffsetsQuestion leaves out an offset of -1, unless mayLack says that it is an answer.
func (c *Client) listOffsetsQuestion(cl *cluster, edge logEdge, mayLack bool) offsetQuestion {
	return func(ctx context.Context, addr string, share []TopicPartition) (offsetAnswers, error) {
		request := &listoffsets.Request{ReplicaID: -1, IsolationLevel: isolationLevel(edge.readCommitted)}
		for topic, indexes := range byTopic(share) {
			t := listoffsets.RequestTopic{Topic: topic}
			for _, i := range indexes {
				t.Partitions = append(t.Partitions, listoffsets.RequestPartition{
					Partition: i, CurrentLeaderEpoch: cl.topics[topic].leaders[i].epoch, Timestamp: edge.timestamp,
				})
			}
			request.Topics = append(request.Topics, t)
		}
		response, err := call[*listoffsets.Response](ctx, c, addr, c.cfg.RequestTimeout, request)
		if err != nil {
			return nil, err
		}
		answers := offsetAnswers{}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if mayLack || p.ErrorCode != 0 || p.Offset >= 0 {
					answers[partitionOf(t.Topic, p.Partition)] = offsetAnswer{p.Offset, topicError(p.ErrorCode, t.Topic, "Describe")}
				}
			}
		}
		return answers, nil
	}
}

// epochEnds asks where each partition's given leader epoch ends in its present
// leader's log. The offset is negative if the leader cannot say.
func (c *Client) epochEnds(ctx context.Context, cl *cluster, epochs map[TopicPartition]int32) offsetAnswers {
	return c.askLeaders(ctx, cl, sortedPartitions(epochs), func(ctx context.Context, addr string, share []TopicPartition) (offsetAnswers, error) {
		ends, err := call[offsetAnswers](ctx, c, addr, c.cfg.RequestTimeout, &epochEndRequest{cl, share, epochs})
		if errors.Is(err, errNotOffered) {
			c.warnNoEpochs.Do(func() {
				c.log.Warn("the broker does not offer OffsetForLeaderEpoch, so a truncated log is noticed only if the offset is beyond its end", "broker", addr)
			})
			unknown := offsetAnswers{}
			for _, tp := range share {
				unknown[tp] = offsetAnswer{offset: -1}
			}
			return unknown, nil
		}
		return ends, err
	})
}
