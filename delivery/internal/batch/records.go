package batch

import (
	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Records is a batch's bytes. The rest of a [Batch] says which records it has,
// and does not depend on where their bytes lie.
type Records interface {
	Len() int
	// Size returns the length of the frame, without loading it.
	Size() int
	// Payload returns the bytes of the keys, values and headers.
	Payload() int64
	// Frame returns the records packed for a sink, and Originals the same records as they were
	// fetched, or nothing if those are the same. They are not for a batch that is [Batch.Spooled].
	Frame() []byte
	Originals() []byte
	Last() wire.Record
	// Fits and Full compare the records with the limits of a batch.
	Fits(wire.Record) bool
	Full() bool
}

// storage adds the methods that only the store may call. They are those of
// [aggregation.Buffer] and [aggregation.Limits].
type storage interface {
	Records
	Footprint() int64
	Release()
}

// buffer is storage that takes records. Only that of joined groups is not.
type buffer interface {
	storage
	Add(record, original wire.Record)
	Fill(frame, originals []byte) (rest, restOfOriginals []byte)
	Reserve(size int)
}

type inMemory struct {
	aggregation.Buffer
	limits *aggregation.Limits
}

func (m *inMemory) Size() int                    { return len(m.Frame()) }
func (m *inMemory) Fits(record wire.Record) bool { return m.limits.Fits(&m.Buffer, record) }
func (m *inMemory) Full() bool                   { return m.limits.Full(&m.Buffer) }

func (m *inMemory) Fill(frame, originals []byte) (rest, restOfOriginals []byte) {
	return m.limits.Fill(&m.Buffer, frame, originals)
}

// Cursor walks a frame and its originals side by side.
type Cursor struct{ Frame, Originals []byte }

// Next returns the next record. The frame must not be empty.
func (c *Cursor) Next() (record, original wire.Record) {
	if record, c.Frame = wire.Next(c.Frame); len(c.Originals) > 0 {
		original, c.Originals = wire.Next(c.Originals)
	}
	return record, original
}
