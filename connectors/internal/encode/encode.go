// Package encode turns records into the bytes of a file or a request.
package encode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Encoder is one format. The same records always give the same bytes, and it
// is safe for concurrent use.
type Encoder interface {
	// Encode appends the batch's records at the indexes to dst. It marks those
	// that it leaves out, and returns the others in the same slice's memory.
	Encode(dst []byte, batch *connectors.Batch, indexes []int) (data []byte, kept []int, err error)
	// Ext is the extension of a file in this format, without the first dot.
	Ext() string
	// ContentType is the media type of the data once it is decompressed.
	ContentType() string
	// Backdate changes a record so that it encodes as it did in the first
	// release, and reports whether it had to.
	Backdate(r *connectors.Record) bool
}

// What to do with a null value. With none of these, a format that has a null
// writes it, and the others reject it.
const (
	NullReject = "reject"
	NullSkip   = "skip"
	NullEmpty  = "empty"
)

var errNull = connectors.Reject(errors.New("the value is null; set null_values to skip, or use format envelope, which keeps nulls"))

// LeaveOutNull marks a null value that is not going to be written.
func LeaveOutNull(batch *connectors.Batch, index int, policy string) {
	if policy == NullSkip {
		batch.Mark(index, nil)
	} else {
		batch.Mark(index, errNull)
	}
}

// Text is a format that writes one record after another.
type Text struct {
	layout
	nulls       string
	compression *compression
	// former is set on what [Text.Former] returns.
	former bool
}

type layout struct {
	ext, contentType       string
	open, separator, close string
	// overhead is about how many bytes a record takes beyond its value.
	overhead     int
	hasNull      bool
	appendRecord func(dst []byte, r *connectors.Record) ([]byte, error)
}

var layouts = map[string]layout{
	"lines":      {ext: "txt", contentType: "application/x-ndjson", overhead: 1, appendRecord: appendLine},
	"raw":        {ext: "bin", contentType: "application/octet-stream", appendRecord: appendRaw},
	"json_array": {ext: "json", contentType: "application/json", open: "[", separator: ",", close: "]\n", overhead: 1, hasNull: true, appendRecord: appendElement},
	"envelope":   {ext: "jsonl", contentType: "application/x-ndjson", overhead: 192, hasNull: true, appendRecord: appendEnvelope},
}

// NewText returns the format lines, raw, json_array or envelope. An error starts
// with the config key at fault.
func NewText(format, compression, nulls string) (*Text, error) {
	format = cmp.Or(format, "lines")
	chosen, known := layouts[format]
	if !known {
		return nil, fmt.Errorf("format: %q is not known; use lines, raw, json_array or envelope", format)
	}
	if nulls == NullEmpty && chosen.hasNull {
		return nil, fmt.Errorf("null_values: empty is only for format lines, since %s writes null; remove it", format)
	}
	codec, known := compressions[cmp.Or(compression, "none")]
	if !known {
		return nil, fmt.Errorf("compression: format %s takes none, gzip or zstd", format)
	}
	return &Text{layout: chosen, nulls: nulls, compression: codec}, nil
}

// Ext implements [Encoder].
func (t *Text) Ext() string {
	if t.compression != nil {
		return t.ext + "." + t.compression.ext
	}
	return t.ext
}

// ContentType implements [Encoder].
func (t *Text) ContentType() string { return t.contentType }

// Encode implements [Encoder]. It compresses in one go, whatever the size.
func (t *Text) Encode(dst []byte, batch *connectors.Batch, indexes []int) ([]byte, []int, error) {
	if t.compression == nil {
		data, kept := t.appendRecords(append(dst, t.open...), batch, indexes, false)
		return append(data, t.close...), kept, nil
	}
	plain := NewBuffer()
	defer plain.Release()
	plain.Bytes, indexes = t.appendRecords(append(plain.Bytes, t.open...), batch, indexes, false)
	plain.Bytes = append(plain.Bytes, t.close...)
	data, err := t.compression.appendTo(dst, plain.Bytes)
	return data, indexes, err
}

// appendRecords puts a separator before the first record too if it follows others.
func (t *Text) appendRecords(dst []byte, batch *connectors.Batch, indexes []int, follows bool) ([]byte, []int) {
	size := len(t.close)
	for _, index := range indexes {
		size += len(batch.Records[index].Value) + t.overhead
	}
	dst = slices.Grow(dst, size)
	writesNull := t.nulls == NullEmpty || t.nulls == "" && t.hasNull

	kept := indexes[:0]
	for _, index := range indexes {
		r := &batch.Records[index]
		if !writesNull && IsNull(r) {
			LeaveOutNull(batch, index, t.nulls)
			continue
		}
		start := len(dst)
		if t.separator != "" && (follows || len(kept) > 0) {
			dst = append(dst, t.separator...)
		}
		var err error
		if dst, err = t.appendRecord(dst, r); err != nil {
			dst = dst[:start]
			batch.Mark(index, connectors.Reject(err))
			continue
		}
		kept = append(kept, index)
	}
	return dst, kept
}

// Backdate implements [Encoder]. The first release treated an encoded null as null only if its schema
// was a string.
func (t *Text) Backdate(r *connectors.Record) bool {
	if r.Value == nil || !IsNull(r) || isDecodedString(r) {
		return false
	}
	r.ValueSchema = nil
	return true
}

// IsNull includes a null that a format with schemas encoded, as in an Avro union.
func IsNull(r *connectors.Record) bool {
	return r.Value == nil || r.ValueJSON && r.ValueSchema != nil && string(r.Value) == "null"
}

func isDecodedString(r *connectors.Record) bool {
	return r.ValueJSON && r.ValueSchema != nil && r.ValueSchema.Type == connectors.TypeString
}
