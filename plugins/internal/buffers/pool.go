// Package buffers recycles the buffers that carry frames between a worker and a plugin.
package buffers

import "github.com/holdfast-sink/holdfast/internal/sizeclass"

const (
	// MaxSmall is the largest size that goes in a sync.Pool. Larger buffers go on a [Shelf].
	MaxSmall = 128 << 10
	// MaxPooled is the largest buffer that is kept for reuse.
	MaxPooled = 16 << 20
)

var large Shelf[[]byte]

// Pool is a gRPC buffer pool. Unlike gRPC's own it does not zero what it hands
// out.
type Pool struct{}

// Get returns a buffer of that length, with any content.
func (Pool) Get(length int) *[]byte {
	var buffer *[]byte
	if length <= MaxSmall {
		buffer = sizeclass.Get(length)
	} else if buffer = large.Take(length, 2*length); buffer == nil {
		buffer = new(make([]byte, sizeclass.Capacity(length)))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

// Put takes back a buffer that Get returned.
func (Pool) Put(buffer *[]byte) {
	if size := cap(*buffer); size > MaxSmall {
		large.Put(buffer, size)
	} else {
		sizeclass.Put(buffer)
	}
}
