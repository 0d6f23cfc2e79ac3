// Package decode turns keys and values into the one form that sinks get:
// compact JSON and, where the format has one, a typed schema.
package decode

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// Limits on one key or value. docs/formats.md states them.
const (
	// MaxDepth is the deepest nesting.
	MaxDepth = 1000
	// The JSON may take baseOutput bytes, and outputPerByte more for each byte read.
	baseOutput    = 16 << 20
	outputPerByte = 64
	// maxKeptBuffer keeps one huge record from pinning its memory.
	maxKeptBuffer = 4 << 20
	// maxIdleItems is the longest list that a trimmed decoder keeps.
	maxIdleItems = 256
)

// Decoder decodes one format. It is not safe for concurrent use.
type Decoder struct {
	format   string
	custom   connectors.Format
	registry *Registry
	out      output
	scanner  rawjson.Scanner
	connect  connectDecoder
	protobuf protoWriter
	verbatim bool

	// The last record's schema is kept, because the next record nearly always has the same.
	lastRef    schemaRef
	lastSchema *registered
}

// New returns a decoder for a format, or nil for "bytes", which needs none.
func New(format string, registry *Registry) (*Decoder, error) {
	switch format {
	case "bytes":
		return nil, nil
	case "string", "json", "connect_json", "int16", "int32", "int64":
	case "avro", "protobuf", "json_schema":
		if registry == nil {
			return nil, fmt.Errorf("the format %s needs a schema registry; set kafka.schema_registry.url", format)
		}
	default:
		return nil, fmt.Errorf("unknown format %q; use bytes, string, int16, int32, int64, json, connect_json, avro, protobuf or json_schema", format)
	}
	return &Decoder{format: format, registry: registry}, nil
}

// Custom returns a decoder for a format of the program's own. Package parts has guarded
// it, so its JSON is compact and valid, and its errors are the record's fault.
func Custom(format connectors.Format) *Decoder { return &Decoder{custom: format} }

// SchemaOf returns the schema that a format gives everything that it decodes, or nil if that varies.
func SchemaOf(format string) *connectors.Schema {
	if integer := integerFormats[format]; integer != nil {
		return integer.schema
	}
	if format == "string" {
		return stringSchema
	}
	return nil
}

// WorkUnder makes the decoder ask a claim before a value swells, and before it waits for the registry.
func (d *Decoder) WorkUnder(claim *scratch.Claim) { d.out.claim = claim }

// Trim ends the life of the last result, and lets go of its record and of all but a little memory.
func (d *Decoder) Trim() {
	d.out.trim()
	d.scanner.Trim()
	d.protobuf.trim()
	w := &d.connect.payload
	w.text, w.binary = sizeclass.Trim(w.text), sizeclass.Trim(w.binary)
}

// Places returns where the members of the last result lie, if the decoder came to know.
func (d *Decoder) Places() []rawjson.Place {
	if d.format != "json" {
		return nil
	}
	return d.scanner.Places()
}

var stringSchema = &connectors.Schema{Type: connectors.TypeString}

// Decode returns data as compact JSON, which lasts until the next call and may
// alias data, and its schema if it has one. A tombstone gives nil for both.
// Unless [IsOutage] or [IsFatal] says otherwise, an error is the record's fault.
func (d *Decoder) Decode(ctx context.Context, data []byte, headers []connectors.Header, isKey bool) (json []byte, schema *connectors.Schema, err error) {
	if data == nil {
		return nil, nil, nil
	}
	if d.custom != nil {
		return d.custom.Decode(data, headers)
	}
	switch d.format {
	case "json":
		json, err = compact(&d.scanner, data)
		return json, nil, err
	case "string":
		if !utf8.Valid(data) {
			return nil, nil, errors.New("not valid UTF-8; read binary data with the format bytes")
		}
		d.out.reset(len(data))
		d.out.validText(data)
		return d.out.buf, stringSchema, nil
	case "int16", "int32", "int64":
		return integerFormats[d.format].decode(&d.out, data)
	case "connect_json":
		return d.connect.decode(&d.out, &d.scanner, data)
	default:
		return d.decodeRegistered(ctx, data, headers, isKey)
	}
}
