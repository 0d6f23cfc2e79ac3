package encode

import (
	"io"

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
