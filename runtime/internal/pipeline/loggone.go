package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// logGone applies offset_out_of_range to a partition whose next offset is not
// in its log. The records already read may now be the only copy, so they are
// delivered first, however long that takes.
func (p *Pipeline) logGone(now time.Time, part *partition, reason string) {
	policy := p.spec.Connector.OffsetOutOfRange
	p.totals.LogGone++
	p.log.Error("the log no longer has a partition's next offset; records may be lost",
		"topic", part.Topic, "partition", part.Partition, "reason", reason, "offset_out_of_range", policy)
	handles := handlesOf([]*partition{part})
	p.engine.Drain(now, handles...)

	p.goroutines.Go(func() {
		p.awaitDrained(p.working, handles, func() bool { return part.leaving || !p.owns(part) })
		if p.working.Err() != nil {
			return
		}
		if policy == "fail" {
			p.fail(fmt.Errorf("%s/%d cannot go on: %s; reset the group's offsets, or set offset_out_of_range to earliest or latest",
				part.Topic, part.Partition, reason))
		} else if err := p.startAnew(part, policy == "latest"); err != nil && p.working.Err() == nil {
			p.fail(fmt.Errorf("%s/%d cannot start anew: %w", part.Topic, part.Partition, err))
		}
	})
}

func (p *Pipeline) startAnew(part *partition, fromLatest bool) error {
	ranges, err := p.client.Ranges(p.working, []string{part.Topic}, p.spec.Connector.Isolation == "read_committed")
	if err != nil && kafka.IsFatal(err) {
		return err
	}
	at := slices.IndexFunc(ranges, func(r kafka.PartitionRange) bool { return r.TopicPartition == part.TopicPartition })
	if at < 0 {
		return nil // it is gone altogether, and the group will take it back
	}
	fresh := kafka.Assignment{TopicPartition: part.TopicPartition, Epoch: part.Epoch, TopicID: ranges[at].TopicID, Offset: ranges[at].Start}
	if fromLatest {
		fresh.Offset = ranges[at].End
	}
	p.locked(func(now time.Time) {
		if p.owns(part) && !part.leaving {
			p.log.Warn("partition starts anew", "topic", part.Topic, "partition", part.Partition, "offset", fresh.Offset)
			p.drop(now, []*partition{part})
			p.assign(now, fresh)
		}
	})
	return nil
}
