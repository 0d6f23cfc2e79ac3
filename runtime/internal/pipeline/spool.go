package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/spool"
)

// engineSpool is a pipeline's part of the spool, as its engine sees it.
type engineSpool struct{ *Pipeline }

func (s engineSpool) Put(data []byte) (delivery.Extent, error) {
	extent, err := s.spool.Put(data)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.totals.SpoolFailures++
		return nil, err
	}
	return extent, nil
}

// useSpool gives an engine the worker's spool, if there is one and the engine can use it.
func (p *Pipeline) useSpool(cfg *delivery.Config) {
	if p.maySpool = cfg.UsesSpool(); p.maySpool && p.spec.Spool != nil {
		p.spool, cfg.Spool = p.spec.Spool.Open(), engineSpool{p}
	}
}

func (p *Pipeline) reportSpool() {
	_, trouble := p.engine.Spooled()
	p.troubles.report("spool", trouble)
}

func isSpoolDamage(err error) bool {
	return errors.Is(err, delivery.ErrSpoolDamaged) || errors.Is(err, spool.ErrUnreadable)
}

// shed leaves to their next owner the partitions that have too much in the spool to be worth a flush.
// That owner must be able to fetch the records, so if Kafka does not confirm it in time, all are flushed.
func (p *Pipeline) shed(ctx context.Context, parts []*partition, patience time.Duration) {
	var topics []string
	p.locked(func(time.Time) {
		if spooled, _ := p.engine.Spooled(); spooled > 0 {
			for _, part := range parts {
				if part.handle != nil && !part.logGone {
					topics = append(topics, part.Topic)
				}
			}
		}
	})
	if len(topics) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ranges, err := p.client.Ranges(ctx, slices.Compact(slices.Sorted(slices.Values(topics))), false)
	if err != nil {
		p.log.Warn("flushing the spool, as Kafka does not confirm that it still has those records", "error", err)
		return
	}
	p.locked(func(now time.Time) {
		before, _ := p.engine.Spooled()
		if left := p.engine.Shed(now, p.stillInLog(now, parts, ranges)...); len(left) > 0 {
			after, _ := p.engine.Spooled()
			p.log.Info("spooled records are not flushed; their partitions' next owner will fetch them again", "partitions", len(left), "bytes", before-after)
		}
	})
}

// stillInLog returns the partitions whose log has every record that they hold.
func (p *Pipeline) stillInLog(now time.Time, parts []*partition, ranges []kafka.PartitionRange) (handles []*delivery.Partition) {
	logs := map[connectors.TopicPartition]kafka.PartitionRange{}
	for _, log := range ranges {
		logs[log.TopicPartition] = log
	}
	for _, part := range parts {
		log, found := logs[part.TopicPartition]
		if !found || part.handle == nil || part.logGone || kafka.IsAnotherTopic(log.TopicID, part.TopicID) {
			continue
		}
		if s := p.engine.Status(now, part.handle, 0); log.Start <= s.Held && s.Position <= log.End {
			handles = append(handles, part.handle)
		}
	}
	return handles
}
