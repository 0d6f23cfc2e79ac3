package encode

import (
	"slices"
	"sync"
)

// maxPooled keeps one huge batch from holding its memory for good.
const maxPooled = 32 << 20

// Buffer is memory that is reused between batches.
type Buffer struct{ Bytes []byte }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Write appends to the buffer.
func (b *Buffer) Write(data []byte) (int, error) {
	b.Bytes = append(b.Bytes, data...)
	return len(data), nil
}

// Grow makes room for size more bytes.
func (b *Buffer) Grow(size int) { b.Bytes = slices.Grow(b.Bytes, size) }

// Release gives the buffer up. Nothing may read its bytes afterwards.
func (b *Buffer) Release() {
	if cap(b.Bytes) <= maxPooled {
		b.Bytes = b.Bytes[:0]
		buffers.Put(b)
	}
}
