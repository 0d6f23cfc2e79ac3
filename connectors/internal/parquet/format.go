// Package parquet writes JSON values as Parquet.
package parquet

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
)

// formatVersion is that of the mapping in docs/sinks/parquet.md.
const formatVersion = "1"

var codecs = map[string]compress.Codec{
	"none": &parquet.Uncompressed, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "zstd": zstdCodec,
}

type (
	// Config says how values become a Parquet file's columns.
	Config = columns.Config
	// Column is one column of a Parquet file.
	Column = columns.Column
)

// New returns the format. An error starts with the config key at fault.
func New(config Config, compression, nulls string) (*columns.Encoder, error) {
	current := fileFormat{config, settings{reading: config.Reading("parquet"), codec: codecs[cmp.Or(compression, "snappy")], rowGroupSize: rowGroupSize}}
	if current.codec == nil {
		return nil, errors.New("compression: format parquet takes none, snappy, gzip or zstd")
	}
	// The first release wrote one row group, however large the file.
	former := current
	former.oneRowGroup = true
	return columns.NewEncoder(current, former, config, nulls)
}

// fileFormat implements [columns.Format].
type fileFormat struct {
	config Config
	settings
}

func (fileFormat) Ext() string         { return "parquet" }
func (fileFormat) ContentType() string { return "application/vnd.apache.parquet" }
func (fileFormat) Memory() int         { return 2 * rowGroupSize }

// Backdate is needed because the first release stored the topic after routing in _topic, and an
// encoded null in _key as text.
func (f fileFormat) Backdate(r *connectors.Record) bool {
	if !f.config.Metadata || r.SourceTopic == r.Topic && !columns.HasEncodedNullKey(r) {
		return false
	}
	r.SourceTopic, r.KeyJSON = r.Topic, false
	return true
}

func (f fileFormat) Compile(schema *connectors.Schema) (columns.Layout, error) {
	p := newPlan(schema, f.config)
	if p.err != nil {
		return columns.Layout{}, p.err
	}
	var shape strings.Builder
	shape.WriteString(p.schema.String())
	p.value.describe(&shape)
	return columns.Layout{Shape: shape.String(), NewFile: func(out io.Writer) columns.File { return newWriter(out, p, f.settings) }}, nil
}
