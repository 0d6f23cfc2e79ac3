package buffering

import (
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// A buffer that is due, and could not be sent anyway, stays open in two cases. Under key ordering, a
// few records that have waited for their key are already past max_wait when they reach a buffer, and
// closing it each time would fill the slots with tiny batches. And where writes are rationed, tiny
// batches would spend the ration, and fall ever further behind a trickle of records.

// linger says whether a buffer that is due stays open. One that waits only for a slot does so once.
func (bs *Buffers) linger(b *batch.Batch) bool {
	if bs.cfg.ByPartition || bs.grouped || bs.store.Merges() || bs.cfg.MaxWait == 0 ||
		!bs.cfg.Paced() && (b.LingersUntil > 0 || !bs.cfg.ByKey || !bs.cfg.Crowded()) {
		return false
	}
	if b.LingersUntil == 0 {
		bs.lingering.Push(b)
	}
	b.LingersUntil = bs.store.Now() + bs.cfg.MaxWait
	bs.keepOpen(b)
	return true
}

func (bs *Buffers) closeLingering() {
	for bs.lingering.Len() > 0 && (bs.lingering.First().State() != batch.Open || !bs.cfg.Crowded() && !bs.cfg.Paced()) {
		if b := bs.lingering.Pop(); b.State() == batch.Open {
			bs.Close(b, status.ClosedMaxWait)
		}
	}
}
