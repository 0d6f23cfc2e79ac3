package pipeline

import (
	"cmp"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// logGone applies offset_out_of_range to a partition whose next offset is not
// in its log.
func (p *Pipeline) logGone(now time.Time, part *partition, chunk *kafka.Chunk) {
	gone := chunk.Gone
	fresh := kafka.Assignment{TopicPartition: part.TopicPartition, Epoch: part.Epoch, TopicID: gone.TopicID, Offset: gone.Resume}
	if p.spec.Connector.OffsetOutOfRange == "latest" {
		fresh.Offset = gone.End
	}
	switch failure := p.countLoss(part, gone.Reason); {
	case failure != nil:
		p.rescue(now, part, failure, func(time.Time) {})
	case part.handle != nil && gone.TopicID == part.TopicID && gone.Start > chunk.From:
		// It is the same log, so what is known of its later records still holds.
		p.engine.MoveOn(now, part.handle, fresh.Offset)
		if part.Seen.End < fresh.Offset {
			part.Seen = kafka.Seen{} // its epoch may have ended among the records passed over
		}
		fresh.Seen = part.Seen
		p.fetcher.Add(fresh)
	default:
		p.rescue(now, part, nil, func(now time.Time) {
			if p.owns(part) && !part.leaving {
				p.drop(now, []*partition{part})
				p.topicIDs[part.Topic] = fresh.TopicID
				p.assign(now, fresh)
			}
		})
	}
}

// deleted keeps delivering the records of a deleted topic, which no worker
// will read again, after the group has taken its partitions back.
func (p *Pipeline) deleted(names []connectors.TopicPartition) {
	p.locked(func(now time.Time) {
		for _, part := range p.owned(names) {
			failure := p.countLoss(part, "the topic was deleted")
			// Retiring a topic that has been read to its end is no failure.
			if end, known := p.fetcher.End(part.TopicPartition); known && part.handle != nil && end <= p.engine.Status(now, part.handle, 0).Position {
				failure = nil
			}
			p.disown(part)
			p.rescue(now, part, failure, func(now time.Time) { p.drop(now, []*partition{part}) })
		}
		p.announce("partitions deleted", len(names))
	})
}

// countLoss returns the error to fail with, if that is the policy.
func (p *Pipeline) countLoss(part *partition, reason string) error {
	policy := p.spec.Connector.OffsetOutOfRange
	p.totals.LogGone++
	p.log.Error("the log no longer has a partition's next offset; records may be lost",
		"topic", part.Topic, "partition", part.Partition, "reason", reason, "offset_out_of_range", policy)
	if policy != "fail" {
		return nil
	}
	return fmt.Errorf("%s/%d cannot go on: %s; reset the group's offsets, or set offset_out_of_range to earliest or latest", part.Topic, part.Partition, reason)
}

// rescue delivers the records already read from a log that is gone, however
// long that takes, as they may be the only copy. It then calls next under the
// lock. A failure waits for every such partition.
func (p *Pipeline) rescue(now time.Time, part *partition, failure error, next func(now time.Time)) {
	handles := handlesOf([]*partition{part})
	p.engine.Drain(now, handles...)
	p.rescuing++
	p.lossError = cmp.Or(p.lossError, failure)
	p.goroutines.Go(func() {
		p.awaitDrained(p.working, handles, func() bool { return false })
		p.locked(func(now time.Time) {
			if p.working.Err() != nil {
				return
			}
			next(now)
			if p.rescuing--; p.rescuing == 0 && p.lossError != nil {
				p.failLocked(now, p.lossError)
			}
		})
	})
}
