// Package sizeclass recycles byte buffers. There are four sizes between each power of two and the
// next, so at most a fifth of a buffer is wasted.
package sizeclass

import (
	"math/bits"
	"sync"
)

const (
	// Largest is the largest size that is recycled. Larger buffers are rare, and idle ones in a
	// pool would not count against any memory budget.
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

// classOf returns class 0 for sizes above Largest. Nothing is ever put in that pool.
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
