package batch

import (
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

// Phase is how far a partition is in being given up. It only grows.
type Phase uint8

// The phases.
const (
	Reading  Phase = iota
	Draining       // nothing more is admitted, and its buffers are flushed
	Halted         // nothing more is sent to the sink
	Dropped        // it is no longer ours, so nothing is posted or committed either
)

// Partition is one assignment of a partition, and the records that it has in batches.
type Partition struct {
	Name  connectors.TopicPartition
	Hash  xxh3.Uint128 // of its name
	Topic checkpoint.TopicTag
	// Salt goes into its batches' ids.
	Salt   uint64
	Phase  Phase
	Ledger ledger.Ledger[Place]
	Share  budget.Share
	// Progressed is when a record last settled, or work last began.
	Progressed time.Duration
	// FullSize is the size of its last batch's frame if that was full, and otherwise 0.
	FullSize int

	// SettledBefore is an offset from which on no record has settled, here or with an earlier owner.
	SettledBefore int64

	// spilling is the bytes of its pieces that are still in memory.
	spilling int64
	// loads sums its runs by their batches' states.
	loads [States]Load
	// pausedFor is how long it was paused until checked, and paused whether it has been since.
	pausedFor, checked time.Duration
	paused             bool
}

// SetPaused notes whether the partition's records are being kept from the engine.
func (p *Partition) SetPaused(now time.Duration, paused bool) {
	p.pausedFor, p.checked, p.paused = p.PausedFor(now), now, paused
}

// PausedFor returns how long the partition has been paused in all.
func (p *Partition) PausedFor(now time.Duration) time.Duration {
	if p.paused {
		return p.pausedFor + now - p.checked
	}
	return p.pausedFor
}

// Load is an amount of records. Spans counts the stretches that they form, with
// records of other batches between. Their bytes count as either Bytes or Spooled.
type Load struct{ Records, Bytes, Spooled, Overhead, Spans int64 }

// Cost returns the bytes in memory, and their bookkeeping.
func (l Load) Cost() int64 { return l.Bytes + l.Overhead }

// Holds returns all that the partition has. Pieces that are not yet written count as Bytes too.
func (p *Partition) Holds() Load {
	load := p.Load(Open, Gathering, LaterHalf, Scanning, Sealing, Ready, Writing, Backoff, Waiting, Repeat, DeadLetter)
	load.Bytes += min(p.spilling, load.Spooled) // what has left may share a buffer with another partition's records
	return load
}

// Load returns what the partition has in those states.
func (p *Partition) Load(states ...State) (sum Load) {
	for _, s := range states {
		load := &p.loads[s]
		sum = Load{sum.Records + load.Records, sum.Bytes + load.Bytes, sum.Spooled + load.Spooled, sum.Overhead + load.Overhead, sum.Spans + load.Spans}
	}
	return sum
}

// Has says that the partition has records in one of those states.
func (p *Partition) Has(states ...State) bool { return p.Load(states...).Records > 0 }

// Oldest returns the batch with the partition's oldest unsettled record, or nil.
func (p *Partition) Oldest() *Batch {
	if head := p.Ledger.Head(); head != nil {
		return head.In.Batch
	}
	return nil
}

// String returns topic/partition.
func (p *Partition) String() string { return fmt.Sprintf("%s/%d", p.Name.Topic, p.Name.Partition) }

// Of returns the batches that have records of the partitions, oldest record first.
func Of(parts []*Partition) (batches []*Batch) {
	seen := map[*Batch]bool{}
	for _, p := range parts {
		for r := range p.Ledger.Runs() {
			if b := r.In.Batch; b.state != Abandoned && !seen[b] {
				seen[b] = true
				batches = append(batches, b)
			}
		}
	}
	return batches
}
