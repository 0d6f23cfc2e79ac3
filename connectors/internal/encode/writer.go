package encode

import (
	"io"
	"iter"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Streamer is a format whose files can be written without holding them.
type Streamer interface {
	// NewWriter starts a file. Its records must all have one shape.
	NewWriter(out io.Writer) Writer
}

// Writer is one file in the making. Its bytes follow from the records alone, and not from how they are added.
type Writer interface {
	// Add takes the piece's records at the indexes, and keeps no reference to their bytes.
	// It marks those that it leaves out, and returns the others in the same slice's memory.
	Add(piece *connectors.Batch, indexes []int) (kept []int, err error)
	// Close ends the file. If no record was kept, what it has written is to be dropped.
	Close() error
}

// Inferrer is a format that may have to see a whole batch before it can write any of it.
type Inferrer interface {
	// Infer returns the format for this batch. It marks nothing, and reads the pieces only if it has to.
	Infer(pieces iter.Seq2[*connectors.Batch, error]) (Encoder, error)
}

// Evolved is a format whose large files have other bytes if they are streamed than if they are
// encoded in one go, as the first release did.
type Evolved interface {
	// Former returns the format as it was, a [Streamer] whose writers hold their whole file.
	// It returns nil if that is no different, or if the first release lacks the settings.
	Former() Encoder
}

// Frugal is a format whose writers take less memory than those that hold a row group.
type Frugal interface {
	// Memory returns about how many bytes a writer holds between two pieces.
	Memory() int
}
