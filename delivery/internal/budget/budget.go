// Package budget counts the memory that a connector holds, says how it is
// shared out, and keeps track of the partitions that are paused.
package budget

import "github.com/holdfast-sink/holdfast/delivery/internal/queue"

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
)

// Share is one partition's place in the budget.
type Share struct {
	// Owner is what [Budget.NextResumed] returns for it.
	Owner any

	pause Pause
	// selfEnding says that the partition's own progress may end its pause.
	selfEnding bool
	rechecking bool // it is in Budget.recheck
}

// Paused returns why the partition is paused.
func (s *Share) Paused() Pause { return s.pause }

// Budget is a connector's memory.
type Budget struct {
	// used may pass limit, since intake stops only between two slabs of records.
	limit, used int64
	partitions  int64
	// A paused share waits in forMemory if it lacks memory, and enters recheck
	// when its partition progresses. Resuming thus never looks at every partition.
	recheck, forMemory queue.FIFO[*Share]
}

// Resize sets the limit, and the number of partitions that share it.
func (b *Budget) Resize(limit int64, partitions int) {
	b.limit, b.partitions = limit, int64(partitions)
}

// Add counts bytes as held or, if negative, as freed.
func (b *Budget) Add(bytes int64) { b.used += bytes }

// Used returns the bytes held.
func (b *Budget) Used() int64 { return b.used }

// Exhausted says that no more records should be read.
func (b *Budget) Exhausted() bool { return b.used >= b.limit }

// Tight says that less than an eighth is left.
func (b *Budget) Tight() bool { return b.used >= b.limit-b.limit/8 }

// NeedsFlush says that the budget is tight, and that too few bytes are leaving to relieve it.
func (b *Budget) NeedsFlush(leaving int64) bool { return b.Tight() && leaving <= b.limit/8 }

// MaxQueued bounds what one partition may have waiting. All together get half
// of the budget, so partitions that are stuck leave room for the others.
func (b *Budget) MaxQueued() int64 { return b.limit / (2 * b.partitions) }

// MaxReserved bounds the memory that a partition's new buffer takes before it needs it.
func (b *Budget) MaxReserved() int64 { return b.limit / (4 * b.partitions) }

// MaxInFlight bounds the bytes being written, since the plugin holds copies of
// them that the budget cannot count.
func (b *Budget) MaxInFlight() int64 { return max(b.limit/4, leastInFlight) }

// SetPause records why a partition is paused, or that it is running. selfEnding
// says that its own progress may end the pause, whatever the others hold.
func (b *Budget) SetPause(s *Share, reason Pause, selfEnding bool) {
	if reason == Memory && s.pause != Memory {
		b.forMemory.Push(s)
	}
	s.pause, s.selfEnding = reason, selfEnding && reason != Running
}

// Progressed notes that a partition's records moved, or that its share changed.
func (b *Budget) Progressed(s *Share) {
	if s.selfEnding && !s.rechecking {
		s.rechecking = true
		b.recheck.Push(s)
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
	// While writes are freeing memory, wait until there is enough to be worth a fetch.
	for b.forMemory.Len() > 0 && !b.Exhausted() && (!b.Tight() || !writing) {
		if s := b.forMemory.Pop(); s.pause == Memory && wants(s.Owner) {
			return s.Owner
		}
	}
	return nil
}
