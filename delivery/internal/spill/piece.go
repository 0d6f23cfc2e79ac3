package spill

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// pieceOverhead is about what a piece takes in memory beside its index.
const pieceOverhead = 256

// Piece is records that were spilled together. It never changes. An index of them
// stays in memory, so that they can move between batches without being read.
type Piece struct {
	count int
	// sizes are the lengths of the frame and of the originals.
	sizes [2]int
	// payload sums the records' keys, values and headers, and largest is the most of one.
	payload, largest int64
	// offsets has each offset's distance from the one before, as a varint. A
	// distance of 1 is followed by the number of times that it repeats.
	offsets []byte
	// keys has each record's identity under latest_per_key, if that is the strategy.
	keys []xxh3.Uint128

	// users counts the slices of it. It is freed when none is left.
	users int
	// at changes, from memory to the spool, while others may be reading.
	at atomic.Pointer[location]
}

// location is where a piece's frame and originals are: in a spill's memory or, if that is nil, in extents.
type location struct {
	spill   *spill
	bytes   [2][]byte
	extents [2]Extent
	sums    [2]uint64
}

func (l *location) free() {
	for _, extent := range l.extents {
		if extent != nil {
			extent.Free()
		}
	}
}

func (p *Piece) footprint() int64 { return int64(pieceOverhead + cap(p.offsets) + 16*cap(p.keys)) }

// cut makes a piece of the first records of a frame and its originals, and returns the rest.
func cut(from [2][]byte, size int, keyed bool) (p *Piece, own, rest [2][]byte) {
	p, rest = new(Piece), from
	var last int64
	var neighbours uint64
	var identity []byte
	for ; len(rest[0]) > 0 && len(from[0])-len(rest[0]) < size; p.count++ {
		var record wire.Record
		if record, rest[0] = wire.Next(rest[0]); len(rest[1]) > 0 {
			_, rest[1] = wire.Next(rest[1])
		}
		payload := int64(record.PayloadSize())
		p.payload, p.largest = p.payload+payload, max(p.largest, payload)
		if distance := record.Offset() - last; distance == 1 {
			neighbours++
		} else {
			p.offsets, neighbours = binary.AppendVarint(appendNeighbours(p.offsets, neighbours), distance), 0
		}
		if last = record.Offset(); keyed {
			var key xxh3.Uint128
			if !record.KeyIsNull() {
				identity = aggregation.ByKey(aggregation.ByTopic(aggregation.ByPartition(identity[:0], record), record), record)
				key = xxh3.Hash128(identity)
			}
			p.keys = append(p.keys, key)
		}
	}
	p.offsets, p.keys = slices.Clone(appendNeighbours(p.offsets, neighbours)), slices.Clone(p.keys)
	for i := range own {
		p.sizes[i] = len(from[i]) - len(rest[i])
		own[i] = from[i][:p.sizes[i]]
	}
	return p, own, rest
}

func appendNeighbours(offsets []byte, count uint64) []byte {
	if count == 0 {
		return offsets
	}
	return binary.AppendUvarint(binary.AppendVarint(offsets, 1), count)
}

// Slice is the records of a piece from From up to To.
type Slice struct {
	Piece    *Piece
	From, To int
}

// Len returns the number of records.
func (s Slice) Len() int { return s.To - s.From }

// Size returns about how long their frame is.
func (s Slice) Size() int { return s.Piece.sizes[0] * s.Len() / s.Piece.count }

// Bytes returns about how long their frame and originals are together.
func (s Slice) Bytes() int { return (s.Piece.sizes[0] + s.Piece.sizes[1]) * s.Len() / s.Piece.count }

// Payload returns the most that their keys, values and headers can have. It is exact for a whole piece.
func (s Slice) Payload() int64 { return min(s.Piece.payload, s.Piece.largest*int64(s.Len())) }

// Keys returns their identities under latest_per_key. That of a null key is zero.
func (s Slice) Keys() []xxh3.Uint128 { return s.Piece.keys[s.From:s.To] }

// Cursor walks the records of slices without reading them.
type Cursor struct {
	Slices []Slice

	taken int // of the first slice
	// The index of piece has been decoded up to the record before next, which has offset.
	piece      *Piece
	next       int
	offset     int64
	index      []byte
	neighbours uint64
}

// Next returns the next record, of which there must be one, and its offset.
func (c *Cursor) Next() (record Slice, offset int64) {
	at := c.Slices[0].From + c.taken
	record = Slice{c.Slices[0].Piece, at, at + 1}
	if c.taken++; c.taken == c.Slices[0].Len() {
		c.Slices, c.taken = c.Slices[1:], 0
	}
	if c.piece != record.Piece || c.next > record.From {
		c.piece, c.next, c.offset, c.index, c.neighbours = record.Piece, 0, 0, record.Piece.offsets, 0
	}
	for ; c.next < record.To; c.next++ {
		if c.neighbours == 0 {
			distance, length := binary.Varint(c.index)
			if c.index = c.index[length:]; distance != 1 {
				c.offset += distance
				continue
			}
			c.neighbours, length = binary.Uvarint(c.index)
			c.index = c.index[length:]
		}
		c.offset, c.neighbours = c.offset+1, c.neighbours-1
	}
	return record, c.offset
}
