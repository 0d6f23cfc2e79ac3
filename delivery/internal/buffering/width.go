package buffering

import (
	"slices"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// filling is a partition's batches that take records, oldest first, among some that no longer do.
type filling struct {
	batches []*batch.Batch
	// sweepAt is the length at which those others are taken out.
	sweepAt int
}

func isFilling(b *batch.Batch) bool {
	return b.State() == batch.Open || b.State() == batch.Waiting && !b.Complete
}

// opened is told of each new batch that takes records.
func (bs *Buffers) opened(b *batch.Batch, p *batch.Partition) {
	if !bs.cfg.Sealed || !bs.grouped {
		return
	}
	f := bs.filling[p]
	if len(f.batches) >= f.sweepAt {
		f.batches = slices.DeleteFunc(f.batches, func(b *batch.Batch) bool { return !isFilling(b) })
		f.sweepAt = 2*len(f.batches) + 16
	}
	f.batches = append(f.batches, b)
	bs.filling[p] = f
}

// CloseWide closes a partition's oldest buffers for as long as tooWide says so. Groups
// that interleave over too many offsets could be sealed only in many small pieces.
func (bs *Buffers) CloseWide(p *batch.Partition, tooWide func(oldest *batch.Batch) bool) {
	f, tracked := bs.filling[p]
	if !tracked {
		return
	}
	for len(f.batches) > 0 && (!isFilling(f.batches[0]) || tooWide(f.batches[0])) {
		switch b := f.batches[0]; b.State() {
		case batch.Open:
			bs.Close(b, status.ClosedMetadata)
		case batch.Waiting:
			bs.complete(b, status.ClosedMetadata)
		default:
		}
		f.batches[0], f.batches = nil, f.batches[1:]
	}
	bs.filling[p] = f
}

// Drop is told of a partition that is dropped.
func (bs *Buffers) Drop(p *batch.Partition) { delete(bs.filling, p) }
