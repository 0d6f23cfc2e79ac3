package aggregation

import "github.com/holdfast-sink/holdfast/internal/sizeclass"

// block is a growing byte slice whose memory comes from the size-class pools.
type block struct {
	bytes []byte
	box   *[]byte // what the pool holds, kept so that recycling allocates nothing
}

func (b *block) append(data []byte) {
	if need := len(b.bytes) + len(data); need > cap(b.bytes) {
		growth := cap(b.bytes)
		if growth >= sizeclass.Largest {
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
	box := sizeclass.Get(size)
	grown := sizeclass.Move((*box)[:0], b.bytes)
	if cap(b.bytes) <= sizeclass.Largest { // the collector keeps a larger one's pages for the next to grow
		b.release()
	}
	b.bytes, b.box = grown, box
}

func (b *block) release() {
	if b.box != nil {
		sizeclass.Put(b.box)
	}
	*b = block{}
}
