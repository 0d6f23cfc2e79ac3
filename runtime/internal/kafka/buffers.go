package kafka

import (
	"math/bits"
	"sync"
)

// Buffers come in four sizes per doubling, so that at most a fifth of one is
// waste. Those above the largest size are rare, and are left to the collector.
const (
	smallestBufferBits = 9
	largestBufferBits  = 23
)

var bufferPools [(largestBufferBits-smallestBufferBits)*4 + 1]sync.Pool

// bufferClass returns the pool for n bytes, or -1, and the capacity of its buffers.
func bufferClass(n int) (class, capacity int) {
	if n <= 1<<smallestBufferBits {
		return 0, 1 << smallestBufferBits
	}
	if n > 1<<largestBufferBits {
		return -1, n
	}
	top := bits.Len(uint(n-1)) - 1
	quarters := (n-1)>>(top-2) + 1 // 5 to 8
	return (top-smallestBufferBits)*4 + quarters - 4, quarters << (top - 2)
}

func getBuffer(n int) *[]byte {
	class, capacity := bufferClass(n)
	if class >= 0 {
		if b, ok := bufferPools[class].Get().(*[]byte); ok {
			return b
		}
	}
	b := make([]byte, capacity)
	return &b
}

func putBuffer(b *[]byte) {
	if class, _ := bufferClass(len(*b)); class >= 0 {
		bufferPools[class].Put(b)
	}
}
