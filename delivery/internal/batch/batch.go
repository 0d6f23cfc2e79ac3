// Package batch holds every unsettled record in exactly one batch, and keeps
// the ledgers, the ordering domains and the budget true as records move. Other
// parts decide where records go; only the [Store] moves them.
package batch

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/fault"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
	"github.com/holdfast-sink/holdfast/delivery/internal/ordering"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// State is what a batch waits for.
type State uint8

// The states. The delivery package's documentation has their diagram.
const (
	Open       State = iota // more records, or max_wait
	Gathering               // more closed groups, to be merged and sent with its own
	LaterHalf               // the earlier half of the batch that it was split from
	Scanning                // a task that gives it an id, by reading it from the spool or merging it
	Sealing                 // its seal's commit or, after a hand-over, its last record
	Ready                   // a free slot
	Writing                 // the sink's answer
	Backoff                 // its next attempt
	Waiting                 // earlier records of its ordering domain
	Repeat                  // the fate of an earlier record with the same id
	DeadLetter              // the DLQ's acknowledgement
	Abandoned               // its partition's next owner
	Done                    // nothing; a queue that still has the batch skips it
	States                  // the number of states
)

// active says that records in this state keep later ones of their ordering domain waiting.
func (s State) active() bool { return s <= Backoff }

// Queued says that a batch in this state waits for its turn behind another.
func (s State) Queued() bool { return s == Waiting || s == LaterHalf }

// Batch is records that move together: a buffer, a write or dead letters.
type Batch struct {
	// Group is the hash of its records' group_by values.
	Group xxh3.Uint128
	// Opened is when its oldest record was admitted.
	Opened time.Duration
	// Closed is when its records left their buffer or, if they had none, were admitted.
	Closed   time.Duration
	ClosedBy status.CloseReason
	// LingersUntil is when a buffer that is open past max_wait is due again. It is 0 for any other.
	LingersUntil time.Duration
	// Complete says that a Waiting batch takes no more records.
	Complete bool
	// Thinned says that some of its records were abandoned.
	Thinned bool
	// Timer runs for an open buffer's max_wait, or for a back-off. A change of state stops it.
	Timer   queue.Timer[*Batch]
	Idle    Idle
	History fault.History
	// ExcusedUntil is until when it had only waited for its turn, before any failure.
	ExcusedUntil time.Duration
	// Cause is why the records became dead letters, and Posting says that the DLQ is being sent them.
	Cause   dlq.Cause
	Posting bool
	// Follows is the record that a Repeat waits for.
	Follows *First

	state State
	// These say which lists of the store's growth it is in.
	growing, ripe bool
	// merge, if it is set, may be reading its bytes.
	merge *Merge
	// The runs are in the ledgers, and cover the records in the records' order.
	// Only a batch that is new, Abandoned or Done has none.
	runs []*Run
	// keys has the domain of each record under ordering by key, and is otherwise nil.
	keys    []*Domain
	records storage
	// These are what the three above begin as. They spare a small batch allocations, and misses in the cache.
	firstRun [1]*Run
	firstKey [1]*Domain
	first    inMemory
	payload  *Payload // nil until it is asked for, and again once the records change
	// laterHalf takes its turn when this batch is Done.
	laterHalf *Batch
	// charged is what the budget counts for all of the above.
	charged int64
}

// Idle times a buffer's max_idle.
type Idle struct {
	// Timer runs only while the batch is Open.
	Timer queue.Timer[*Batch]
	// Since is when the last record came, From is its partition, and Paused is
	// how long that had been paused by then.
	Since, Paused time.Duration
	From          *Partition
}

// First is an unsettled record that has an id, and the repeats that wait to share its fate.
type First struct {
	ID     xxh3.Uint128
	Millis int64 // its timestamp
	From   *Partition
	Offset int64
	// In has the record. Each of Repeats has one repeat, unless it has been abandoned.
	In      *Batch
	Repeats []*Batch
}

// Run is a stretch of a batch's records that were fetched together from one partition.
type Run = ledger.Run[Place]

// Domain is an ordering domain of batches.
type Domain = ordering.Domain[*Batch]

// Place is where a run's records are.
type Place struct {
	Partition *Partition
	Batch     *Batch
	Domain    *Domain // nil if the records are not ordered, or are ordered by key
	Merged    *Merged // nil until their group closes, and unless groups are merged
	First     *First  // nil unless the run is one record, whose repeats are being dropped
	// Fetched is when they were read, and Since when they entered their batch's state.
	Fetched, Since time.Duration

	bytes int64
	// overhead is their part of the bookkeeping, which dwarfs a small record.
	overhead int32
	// spans is 1 if the run before was of another batch, and otherwise 0.
	spans int8
	// failing says that their batch's last attempt had failed when it entered its state.
	failing bool
	// spooled says that their bytes are in pieces.
	spooled bool
}

// Record is one record on its way into a batch.
type Record struct {
	// Original is the record as it was fetched, if it was then decoded or transformed.
	Packed, Original wire.Record
	Entry            ledger.Entry
	Partition        *Partition
	Domain           *Domain
	Merged           *Merged
	First            *First
	Fetched          time.Duration
	// Closes says that its buffer takes no record after it.
	Closes bool

	// slice has the record, in place of Packed and Original, if it is in the spool.
	slice spill.Slice
}

// State returns what the batch waits for. A nil batch is Done.
func (b *Batch) State() State {
	if b == nil {
		return Done
	}
	return b.state
}

// Records returns the batch's bytes.
func (b *Batch) Records() Records { return b.records }

// Runs returns the batch's runs, which the caller must not change.
func (b *Batch) Runs() []*Run { return b.runs }

// Partition returns the partition of the batch's first record.
func (b *Batch) Partition() *Partition { return b.runs[0].In.Partition }

// Partitions returns the partitions of the batch's records, each once.
func (b *Batch) Partitions() (parts []*Partition) {
	seen := map[*Partition]bool{}
	for i, r := range b.runs {
		if p := r.In.Partition; (i == 0 || p != b.runs[i-1].In.Partition) && !seen[p] {
			parts, seen[p] = append(parts, p), true
		}
	}
	return parts
}

// ID returns the id that the batch is sent under, or "" if it has none yet.
func (b *Batch) ID() string {
	if b.payload == nil {
		return b.Cause.BatchID
	}
	return b.payload.ID()
}

// Precedes says that later was split from this batch, and waits for it.
func (b *Batch) Precedes(later *Batch) bool {
	return b.laterHalf != nil && (b.laterHalf == later || b.laterHalf.Precedes(later))
}
