package pipeline

import (
	"cmp"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// logLoss is a failure for records that Kafka no longer has.
type logLoss struct{ error }

// logGone applies offset_out_of_range to a partition whose next offset is not
// in its log.
func (p *Pipeline) logGone(now time.Time, part *partition, chunk *kafka.Chunk) {
	gone := chunk.Gone
	fresh := kafka.Assignment{TopicPartition: part.TopicPartition, Epoch: part.Epoch, TopicID: gone.TopicID, Offset: gone.Resume}
	reason, latest := gone.Reason, gone.End
	if part.handle == nil && part.Committed && gone.Start <= part.Offset && part.Offset <= gone.End {
		// A mirror has another topic id too, and there the commit marks records that were never read.
		latest = part.Offset
		reason += ", or this cluster is a mirror; to go on from a mirror's copy of the commit, stop the workers and run " +
			"kafka-consumer-groups.sh --reset-offsets --to-current --all-topics --execute for the group, as in docs/kafka.md"
	}
	if p.spec.Connector.OffsetOutOfRange == "latest" {
		fresh.Offset = latest
	}
	switch failure := p.countLoss(part.TopicPartition, reason); {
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
				p.history.topicIDs[part.Topic] = fresh.TopicID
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
			failure := p.countLoss(part.TopicPartition, "the topic was deleted")
			// Retiring a topic that has been read to its end is no failure.
			if end := p.logEnd(part); end >= 0 && part.handle != nil && end <= p.engine.Status(now, part.handle, 0).Position {
				failure = nil
			}
			p.disown(part)
			part.deleted = true
			p.rescue(now, part, failure, func(now time.Time) { p.drop(now, []*partition{part}) })
		}
		wake(p.commitWake)
		p.announce("partitions deleted", len(names))
	})
}

// countLoss returns the error to fail with, if that is the policy.
func (p *Pipeline) countLoss(part connectors.TopicPartition, reason string) error {
	policy := p.spec.Connector.OffsetOutOfRange
	p.totals.LogGone++
	p.log.Error("the log no longer has a partition's next offset; records may be lost",
		"topic", part.Topic, "partition", part.Partition, "reason", reason, "offset_out_of_range", policy)
	if policy != "fail" {
		return nil
	}
	return logLoss{fmt.Errorf("%s/%d cannot go on: %s; reset the group's offsets, or set offset_out_of_range to earliest or latest", part.Topic, part.Partition, reason)}
}

// rescue delivers the records already read from a log that is gone, however
// long that takes, as they may be the only copy. It then calls next under the
// lock. The connector fails with failure only once no partition is being rescued.
func (p *Pipeline) rescue(now time.Time, part *partition, failure error, next func(now time.Time)) {
	handles := handlesOf([]*partition{part})
	part.logGone = true
	p.engine.Drain(now, handles...)
	p.rescuing++
	p.lossError = cmp.Or(p.lossError, failure)
	p.goroutines.Go(func() {
		p.awaitDrained(p.working, handles, func() bool { return false })
		p.locked(func(now time.Time) {
			if p.working.Err() != nil {
				return
			}
			p.failForOnlyCopies(now, []*partition{part}) // the wait also ends if it was halted
			next(now)
			if p.rescuing--; p.rescuing == 0 && p.lossError != nil {
				p.failLocked(now, p.lossError)
			}
		})
	})
}

// failForOnlyCopies fails the connector if partitions that are being given up
// hold records that Kafka no longer has.
func (p *Pipeline) failForOnlyCopies(now time.Time, parts []*partition) {
	for _, part := range parts {
		if !part.logGone || part.handle == nil {
			continue
		}
		if s := p.engine.Status(now, part.handle, 0); s.InFlight+s.Buffered > 0 {
			part.logGone = false // it is reported once
			p.log.Error("records are lost: their log is gone, and they were not delivered in time",
				"topic", part.Topic, "partition", part.Partition, "records", s.InFlight+s.Buffered, "first_offset", s.Held)
			p.failLocked(now, logLoss{fmt.Errorf("%d records of %s/%d, from offset %d, are lost: their log is gone, and the partition was given up before the sink took them; "+
				"produce them again from their source", s.InFlight+s.Buffered, part.Topic, part.Partition, s.Held)})
		}
	}
}
