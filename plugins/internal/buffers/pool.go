// Package buffers recycles the memory that frames cross in.
package buffers

import (
	"math/bits"
	"sync"
)

const (
	smallestBits = 8
	largestBits  = 24
	// Four sizes to each doubling waste at most a fifth of a buffer.
	stepBits = 2

	// MaxPooled is the largest buffer that is kept for reuse.
	MaxPooled = 1 << largestBits
)

var classes [(largestBits-smallestBits)<<stepBits + 1]sync.Pool

// Pool is a gRPC buffer pool. Unlike gRPC's own it does not zero what it hands
// out. The garbage collector takes back what lies unused.
type Pool struct{}

// Get returns a buffer of that length, with any content.
func (Pool) Get(length int) *[]byte {
	capacity := length
	if length <= MaxPooled {
		var class int
		class, capacity = classOf(length)
		if buffer, ok := classes[class].Get().(*[]byte); ok {
			*buffer = (*buffer)[:length]
			return buffer
		}
	}
	buffer := make([]byte, length, capacity)
	return &buffer
}

// Put takes back a buffer that Get returned.
func (Pool) Put(buffer *[]byte) {
	if size := cap(*buffer); size <= MaxPooled {
		if class, capacity := classOf(size); capacity == size {
			classes[class].Put(buffer)
		}
	}
}

func classOf(length int) (class, capacity int) {
	if length <= 1<<smallestBits {
		return 0, 1 << smallestBits
	}
	doubling := bits.Len(uint(length-1)) - 1
	step := 1 << (doubling - stepBits)
	steps := (length - 1<<doubling + step - 1) / step
	return (doubling-smallestBits)<<stepBits + steps, 1<<doubling + steps*step
}
