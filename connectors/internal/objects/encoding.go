package objects

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// encoding is one file of a batch in pieces on its way through an encoder. It learns the file's
// name from the records that are kept.
type encoding struct {
	w      *writing
	file   *parts.File
	style  style
	writer encode.Writer

	// first is a copy of the first record that was kept, and scope has the offsets of all.
	first *connectors.Record
	scope template.Scope
	// likely stands in for first while the piece that may have it is being encoded.
	likely *connectors.Record
}

func (w *writing) newEncoding(file *parts.File, style style, out io.Writer) *encoding {
	return &encoding{w: w, file: file, style: style, writer: w.format.in(style).NewWriter(out)}
}

// add returns the encoder's marks instead of making them.
func (e *encoding) add(piece *connectors.Batch, indexes []int) (kept []int, marks map[int]error, err error) {
	view := &connectors.Batch{Records: piece.Records}
	e.likely = &piece.Records[indexes[0]]
	restore := e.backdate(piece, indexes)
	kept, err = e.writer.Add(view, indexes)
	restore()
	e.likely = nil
	for _, index := range kept {
		r := &piece.Records[index]
		if e.first == nil {
			e.first, e.scope = cloneRecord(r), e.scopeAt(r.Offset)
		}
		e.scope.FirstOffset, e.scope.LastOffset = min(e.scope.FirstOffset, r.Offset), max(e.scope.LastOffset, r.Offset)
	}
	return kept, view.Marks(), err
}

// backdate changes the records in place, if the style asks for it.
func (e *encoding) backdate(piece *connectors.Batch, indexes []int) (restore func()) {
	if !e.style.backdated {
		return func() {}
	}
	originals := map[int]connectors.Record{}
	for _, index := range indexes {
		if original := piece.Records[index]; e.w.Encoder.Backdate(&piece.Records[index]) {
			originals[index] = original
		}
	}
	return func() {
		for index, original := range originals {
			piece.Records[index] = original
		}
	}
}

func (e *encoding) scopeAt(offset int64) template.Scope {
	return template.Scope{Connector: e.w.batch.Connector, BatchID: e.w.batch.ID, FirstOffset: offset, LastOffset: offset}
}

// guessName supposes that the file's last record will be kept.
func (e *encoding) guessName() (string, error) {
	first, scope := e.first, e.scope
	if first == nil && e.likely == nil {
		return "", nil // the file is ending with no record, and will be dropped
	} else if first == nil {
		first, scope = e.likely, e.scopeAt(e.likely.Offset)
	}
	scope.LastOffset = e.file.LastOffset
	return e.w.nameOf(first, scope, variantOf(e.file))
}

// close returns the file's name, which is empty if no record was kept.
func (e *encoding) close() (name string, err error) {
	if err = e.writer.Close(); err == nil && e.first != nil {
		name, err = e.w.nameOf(e.first, e.scope, variantOf(e.file))
	}
	e.writer, e.first = nil, nil
	return name, err
}

func cloneRecord(r *connectors.Record) *connectors.Record {
	clone := *r
	clone.Topic, clone.SourceTopic = strings.Clone(r.Topic), strings.Clone(r.SourceTopic)
	clone.Key, clone.Value, clone.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, header := range r.Headers {
		clone.Headers[i] = connectors.Header{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)}
	}
	return &clone
}
