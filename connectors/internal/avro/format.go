// Package avro writes JSON values as Avro object container files.
package avro

import (
	"cmp"
	"compress/flate"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
)

const (
	// formatVersion is that of the mapping in docs/sinks/avro.md.
	formatVersion = "1"
	// blockSize is before compression. A change to it changes the bytes of files.
	blockSize = 256 << 10
)

var codecs = map[string]func() ocf.Codec{
	"none":    func() ocf.Codec { return nil },
	"deflate": func() ocf.Codec { return ocf.DeflateCodec(flate.DefaultCompression) },
	"snappy":  ocf.SnappyCodec,
	// All files share one, as its tables are large.
	"zstd": sync.OnceValue(func() ocf.Codec {
		return ocf.NopCloser(ocf.MustZstdCodec([]zstd.EOption{zstd.WithEncoderConcurrency(4), zstd.WithWindowSize(2 * blockSize)}, nil))
	}),
}

// New returns the format. An error starts with the config key at fault.
func New(config columns.Config, compression, nulls string) (*columns.Encoder, error) {
	codec := codecs[cmp.Or(compression, "deflate")]
	if codec == nil {
		return nil, errors.New("compression: format avro takes none, deflate, snappy or zstd")
	}
	return columns.NewEncoder(format{config, codec}, nil, config, nulls)
}

// format implements [columns.Format].
type format struct {
	config columns.Config
	codec  func() ocf.Codec
}

func (format) Ext() string                      { return "avro" }
func (format) ContentType() string              { return "application/avro" }
func (format) Memory() int                      { return 8 * blockSize }
func (format) Backdate(*connectors.Record) bool { return false }

func (f format) Compile(schema *connectors.Schema) (columns.Layout, error) {
	p, err := newPlan(schema, f.config)
	if err != nil {
		return columns.Layout{}, err
	}
	text, err := json.Marshal(p.schema)
	if err != nil {
		return columns.Layout{}, err
	}
	parsed, err := avro.Parse(string(text))
	if err != nil {
		return columns.Layout{}, fmt.Errorf("the schema has no equivalent in Avro: %w; choose the columns with avro.columns", err)
	}
	return columns.Layout{Shape: string(text) + p.kinds.String(), NewFile: func(out io.Writer) columns.File {
		return &file{out: out, schema: parsed, codec: f.codec, datum: datum{Reading: f.config.Reading("avro"), plan: p}}
	}}, nil
}

// file implements [columns.File]. It holds one block.
type file struct {
	out    io.Writer
	schema *avro.Schema
	codec  func() ocf.Codec
	datum  datum
	writer *ocf.Writer
}

func (f *file) Write(r *connectors.Record) (refusal, err error) {
	if refusal := f.datum.encode(r); refusal != nil {
		return refusal, nil
	}
	if f.writer == nil {
		f.writer, err = ocf.NewWriter(f.out, f.schema, ocf.WithCodec(f.codec()), ocf.WithBlockBytes(blockSize),
			ocf.WithSyncMarker(syncMarker(r)), ocf.WithMetadata(map[string][]byte{"holdfast.format": []byte(formatVersion)}))
	}
	if err == nil {
		_, err = f.writer.Write(f.datum.bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("write Avro: %w", err)
	}
	return nil, nil
}

// syncMarker follows from the first record, so that a replay gives the same bytes. A constant would
// turn up inside any record that carries another such file, and mislead the readers that split files by it.
func syncMarker(first *connectors.Record) [16]byte {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %s", first.SourceTopic, first.Partition, first.Offset, first.Value))
	return [16]byte(digest[:16])
}

func (f *file) Close() error {
	if f.writer == nil {
		return nil
	}
	if err := f.writer.Close(); err != nil {
		return fmt.Errorf("write Avro: %w", err)
	}
	return nil
}
