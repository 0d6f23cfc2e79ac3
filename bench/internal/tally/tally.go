// Package tally sums up a set of records, in a way that ignores their order and
// notices one that is missing, repeated or changed.
package tally

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"
)

// Tally is a count and a checksum.
type Tally struct {
	Count int
	Sum   uint64
}

// Line adds a record that must arrive byte for byte.
func (t *Tally) Line(line []byte) { t.add(xxh3.Hash(line)) }

// Object adds a flat, compact JSON object whose fields may be in any order.
func (t *Tally) Object(line []byte) {
	var sum uint64
	for field := range bytes.SplitSeq(bytes.TrimSuffix(bytes.TrimPrefix(line, []byte("{")), []byte("}")), []byte(",")) {
		sum += xxh3.Hash(field)
	}
	t.add(sum)
}

// Place adds a record without reading it, so that an idle loop stays idle.
func (t *Tally) Place(partition int, offset int64, size int) {
	t.add(mix(uint64(partition)<<40|uint64(offset)) + uint64(size))
}

// Merge adds another tally's records.
func (t *Tally) Merge(other Tally) { t.Count, t.Sum = t.Count+other.Count, t.Sum+other.Sum }

// Check says how t differs from what was wanted.
func (t Tally) Check(want Tally) error {
	if t.Count != want.Count {
		return fmt.Errorf("%d records arrived in place of %d", t.Count, want.Count)
	}
	if t.Sum != want.Sum {
		return fmt.Errorf("%d records arrived, but not the right ones: the checksum is %x in place of %x", t.Count, t.Sum, want.Sum)
	}
	return nil
}

func (t *Tally) add(hash uint64) { t.Merge(Tally{1, mix(hash)}) }

// mix keeps differences between records from cancelling out in the sum.
func mix(x uint64) uint64 {
	x = (x ^ x>>30 + 1) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
