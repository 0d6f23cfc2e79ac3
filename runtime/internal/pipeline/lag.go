package pipeline

import (
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// Reading reports whether the pipeline runs as a member of its group. Only then does it follow the logs' ends.
func (p *Pipeline) Reading() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state == status.Running && p.err == nil && p.group.Joined()
}

// NewLagMeter returns a meter for the pipeline's group, with connections of its own.
func (p *Pipeline) NewLagMeter() (*kafka.LagMeter, error) {
	group, err := p.groupConfig()
	if err != nil {
		return nil, err
	}
	client, err := kafka.NewClient(p.spec.Kafka, p.log)
	if err != nil {
		return nil, err
	}
	return client.NewLagMeter(group), nil
}

// logEnd returns the end of a partition's log when it was last known, or -1. It
// remembers the answer for when the partition is no longer fetched.
func (p *Pipeline) logEnd(part *partition) int64 {
	if end, asOf, known := p.fetcher.DatedEnd(part.TopicPartition); known {
		part.end, part.endAsOf = end, asOf
	}
	return part.end
}

func (p *Pipeline) addPartitionLag(now time.Time, part *partition, s *status.Partition) {
	if s.End = p.logEnd(part); s.End < 0 {
		return
	}
	s.End = max(s.End, s.Position) // the position may be newer
	if s.Lag = s.End - s.Committed; s.Committed < 0 || s.Lag < 0 {
		s.Lag = max(s.End-s.Held, 0)
	}
	if !part.endAsOf.IsZero() {
		s.LagAgeSeconds = new(max(now.Sub(part.endAsOf), 0).Seconds())
	}
}

// addLag sums the partitions' lags. The sum is as old as its oldest term, and unknown if any is.
func (p *Pipeline) addLag(s *status.Connector) {
	s.GroupPartitions = p.group.SubscribedPartitions()
	known, age := s.Joined || len(s.Partitions) > 0, 0.0
	for _, part := range s.Partitions {
		if s.Lag += part.Lag; part.LagAgeSeconds == nil {
			known = false
		} else {
			age = max(age, *part.LagAgeSeconds)
		}
	}
	if known && !p.group.AwaitsOffsets() {
		s.LagAgeSeconds = &age
	}
}
