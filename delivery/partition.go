package delivery

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
	"github.com/holdfast-sink/holdfast/delivery/internal/dedupe"
	"github.com/holdfast-sink/holdfast/delivery/internal/sealer"
)

// Assignment is a partition and its last commit.
type Assignment struct {
	connectors.TopicPartition
	// TopicID is zero if the broker has none.
	TopicID [16]byte
	// Offset is the commit or, if Committed is false, where to start.
	Offset    int64
	Committed bool
	Metadata  string
}

// stored reads the metadata, and says whether it is Holdfast's and of this offset.
func (a Assignment) stored() (state checkpoint.State, current bool) {
	state, err := checkpoint.Decode(a.TopicPartition, a.Metadata)
	return state, err == nil && state.Offset == a.Offset
}

// OfAnotherTopic says that the commit was made for an earlier topic of the
// same name, so its offset means nothing in this one.
func (a Assignment) OfAnotherTopic() bool {
	stored, current := a.stored()
	return a.Committed && current && stored.Topic.Differs(checkpoint.TagOf(a.TopicID))
}

// Reach returns the offset after the last that the commit has as settled or
// sealed, and whether its metadata is Holdfast's and of this offset.
func (a Assignment) Reach() (end int64, ours bool) {
	if stored, current := a.stored(); current {
		return stored.End(), true
	}
	return a.Offset, false
}

// Partition stands for one assignment of a partition. Once that is dropped,
// nothing said of it changes anything, even if the partition comes back.
type Partition struct {
	part   *batch.Partition
	stream *sealer.Stream
	// awaitsSpool says that it is among those paused for the spool.
	awaitsSpool bool
}

// String returns topic/partition.
func (p *Partition) String() string { return p.part.String() }

// Assign starts a partition. Records must then be admitted from a.Offset.
func (e *Engine) Assign(now time.Time, a Assignment) *Partition {
	e.setTime(now)
	part := &batch.Partition{
		Name: a.TopicPartition, Hash: xxh3.HashString128Seed(a.Topic, uint64(a.Partition)),
		Topic: checkpoint.TagOf(a.TopicID), Progressed: e.store.Now(),
	}
	p := &Partition{part: part, stream: e.sealer.Open(part, sealer.Commit{Offset: a.Offset, Metadata: a.Metadata}, a.Committed)}
	part.Share.Owner = p
	e.partitions = append(e.partitions, p)
	e.resize()
	return p
}

// advance moves partitions on to a phase, unless they are beyond it.
func advance(partitions []*Partition, phase batch.Phase) (parts []*batch.Partition) {
	for _, p := range partitions {
		p.part.Phase = max(p.part.Phase, phase)
		parts = append(parts, p.part)
	}
	return parts
}

// Drain flushes the partitions' records at once, and leaves other partitions
// their buffers. Nothing more is admitted for them.
func (e *Engine) Drain(now time.Time, parts ...*Partition) {
	e.setTime(now)
	for _, p := range parts {
		if p.stream.Rebuilding() {
			e.Halt(now, p) // a half-read sealed batch cannot be sent, nor can what follows it
		}
	}
	draining := advance(parts, batch.Draining)
	e.buffers.Flush(draining)
	for _, first := range dedupe.Awaited(draining) {
		e.buffers.FlushWhole(first.In)
	}
	e.merges.Flush()
	e.release()
}

// Drained says that the partition has nothing left that could settle.
func (e *Engine) Drained(p *Partition) bool {
	if p.part.Phase < batch.Halted {
		return p.part.Oldest() == nil
	}
	return !p.part.Has(batch.Writing) && (!p.part.Has(batch.DeadLetter) || !e.cfg.HasDLQ)
}

// Halt sends no more of the partitions' records, so that the writes in flight
// can end before a deadline. The rest still hold the offset.
func (e *Engine) Halt(now time.Time, parts ...*Partition) {
	e.setTime(now)
	for _, b := range e.store.AbandonAll(advance(parts, batch.Halted)) {
		if b.State() == batch.Ready {
			e.outcomes.Withhold(b) // what is left of its groups may merge differently
		}
	}
	for _, p := range parts {
		p.stream.Halt()
	}
	e.release()
}

// Drop forgets partitions that were revoked or lost.
func (e *Engine) Drop(now time.Time, parts ...*Partition) {
	for _, part := range advance(parts, batch.Dropped) {
		e.dispatcher.Forget(part)
		e.buffers.Drop(part)
		e.merges.Restored(part)
	}
	e.Halt(now, parts...)
	e.partitions = slices.DeleteFunc(e.partitions, func(p *Partition) bool { return p.part.Phase == batch.Dropped })
	e.SetMemory(e.cfg.Memory)
}
