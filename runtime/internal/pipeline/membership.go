package pipeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// partition is one assignment of a partition to this pipeline.
type partition struct {
	// Its Seen covers every record admitted, so that a commit of them carries their leader epoch.
	kafka.Assignment
	// handle is nil while the partition has no valid offset to start from.
	handle *delivery.Partition
	// leaving says that it is being given up.
	leaving bool
	// logGone says that no one can read its records again, and deleted that its
	// topic takes no commits either.
	logGone, deleted bool
	fetchPaused      bool
	outage           outage
	// end is the log's end when it was last known, or -1, and endAsOf is when that was.
	end     int64
	endAsOf time.Time
}

// membership is the pipeline as its consumer group sees it.
type membership Pipeline

func (m *membership) Assigned(assignments []kafka.Assignment) {
	p := (*Pipeline)(m)
	p.locked(func(now time.Time) {
		if p.state != status.Running || len(assignments) == 0 {
			return
		}
		for _, a := range assignments {
			p.assign(now, a)
		}
		p.announce("partitions assigned", len(assignments))
	})
}

func (m *membership) Revoked(ctx context.Context, names []connectors.TopicPartition) {
	p := (*Pipeline)(m)
	// The membership may outlast the pipeline, which must not wait for this hand-over when it ends.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.working, cancel)()
	var parts []*partition
	p.locked(func(time.Time) { parts = p.owned(names) })
	p.handOver(ctx, parts, p.spec.Kafka.RebalanceTimeout/2)
	p.locked(func(now time.Time) {
		// They are looked up again, as one whose log was gone may have been restarted meanwhile.
		p.drop(now, p.owned(names))
		p.announce("partitions revoked", len(names))
	})
}

func (m *membership) Lost(names []connectors.TopicPartition) {
	p := (*Pipeline)(m)
	p.log.Warn("partitions lost; their next owner will repeat what was not committed", "count", len(names))
	p.locked(func(now time.Time) {
		p.drop(now, p.owned(names))
		p.announce("partitions dropped", len(names))
	})
}

func (p *Pipeline) assign(now time.Time, a kafka.Assignment) {
	part := &partition{Assignment: a, end: -1}
	p.partitions[a.TopicPartition] = part
	start := delivery.Assignment{TopicPartition: a.TopicPartition, TopicID: a.TopicID, Offset: a.Offset, Committed: a.Committed, Metadata: a.Metadata}
	known := p.history.topicIDs[a.Topic]
	replaced := start.OfAnotherTopic() || !a.Committed && known != [16]byte{} && known != a.TopicID
	// If another worker has already committed on a topic that was made again, only checkUnwatched sees the loss.
	if replaced || !kafka.IsAnotherTopic(p.history.unwatched[a.TopicPartition].topicID, a.TopicID) {
		delete(p.history.unwatched, a.TopicPartition)
	}
	if replaced {
		p.fetcher.ReportReplaced(a)
		return
	}
	// The check for truncation must also cover the records that the metadata lists beyond the offset.
	if end, ours := start.Reach(); ours {
		part.Seen.End = end
	} else if a.Seen.LeaderEpoch == 0 {
		part.Seen = kafka.Seen{} // some clients commit 0 for no epoch
	}
	p.history.topicIDs[a.Topic] = a.TopicID
	part.handle = p.engine.Assign(now, start)
	p.byHandle[part.handle] = part
	p.fetcher.Add(part.Assignment)
	if !a.Committed {
		wake(p.commitWake) // or after a crash, latest would skip what arrived meanwhile
	}
}

func (p *Pipeline) owned(names []connectors.TopicPartition) (parts []*partition) {
	for _, name := range names {
		if part := p.partitions[name]; part != nil {
			parts = append(parts, part)
		}
	}
	return parts
}

func (p *Pipeline) owns(part *partition) bool { return p.partitions[part.TopicPartition] == part }

func handlesOf(parts []*partition) (handles []*delivery.Partition) {
	for _, part := range parts {
		if part.handle != nil {
			handles = append(handles, part.handle)
		}
	}
	return handles
}

func (p *Pipeline) drop(now time.Time, parts []*partition) {
	p.failForOnlyCopies(now, parts)
	before := p.totals.Unsettled()
	p.engine.Drop(now, handlesOf(parts)...)
	if left := before - p.totals.Unsettled(); left > 0 {
		p.log.Warn("unsettled records are left to their partitions' next owner", "records", left)
	}
	for _, part := range parts {
		p.disown(part)
		delete(p.byHandle, part.handle)
	}
}

func (p *Pipeline) disown(part *partition) {
	if p.stopReading(part); p.owns(part) {
		delete(p.partitions, part.TopicPartition)
	}
}

func (p *Pipeline) announce(what string, count int) {
	p.log.Info(what, "count", count, "owned", len(p.partitions))
	p.sink.Assigned(slices.SortedFunc(maps.Keys(p.partitions), compareNames))
}
