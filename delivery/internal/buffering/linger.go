package buffering

import (
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Under key ordering, a few records that have waited for their key are already past max_wait when
// they reach a buffer. Closing it each time would fill the slots with tiny batches. So while it could
// not be sent anyway, it stays open: until it could, or for max_wait more.

// linger says whether a buffer that is due stays open.
func (bs *Buffers) linger(b *batch.Batch) bool {
	if !bs.cfg.ByKey || bs.grouped || b.LingersUntil > 0 || bs.cfg.MaxWait == 0 || !bs.cfg.Crowded() {
		return false
	}
	b.LingersUntil = bs.store.Now() + bs.cfg.MaxWait
	bs.keepOpen(b)
	bs.lingering.Push(b)
	return true
}

func (bs *Buffers) closeLingering() {
	for bs.lingering.Len() > 0 && (bs.lingering.First().State() != batch.Open || !bs.cfg.Crowded()) {
		if b := bs.lingering.Pop(); b.State() == batch.Open {
			bs.Close(b, status.ClosedMaxWait)
		}
	}
}
