package aggregation

import (
	"math/bits"
	"sync"
)

const (
	smallestBlock = 64
	// Larger blocks are rare, and a pool would keep them outside the budget.
	largestPooledBlock = 8 << 20
	classesPerDoubling = 4
)

var pools [classesPerDoubling * bits.UintSize]sync.Pool

// block is growing memory in a few recycled sizes.
type block struct {
	bytes []byte
	box   *[]byte // what the pool holds, kept so that recycling allocates nothing
}

// sizeClass rounds size up, by at most a quarter.
func sizeClass(size int) (class, capacity int) {
	size = max(size, smallestBlock)
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1
	return shift*classesPerDoubling + steps - 5, steps << shift
}

func (b *block) append(data []byte) {
	if need := len(b.bytes) + len(data); need > cap(b.bytes) {
		growth := cap(b.bytes)
		if growth >= largestPooledBlock {
			growth /= 4
		}
		b.reserve(max(need, cap(b.bytes)+growth))
	}
	b.bytes = append(b.bytes, data...)
}

func (b *block) reserve(size int) {
	if size <= cap(b.bytes) {
		return
	}
	class, capacity := sizeClass(size)
	box, _ := pools[class].Get().(*[]byte)
	if box == nil {
		box = new(make([]byte, 0, capacity))
	}
	grown := append(*box, b.bytes...)
	b.release()
	b.bytes, b.box = grown, box
}

func (b *block) release() {
	if b.box != nil && cap(b.bytes) <= largestPooledBlock {
		class, _ := sizeClass(cap(b.bytes))
		pools[class].Put(b.box)
	}
	*b = block{}
}
