// Package budget counts the memory that a connector holds, says how it is
// shared out, and keeps track of the partitions that are paused.
package budget

import (
	"cmp"

	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
)

// leastInFlight is room for a couple of batches of the default size.
const leastInFlight = 8 << 20

// Pause is why a partition takes no more records.
type Pause string

// The reasons for a pause, as the status shows them.
const (
	Running   Pause = ""
	Memory    Pause = "memory"
	ReadAhead Pause = "read_ahead"
	Metadata  Pause = "metadata"
	Spool     Pause = "spool"
)

// Share is one partition's place in the budget.
type Share struct {
	// Owner is what [Budget.NextResumed] returns for it.
	Owner any

	pause    Pause
	borrowed int64
	// These say which of the budget's queues it is in.
	rechecking, forPool, forReserve bool
}

// Borrows says that the partition holds some of the reserve.
func (s *Share) Borrows() bool { return s.borrowed > 0 }

// Paused returns why the partition is paused.
func (s *Share) Paused() Pause { return s.pause }

// Budget is a connector's memory.
//
// Most of it is a pool, from which any partition takes what it needs. No one knows
// beforehand which partitions will get stuck with what they took. So the rest is
// a reserve, which is open only to partitions that hold less than a fair share.
type Budget struct {
	// used may pass limit, since intake stops only between two slabs of records.
	limit, used int64
	partitions  int64
	// borrowed is what the partitions hold of the reserve. It is counted apart from used,
	// which a growing buffer or a split can push past the limit with nothing borrowed.
	borrowed int64
	// A recent record cost at most recordCost with its bookkeeping, and recordBytes without.
	recordCost, recordBytes int64
	// A paused share enters recheck when its partition progresses, and waits in one of
	// the others if it lacks memory. Resuming thus never looks at every partition.
	recheck, forPool, forReserve queue.FIFO[*Share]
}

// Resize sets the limit, and the number of partitions that share it.
func (b *Budget) Resize(limit int64, partitions int) {
	b.limit, b.partitions = limit, int64(partitions)
}

// Add counts bytes as held or, if negative, as freed.
func (b *Budget) Add(bytes int64) { b.used += bytes }

// Used returns the bytes held.
func (b *Budget) Used() int64 { return b.used }

// reserve is an eighth of the budget or, for large records, up to a half. A buffer
// may take twice the size of its records.
func (b *Budget) reserve() int64 {
	return min(max(b.limit/8, 2*b.recordCost*(b.partitions-1)), b.limit/2)
}

// Tight says that only the reserve is left.
func (b *Budget) Tight() bool { return b.used >= b.limit-b.reserve() }

// Ample says that half of the budget is free.
func (b *Budget) Ample() bool { return b.used < b.limit/2 }

// Exhausted says that the reserve is gone too.
func (b *Budget) Exhausted() bool { return b.used >= b.limit && b.borrowed >= b.limit/8 }

// Room returns the bytes of records that a partition may be given, if it holds so much.
func (b *Budget) Room(holds int64) int64 {
	if b.Exhausted() {
		return 0
	}
	reserve, cost := b.reserve(), cmp.Or(b.recordCost, b.limit, 1) // the first slab is one record, to learn the cost
	pool := b.limit - reserve - b.used
	records := max(pool, reserve/(2*b.partitions)-holds, 0) / cost
	if holds == 0 || pool > 0 {
		records = max(records, 1)
	}
	return records * max(b.recordBytes, 1)
}

// Slab is records that were admitted together.
type Slab struct {
	// Cost is their Bytes and their bookkeeping.
	Records, Bytes, Cost int64
	FromReserve          bool
}

// Admitted is told of each slab that a partition is given.
func (b *Budget) Admitted(s *Share, slab Slab) {
	if slab.FromReserve {
		s.borrowed += slab.Cost
		b.borrowed += slab.Cost
	}
	if slab.Records > 0 {
		const forgetting = 64 // slabs
		b.recordCost = max(slab.Cost/slab.Records, b.recordCost-b.recordCost/forgetting)
		b.recordBytes = slab.Bytes / slab.Records
	}
}

// Repay is told what a partition holds after some of its records have left.
func (b *Budget) Repay(s *Share, holds int64) {
	repaid := max(s.borrowed-holds, 0)
	s.borrowed -= repaid
	b.borrowed -= repaid
}

// NeedsFlush says that the budget is tight, and that too few bytes are leaving to relieve it.
func (b *Budget) NeedsFlush(leaving int64) bool { return b.Tight() && leaving <= b.limit/8 }

// MaxQueued bounds what one partition may have waiting. All together get half of the budget.
func (b *Budget) MaxQueued() int64 { return b.limit / (2 * b.partitions) }

// MaxReserved bounds the memory that a partition's new buffer takes before it needs it.
func (b *Budget) MaxReserved() int64 { return b.limit / (4 * b.partitions) }

// MaxInFlight bounds the bytes being written, since the plugin holds copies of
// them that the budget cannot count.
func (b *Budget) MaxInFlight() int64 { return max(b.limit/4, leastInFlight) }

// SetPause records why a partition is paused, or that it is running.
func (b *Budget) SetPause(s *Share, reason Pause) {
	switch s.pause = reason; {
	case reason != Memory:
	case b.Exhausted():
		enqueue(&b.forReserve, s, &s.forReserve)
	default:
		enqueue(&b.forPool, s, &s.forPool)
	}
}

func enqueue(q *queue.FIFO[*Share], s *Share, queued *bool) {
	if !*queued {
		*queued = true
		q.Push(s)
	}
}

// Progressed notes that a partition's records moved, or that its share changed.
func (b *Budget) Progressed(s *Share) {
	if s.pause != Running {
		enqueue(&b.recheck, s, &s.rechecking)
	}
}

// NextResumed returns the owner of a paused share for which wants is now true,
// or nil. writing says that writes in flight are about to free memory.
func (b *Budget) NextResumed(writing bool, wants func(owner any) bool) any {
	for b.recheck.Len() > 0 {
		s := b.recheck.Pop()
		if s.rechecking = false; s.pause != Running && wants(s.Owner) {
			return s.Owner
		}
	}
	for b.forReserve.Len() > 0 && !b.Exhausted() {
		s := b.forReserve.Pop()
		if s.forReserve = false; s.pause == Memory && wants(s.Owner) {
			return s.Owner
		}
	}
	// While writes are freeing memory, wait until there is enough to be worth a fetch.
	for b.forPool.Len() > 0 && !b.Tight() && (!writing || b.used < b.limit-b.reserve()-b.limit/8) {
		s := b.forPool.Pop()
		if s.forPool = false; s.pause == Memory && wants(s.Owner) {
			return s.Owner
		}
	}
	return nil
}
