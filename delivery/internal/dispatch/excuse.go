package dispatch

import (
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
)

// ExcusedUntil returns until when a run that has not failed was only waiting for its turn: under the
// user's rate, or behind writes that succeed. That is no stall. A wait in an outage has no such
// excuse, and nor has one for an answer, a scan or a commit.
func (d *Dispatcher) ExcusedUntil(r *batch.Run) time.Duration {
	b, p, state := r.In.Batch, r.In.Partition, r.In.Batch.State()
	// A seal may need room in the commit that only the partition's other writes can free.
	needsSlot := state == batch.Ready || state == batch.Sealing && p.Has(batch.Ready) && !p.Has(batch.Writing)
	switch {
	case needsSlot && d.isOpen():
		return max(b.ExcusedUntil, d.pacing.servedAt)
	case state == batch.Writing, state == batch.DeadLetter, d.isOpen():
		return b.ExcusedUntil
	case needsSlot && !d.isOpenFor(p) && !d.isOpenFor(b.Partition()):
		return d.movingUntil()
	case state == batch.Scanning, state == batch.Sealing && !p.Has(batch.Ready, batch.Writing):
		return min(d.movingUntil(), r.In.Since)
	}
	return max(b.ExcusedUntil, d.pacing.limitedUntil) // others' success brings its turn no nearer
}

// movingUntil returns until when the queue is known to move as fast as it may.
func (d *Dispatcher) movingUntil() time.Duration {
	return max(d.pacing.limitedUntil, d.pacing.servedAt)
}
