package batch

import (
	"slices"
)

const (
	// The first batch is cut at this part of the size, so that the ratio is known before others are due.
	pilotPart = 8
	// The ratio is the median of so many batches. One that spans two folders then misleads no other.
	ratiosKept = 5
)

// fileSize sets the limit of bytes so that a batch is stored as a file of a wanted size.
type fileSize struct {
	// wanted is 0 if no size is. most is the limit of bytes that was configured.
	wanted, most int64
	// ratios has the bytes that went into each byte stored, for the last large batches.
	ratios []float64
}

func (s *Store) limitBytes(bytes float64) {
	s.cfg.Limits.MaxBytes = int64(max(min(bytes, float64(s.fileSize.most)), 1))
}

// closedAtSize lets the other batches grow on while the first is being stored.
func (s *Store) closedAtSize() {
	if len(s.fileSize.ratios) == 0 {
		s.limitBytes(float64(s.fileSize.wanted))
	}
}

// Stored is told the size of the largest file that a batch became.
func (s *Store) Stored(b *Batch, size int64) {
	f, bytes := &s.fileSize, b.records.Payload()
	// A small file is mostly its header, and compresses badly.
	if f.wanted == 0 || size <= 0 || max(bytes, size) < f.wanted/pilotPart/2 {
		return
	}
	f.ratios = append(f.ratios[max(len(f.ratios)+1-ratiosKept, 0):], float64(bytes)/float64(size))
	s.limitBytes(float64(f.wanted) * slices.Sorted(slices.Values(f.ratios))[len(f.ratios)/2])
}
