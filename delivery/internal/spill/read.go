package spill

import (
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

var (
	// ErrUnreadable matches every failure to read a piece.
	ErrUnreadable = errors.New("the spool could not be read")

	errDamaged = errors.New("its bytes are damaged")
	errFreed   = errors.New("its records have left")
)

// frameSize is how many bytes of small slices are read as one frame.
const frameSize = 512 << 10

// read appends a piece's frame, or its originals if half is 1. It may be called outside an event.
func (p *Piece) read(to []byte, half int) ([]byte, error) {
	start := len(to)
	to = sizeclass.Grow(to, start+p.sizes[half])[:start+p.sizes[half]]
	at := p.at.Load()
	if at.spill != nil {
		// The spill ends by moving its pieces, and only then looks at read. So it
		// either sees this, or the piece is seen to have moved.
		at.spill.read.Store(true)
		at = p.at.Load()
	}
	var err error
	switch {
	case at.spill != nil:
		copy(to[start:], at.bytes[half])
	case at.extents[half] == nil:
		err = errFreed
	default:
		if err = at.extents[half].Read(to[start:]); err == nil && xxh3.Hash(to[start:]) != at.sums[half] {
			err = errDamaged
		}
	}
	if err != nil {
		return to[:start], fmt.Errorf("%w: %w; the records are fetched from Kafka again at the connector's restart, but check the disk", ErrUnreadable, err)
	}
	return to, nil
}

// cache keeps the last piece read, as neighbouring slices often share one.
type cache struct {
	mu    sync.Mutex
	piece *Piece
	bytes []byte
	// rest is its records from the one at index next, where the last slice ended.
	rest []byte
	next int
}

// appendSlice appends a slice's records, but for those that skip, which may be nil, has as true.
func (c *cache) appendSlice(to []byte, s Slice, half int, skip []bool) (_ []byte, err error) {
	if s.Len() == s.Piece.count && skip == nil {
		return s.Piece.read(to, half)
	}
	if c.piece != s.Piece {
		c.piece = nil
		if c.bytes, err = s.Piece.read(c.bytes[:0], half); err != nil {
			return to, err
		}
		c.piece, c.next = s.Piece, s.To
	}
	if c.next > s.From {
		c.rest, c.next = c.bytes, 0
	}
	for ; c.next < s.To; c.next++ {
		var record wire.Record
		if record, c.rest = wire.Next(c.rest); c.next >= s.From && (skip == nil || !skip[c.next-s.From]) {
			to = append(sizeclass.Grow(to, len(to)+len(record)), record...)
		}
	}
	return to, nil
}

// Frames yields the records of slices, in frames that last until the next. It leaves out
// those that skip, which may be nil, has as true. It may be called outside an event.
func Frames(slices []Slice, skip []bool) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var last cache
		frame, at := sizeclass.Grow(nil, min(sizeOf(slices), 3*frameSize)), 0
		defer func() { sizeclass.Trim(frame); sizeclass.Trim(last.bytes) }()
		for i, s := range slices {
			var skipped []bool
			if skip != nil {
				skipped, at = skip[at:], at+s.Len()
			}
			var err error
			if frame, err = last.appendSlice(frame, s, 0, skipped); err != nil {
				yield(nil, err)
				return
			}
			if len(frame) >= frameSize || len(frame) > 0 && i == len(slices)-1 {
				if !yield(frame, nil) {
					return
				}
				frame = frame[:0]
			}
		}
	}
}

func sizeOf(slices []Slice) (size int) {
	for _, s := range slices {
		size += s.Size()
	}
	return size
}

// Originals returns the records of slices as they were fetched. It may be called outside an event.
func (s *Spiller) Originals(slices []Slice) (frame []byte, err error) {
	// A batch's dead letters come one by one, each with its own cause.
	s.letters.mu.Lock()
	defer s.letters.mu.Unlock()
	for _, slice := range slices {
		if frame, err = s.letters.appendSlice(frame, slice, min(slice.Piece.sizes[1], 1), nil); err != nil {
			return nil, err
		}
	}
	if len(s.letters.bytes) > 4*frameSize {
		s.letters.piece, s.letters.bytes, s.letters.rest = nil, nil, nil
	}
	return frame, nil
}
