package delivery

import (
	"math"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// A partition reads this far ahead of what can be sent: enough to hide a
// fetch, or the commit of a seal, and little enough to stay in the CPU's cache.
const (
	readAheadBatches       = 1
	sealedReadAheadBatches = 8
	leastReadAhead         = 256 << 10
	// mostSpooledAhead keeps a stuck partition from filling the spool. It counts batches, with their originals.
	mostSpooledAhead = 4
)

// SetMemory changes the budget.
func (e *Engine) SetMemory(bytes int64) {
	e.cfg.Memory = bytes
	e.resize()
	for _, p := range e.partitions {
		e.budget.Progressed(&p.part.Share)
	}
}

// resize shares out the memory. The ids that dedupe remembers have a quarter.
func (e *Engine) resize() {
	var forIDs int64
	if e.cfg.DedupeWindow > 0 {
		forIDs = e.cfg.Memory / 4
	}
	e.ids.Resize(forIDs)
	e.budget.Resize(e.cfg.Memory-forIDs, len(e.partitions))
}

// Saturated says that enough batches wait for a slot. Starting on more
// partitions would only leave their part-filled buffers to run out of time.
func (e *Engine) Saturated() bool { return e.dispatcher.Saturated() }

// Wants says whether a partition may be given more records. If it may not,
// [Engine.NextResumed] will name it once it may.
func (e *Engine) Wants(p *Partition) bool {
	if p.part.Phase != batch.Reading {
		return false
	}
	reason := e.pauseFor(p)
	e.budget.SetPause(&p.part.Share, reason)
	p.part.SetPaused(e.store.Now(), reason != budget.Running)
	return reason == budget.Running
}

// Room returns the most bytes that the partition's next [Intake] should have, in its
// Frame and Originals together. The record that reaches it may still be included.
func (e *Engine) Room(p *Partition) int64 {
	if p.stream.Rebuilding() {
		return math.MaxInt64
	}
	return e.budget.Room(p.part.Holds().Cost())
}

// NextResumed returns a partition that wants records again, or nil.
func (e *Engine) NextResumed() *Partition {
	p, _ := e.budget.NextResumed(e.dispatcher.Progressing(), func(p any) bool { return e.Wants(p.(*Partition)) }).(*Partition)
	return p
}

func (e *Engine) pauseFor(p *Partition) budget.Pause {
	switch {
	case p.stream.Rebuilding():
		// A restored batch can only be sent whole. It may overrun the budget, by no
		// more than its last owner held, unless earlier batches can make room first.
		if e.budget.Exhausted() && p.part.Has(batch.Scanning, batch.Ready, batch.Writing, batch.Backoff) && !p.stream.Lacks(p.part.Oldest()) {
			return budget.Memory
		}
	case e.readFarEnough(p.part):
		return budget.ReadAhead
	case p.stream.NearlyFull():
		return budget.Metadata
	case e.budget.Room(p.part.Holds().Cost()) == 0:
		return budget.Memory
	}
	if e.awaitsSpool(p) {
		return budget.Spool
	}
	return budget.Running
}

func (e *Engine) readFarEnough(p *batch.Partition) bool {
	limits := e.store.Limits()
	queued := p.Load(batch.LaterHalf, batch.Scanning, batch.Sealing, batch.Ready, batch.Backoff, batch.Waiting, batch.DeadLetter)
	if queued.Cost() > e.budget.MaxQueued() || queued.Spooled > e.budget.MaxQueued() && queued.Spooled/mostSpooledAhead > limits.MaxBytes {
		return true
	}
	// With several domains, records beyond those that wait may be free to go.
	ahead := p.Load(batch.Ready, batch.Scanning, batch.Sealing)
	if e.buffers.OneDomainPerPartition() {
		ahead = p.Load(batch.Ready, batch.Scanning, batch.Sealing, batch.Waiting)
	}
	batches, bytes := int64(readAheadBatches), ahead.Bytes+ahead.Spooled
	if e.cfg.ExactlyOnce && ahead.Spooled == 0 {
		batches = sealedReadAheadBatches
	}
	return bytes >= leastReadAhead && (ahead.Records >= batches*int64(limits.MaxRecords) || bytes >= batches*limits.MaxBytes)
}

// closeForMemory closes buffers early if the budget is tight, unless the spool is about to relieve it.
func (e *Engine) closeForMemory() {
	reason := status.ClosedMemory
	if s := e.spooling.spiller; s != nil {
		if e.store.Spill(); s.Freeing(e.store.Now()) {
			return
		} else if s.Trouble() != nil {
			reason = status.ClosedSpool
		}
	}
	if e.buffers.CloseForMemory(e.sealer.StuckBytes(), reason) {
		e.merges.Flush()
	}
}
