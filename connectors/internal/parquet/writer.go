package parquet

import (
	"fmt"
	"io"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
)

// These decide where pages and row groups end. A change to any of them changes
// the bytes of files, and a replayed batch would no longer match its stored file.
const (
	// rowGroupSize counts finished pages as compressed, and open ones as they are.
	rowGroupSize = 16 << 20
	// wideSchema is the count of columns beyond which pages cannot get any smaller.
	wideSchema = 2048

	// Rows gather until there are rowsPerWrite, or until another valuesPerWrite values have come.
	rowsPerWrite   = 64
	valuesPerWrite = 4096
	// Large rows may not gather beyond these sizes. The first row group allows more,
	// so that a file which has no second one is as the first release wrote it.
	maxGatheredFirst = 4 << 20
	maxGathered      = 1 << 20
)

// A column's finished pages lie in chunks, which must be small if there are many columns.
var smallChunks, largeChunks = parquet.NewChunkBufferPool(4 << 10), parquet.NewChunkBufferPool(32 << 10)

// settings are what all files of a format have in common.
type settings struct {
	reading      columns.Reading
	codec        compress.Codec
	rowGroupSize int64
	oneRowGroup  bool
}

// Writer is a Parquet file in the making. It holds one row group, and writes
// nothing if it is given no row. It is for one goroutine.
type Writer struct {
	settings settings
	out      output

	shredder shredder
	file     *parquet.GenericWriter[any]
	// rows is how many the shredder holds, which the library has not been given yet.
	rows int
	// counted is the values towards the next valuesPerWrite.
	counted   int
	rowGroups int
	// bounds has an entry for each leaf of a [Table], and is nil otherwise.
	bounds []bounds
}

func newWriter(out io.Writer, p *plan, settings settings) *Writer {
	return &Writer{settings: settings, out: output{to: out}, shredder: newShredder(p, settings.reading)}
}

// Add implements [encode.Writer]. It rejects null values.
func (w *Writer) Add(piece *connectors.Batch, indexes []int) ([]int, error) {
	return columns.Add(w, piece, indexes, encode.NullReject)
}

// Write implements [columns.File].
func (w *Writer) Write(r *connectors.Record) (refusal, err error) {
	before := w.shredder.count
	if refusal = w.shredder.addRow(r); refusal != nil {
		return refusal, nil
	}
	w.rows, w.counted = w.rows+1, w.counted+w.shredder.count-before
	if err := w.advance(); err != nil {
		return nil, fmt.Errorf("write Parquet: %w", err)
	}
	return nil, nil
}

// advance passes the gathered rows on if they are due, and ends the row group if it is full.
func (w *Writer) advance() error {
	due, full := w.rows == rowsPerWrite, false
	if w.counted >= valuesPerWrite {
		due, w.counted = true, 0
	}
	switch {
	case w.settings.oneRowGroup:
	case w.rowGroups == 0:
		full = w.gathered() >= maxGatheredFirst
	default:
		due = due || w.gathered() >= maxGathered
	}
	if !due && !full {
		return nil
	}
	if err := w.passRows(); err != nil {
		return err
	}
	if full || !w.settings.oneRowGroup && w.inRowGroup() >= w.rowGroupLimit() {
		w.rowGroups++
		return w.file.Flush()
	}
	return nil
}

// rowGroupLimit grows for a very wide schema. Its open pages alone would fill a
// row group, and the footer of so many small groups would take more memory than they save.
func (w *Writer) rowGroupLimit() int64 {
	return w.settings.rowGroupSize * int64(max(w.shredder.plan.leaves, wideSchema)) / wideSchema
}

func (w *Writer) gathered() int64 {
	return int64(len(w.shredder.arena) + w.shredder.count*int(unsafe.Sizeof(parquet.Value{})))
}

func (w *Writer) inRowGroup() int64 {
	if w.file == nil {
		return 0
	}
	return w.file.Size() - w.out.size
}

// Buffered is about how many bytes of rows the writer holds.
func (w *Writer) Buffered() int64 { return w.gathered() + w.inRowGroup() }

func (w *Writer) passRows() error {
	if w.file == nil {
		w.file = w.newFile(w.shredder.plan)
	}
	if w.rows == 0 {
		return nil
	}
	for i, column := range w.file.ColumnWriters() {
		if w.bounds != nil {
			w.bounds[i].observe(w.shredder.leaves[i])
		}
		if _, err := column.WriteRowValues(w.shredder.leaves[i]); err != nil {
			return err
		}
	}
	w.rows = 0
	w.shredder.reset()
	return nil
}

func (w *Writer) newFile(p *plan) *parquet.GenericWriter[any] {
	chunks := largeChunks
	if p.leaves > 64 {
		chunks = smallChunks
	}
	return parquet.NewGenericWriter[any](&w.out, p.schema, parquet.Compression(w.settings.codec),
		// The oldest page layout and encoding, which every reader knows.
		parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
		// A long value would pass the size that readers allow a page's header.
		parquet.DataPageStatistics(false),
		// Each column has a buffer, so a wide schema gets small ones.
		parquet.PageBufferSize(min(max(8<<20/p.leaves, 4<<10), 256<<10)), parquet.WriteBufferSize(0), parquet.ColumnPageBuffers(chunks),
		// The build's version is left out, so that another build writes the same bytes.
		parquet.CreatedBy("holdfast", formatVersion+".0.0", "0"), parquet.KeyValueMetadata("holdfast.format", formatVersion))
}

// Close implements [encode.Writer].
func (w *Writer) Close() error {
	if w.file == nil && w.rows == 0 {
		return nil
	}
	if err := w.finish(); err != nil {
		return fmt.Errorf("write Parquet: %w", err)
	}
	return nil
}

func (w *Writer) finish() (err error) {
	if err := w.passRows(); err != nil {
		return err
	}
	if buffer, ok := w.out.to.(interface{ Grow(int) }); ok {
		// Page by page, it would be copied several times as it grows.
		buffer.Grow(int(w.inRowGroup()))
	}
	if err := w.file.Flush(); err != nil {
		return err
	}
	w.out.holding = true
	if err := w.file.Close(); err != nil {
		return err
	}
	before := len(w.out.held)
	if w.out.held, err = dropLongBounds(w.out.held); err != nil {
		return err
	}
	w.out.size += int64(len(w.out.held) - before)
	return w.out.flush()
}

// output joins the library's small writes, and holds the footer back so that it can be changed.
type output struct {
	to      io.Writer
	held    []byte
	holding bool
	size    int64
}

func (o *output) Write(data []byte) (int, error) {
	o.size += int64(len(data))
	if !o.holding && len(o.held)+len(data) >= 32<<10 {
		if err := o.flush(); err != nil {
			return 0, err
		}
		return o.to.Write(data)
	}
	o.held = append(o.held, data...)
	return len(data), nil
}

func (o *output) flush() (err error) {
	if len(o.held) > 0 {
		_, err = o.to.Write(o.held)
	}
	o.held = o.held[:0]
	return err
}
