package dispatch

import (
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
)

// ExcusedUntil returns until when a run that has not failed was only waiting for its turn: under the
// user's rate, or behind writes that succeed. That is no stall. A wait in an outage has no such
// excuse, and nor has one for an answer, a scan or a commit.
func (d *Dispatcher) ExcusedUntil(r *batch.Run) time.Duration {
	b, p := r.In.Batch, r.In.Partition
	switch state := b.State(); {
	case state == batch.Writing, state == batch.DeadLetter, d.isOpen():
		return b.ExcusedUntil
	// A seal may need room in the commit that only the partition's other writes can free.
	case state == batch.Scanning, state == batch.Sealing && !p.Has(batch.Ready, batch.Writing):
		return min(d.movingUntil(), r.In.Since)
	case (state == batch.Ready || state == batch.Sealing) && !d.isOpenFor(p):
		return d.movingUntil()
	}
	return d.pacing.limitedUntil // others' success brings its turn no nearer
}

// movingUntil returns until when the queue is known to move as fast as it may.
func (d *Dispatcher) movingUntil() time.Duration {
	return max(d.pacing.limitedUntil, d.pacing.servedAt)
}
