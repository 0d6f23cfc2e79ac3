// Package aggregation gathers records into buffers: which records share one,
// when it is full, and which of its records are sent. It has no goroutines,
// clocks or I/O.
package aggregation

import (
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Record is one record, packed for a sink. Package delivery's AppendRecord makes one.
type Record = wire.Record

// Buffer owns copies of its records, so a record that waits does not keep its
// whole fetch in memory. The zero value is empty.
type Buffer struct {
	frame     block
	originals block // parallel to frame; empty if none are kept
	count     int
	lastAt    int
	payload   int64
}

// A buffer's first record shows how much room the originals will need. As it may be an odd
// one, they get no more at once than the frame has, or than smallFrame.
const smallFrame = 1 << 20

// Reserve makes room for a frame of that size.
func (b *Buffer) Reserve(size int) { b.frame.reserve(size) }

// Add copies in a record and, if decoding or transforms made it, its original.
// Either every record of a buffer has an original or none has.
func (b *Buffer) Add(record, original wire.Record) {
	b.lastAt = len(b.frame.bytes)
	b.frame.append(record)
	if original != nil {
		if room := cap(b.frame.bytes); b.count == 0 {
			b.originals.reserve(min(room/len(record)*len(original), max(room, smallFrame)))
		}
		b.originals.append(original)
	}
	b.count++
	b.payload += int64(record.PayloadSize())
}

// Len returns the number of records.
func (b *Buffer) Len() int { return b.count }

// Payload returns the bytes of their keys, values and headers.
func (b *Buffer) Payload() int64 { return b.payload }

// Frame returns the records, packed for a sink.
func (b *Buffer) Frame() []byte { return b.frame.bytes }

// Last returns the record added last.
func (b *Buffer) Last() wire.Record { return b.frame.bytes[b.lastAt:] }

// Originals returns the originals given to Add, packed in the same order.
func (b *Buffer) Originals() []byte { return b.originals.bytes }

// Footprint returns the memory that the buffer holds.
func (b *Buffer) Footprint() int64 { return int64(cap(b.frame.bytes) + cap(b.originals.bytes)) }

// Release empties the buffer and recycles its memory.
func (b *Buffer) Release() {
	b.frame.release()
	b.originals.release()
	*b = Buffer{}
}

// Limits says when a buffer closes. Its methods need both limits of size to be set.
type Limits struct {
	MaxRecords int
	// MaxBytes counts keys, values and headers.
	MaxBytes int64
	MaxWait  time.Duration
}

// maxFrame keeps millions of tiny records within what one call can carry.
const maxFrame = 1536 << 20

// Fits says whether record may join b. Any record fits an empty buffer.
func (l Limits) Fits(b *Buffer, record wire.Record) bool {
	return b.count == 0 || b.count < l.MaxRecords &&
		b.payload+int64(record.PayloadSize()) <= l.MaxBytes &&
		len(b.frame.bytes)+len(record) <= maxFrame
}

// Fill is [Buffer.Add] for many records in one copy. It takes them from the start
// of frame and originals while b stays short of full, and returns what is left.
func (l Limits) Fill(b *Buffer, frame, originals []byte) (rest, restOfOriginals []byte) {
	rest, restOfOriginals = frame, originals
	count, payload, lastAt := b.count, b.payload, b.lastAt // locals stay in registers
	for at := len(b.frame.bytes); len(rest) > 0 && count+1 < l.MaxRecords; count++ {
		record, after := wire.Next(rest)
		larger := payload + int64(record.PayloadSize())
		if larger >= l.MaxBytes || at+len(record) > maxFrame {
			break
		}
		if len(originals) > 0 {
			_, restOfOriginals = wire.Next(restOfOriginals)
		}
		payload, lastAt, at, rest = larger, at, at+len(record), after
	}
	b.count, b.payload, b.lastAt = count, payload, lastAt
	b.frame.append(frame[:len(frame)-len(rest)])
	b.originals.append(originals[:len(originals)-len(restOfOriginals)])
	return rest, restOfOriginals
}

// Full says whether b has reached a limit of size.
func (l Limits) Full(b *Buffer) bool { return b.count >= l.MaxRecords || b.payload >= l.MaxBytes }
