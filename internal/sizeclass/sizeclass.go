// Package sizeclass recycles byte buffers. They come in four sizes to each
// doubling, so that at most a fifth of one is waste.
package sizeclass

import (
	"math/bits"
	"sync"
)

const (
	// Largest is the most that is recycled. Larger buffers are rare, and a pool
	// would keep them outside every budget.
	Largest = 8 << 20

	smallest           = 64
	classesPerDoubling = 4
)

var pools [classesPerDoubling * bits.UintSize]sync.Pool

// Capacity returns the length of the buffer that [Get] gives for size.
func Capacity(size int) int {
	_, capacity := classOf(size)
	return capacity
}

// classOf gives class 0, which stays empty, to sizes above Largest.
func classOf(size int) (class, capacity int) {
	if size > Largest {
		return 0, size
	}
	size = max(size, smallest)
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1 // 5 to 8
	return shift*classesPerDoubling + steps - 5, steps << shift
}

// Get returns a buffer of at least size bytes, with any content. It is a
// pointer so that recycling allocates nothing.
func Get(size int) *[]byte {
	class, capacity := classOf(size)
	if buffer, recycled := pools[class].Get().(*[]byte); recycled {
		return buffer
	}
	return new(make([]byte, capacity))
}

// Put takes back a buffer that nothing reads any more.
func Put(buffer *[]byte) {
	if class, capacity := classOf(cap(*buffer)); class > 0 && capacity == cap(*buffer) {
		*buffer = (*buffer)[:capacity]
		pools[class].Put(buffer)
	}
}
