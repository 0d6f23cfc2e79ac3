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

	largestIdle        = 8 << 10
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
	return new(unzeroed(capacity))
}

// Put takes back a buffer that nothing reads any more.
func Put(buffer *[]byte) {
	if class, capacity := classOf(cap(*buffer)); class > 0 && capacity == cap(*buffer) {
		*buffer = (*buffer)[:capacity]
		pools[class].Put(buffer)
	} else if cap(*buffer) >= huge {
		discard((*buffer)[:cap(*buffer)])
	}
}

// Grow returns buffer's content with a capacity of at least size. Only the result may be used.
func Grow(buffer []byte, size int) []byte {
	if size <= cap(buffer) {
		return buffer
	}
	grown := Move((*Get(size))[:0], buffer)
	Put(new(buffer))
	return grown
}

// Trim empties a scratch buffer that nothing reads any more, and takes it back unless it is small.
func Trim(buffer []byte) []byte {
	if cap(buffer) <= largestIdle {
		return buffer[:0]
	}
	Put(new(buffer))
	return nil
}
