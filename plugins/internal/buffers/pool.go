// Package buffers recycles the memory that frames cross in.
package buffers

import (
	"math/bits"
	"sync"
)

const (
	smallestBits = 8
	smallBits    = 17
	// Four sizes to each doubling waste at most a fifth of a buffer.
	stepBits = 2

	// MaxSmall is the most that is worth keeping in a sync.Pool, not on a Shelf.
	MaxSmall = 1 << smallBits
	// MaxPooled is the largest buffer that is kept for reuse.
	MaxPooled = 16 << 20
)

var (
	small [(smallBits-smallestBits)<<stepBits + 1]sync.Pool
	large Shelf[[]byte]
)

// Pool is a gRPC buffer pool. Unlike gRPC's own it does not zero what it hands
// out.
type Pool struct{}

// Get returns a buffer of that length, with any content.
func (Pool) Get(length int) *[]byte {
	var buffer *[]byte
	class, capacity := classOf(length)
	switch {
	case length <= MaxSmall:
		buffer, _ = small[class].Get().(*[]byte)
	case length <= MaxPooled:
		buffer = large.Take(length, 2*length)
	default:
		capacity = length
	}
	if buffer == nil {
		return new(make([]byte, length, capacity))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

// Put takes back a buffer that Get returned.
func (Pool) Put(buffer *[]byte) {
	size := cap(*buffer)
	if size > MaxSmall {
		large.Put(buffer, size)
	} else if class, capacity := classOf(size); capacity == size {
		small[class].Put(buffer)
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
