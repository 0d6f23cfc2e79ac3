package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
)

const (
	// formatVersion is that of the mapping in docs/sinks/formats.md.
	formatVersion = "1"

	maxPlans = 1024
	// valuesPerWrite is how many values gather before the library is given them.
	valuesPerWrite = 4096
)

var codecs = map[string]compress.Codec{
	"none": &parquet.Uncompressed, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "zstd": &parquet.Zstd,
}

// Every record would be rejected, so the config is at fault and not the data.
var errNoSchema = connectors.Fatal(errors.New("format parquet needs types, and the records have no schema; " +
	"list parquet.columns, or set value.format to avro, protobuf, json_schema or connect_json"))

// Encoder writes records of one shape as a Parquet file.
type Encoder struct {
	config Config
	codec  compress.Codec
	nulls  string
	// fixed is the plan of the config's columns, if it has any.
	fixed *plan

	mu    sync.Mutex
	plans map[*connectors.Schema]*plan
}

// New returns the format. An error starts with the config key at fault.
func New(config Config, compression, nulls string) (*Encoder, error) {
	e := &Encoder{config: config, codec: codecs[cmp.Or(compression, "snappy")], nulls: nulls, plans: map[*connectors.Schema]*plan{}}
	if e.codec == nil {
		return nil, errors.New("compression: format parquet takes none, snappy, gzip or zstd")
	}
	if nulls == encode.NullEmpty {
		return nil, errors.New("null_values: empty is only for format lines; use skip or reject")
	}
	schema, err := config.schema()
	if err != nil {
		return nil, err
	}
	if schema != nil {
		if e.fixed = newPlan(schema, config.Metadata); e.fixed.err != nil {
			return nil, fmt.Errorf("parquet.columns: %w", e.fixed.err)
		}
	}
	return e, nil
}

// Ext implements [encode.Encoder].
func (*Encoder) Ext() string { return "parquet" }

// ContentType implements [encode.Encoder].
func (*Encoder) ContentType() string { return "application/vnd.apache.parquet" }

// Backdate implements [encode.Encoder]. The first release stored the topic
// after routing in _topic, and an encoded null in _key as text.
func (e *Encoder) Backdate(r *connectors.Record) bool {
	if !e.config.Metadata || r.SourceTopic == r.Topic && !hasEncodedNullKey(r) {
		return false
	}
	r.SourceTopic, r.KeyJSON = r.Topic, false
	return true
}

// Shape is equal for records that can share a file.
func (e *Encoder) Shape(r *connectors.Record) string {
	if p := e.planFor(r); p != nil {
		return p.shape
	}
	return ""
}

func (e *Encoder) planFor(r *connectors.Record) *plan {
	if e.fixed != nil || r.ValueSchema == nil {
		return e.fixed
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.plans[r.ValueSchema]
	if p == nil {
		if len(e.plans) >= maxPlans {
			clear(e.plans)
		}
		p = newPlan(r.ValueSchema, e.config.Metadata)
		e.plans[r.ValueSchema] = p
	}
	return p
}

// Encode implements [encode.Encoder], for records of one shape.
func (e *Encoder) Encode(dst []byte, batch *connectors.Batch, indexes []int) ([]byte, []int, error) {
	p := e.planFor(&batch.Records[indexes[0]])
	var file *file
	kept := indexes[:0]
	for _, index := range indexes {
		r := &batch.Records[index]
		switch {
		case r.Value == nil || string(r.Value) == "null":
			encode.LeaveOutNull(batch, index, e.nulls)
			continue
		case p == nil:
			return dst, nil, errNoSchema
		case p.err != nil:
			batch.Mark(index, connectors.Reject(p.err))
			continue
		case file == nil:
			file = e.newFile(dst, p)
		}
		if err := file.add(r); err != nil {
			batch.Mark(index, connectors.Reject(err))
			continue
		}
		kept = append(kept, index)
		if len(file.values) >= valuesPerWrite {
			if err := file.flush(); err != nil {
				return dst, nil, fmt.Errorf("write Parquet: %w", err)
			}
		}
	}
	if len(kept) == 0 {
		return dst, nil, nil
	}
	data, err := file.finish()
	if err != nil {
		return dst, nil, fmt.Errorf("write Parquet: %w", err)
	}
	return data, kept, nil
}

// file is a Parquet file in the making.
type file struct {
	shredder
	out    *bytes.Buffer
	writer *parquet.GenericWriter[any]
	values parquet.Row
	rows   []parquet.Row
}

func (e *Encoder) newFile(dst []byte, p *plan) *file {
	out := bytes.NewBuffer(dst)
	return &file{
		shredder: shredder{plan: p, ignoreUnknown: e.config.UnknownFields == "ignore", leaves: make([][]parquet.Value, p.leaves)},
		out:      out,
		writer: parquet.NewGenericWriter[any](out, p.schema, parquet.Compression(e.codec),
			// The oldest page layout and encoding, which every reader knows.
			parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
			// A long value would pass the size that readers allow a page's header.
			parquet.DataPageStatistics(false),
			// Each column has a buffer, so a wide schema gets small ones.
			parquet.PageBufferSize(min(max(8<<20/p.leaves, 4<<10), 256<<10)), parquet.WriteBufferSize(0),
			// The build's version is left out, so that another build writes the same bytes.
			parquet.CreatedBy("holdfast", formatVersion+".0.0", "0"), parquet.KeyValueMetadata("holdfast.format", formatVersion)),
	}
}

func (f *file) add(r *connectors.Record) (err error) {
	start := len(f.values)
	if f.values, err = f.appendRow(f.values, r); err == nil {
		f.rows = append(f.rows, f.values[start:])
	}
	return err
}

func (f *file) flush() error {
	_, err := f.writer.WriteRows(f.rows)
	f.values, f.rows, f.arena = f.values[:0], f.rows[:0], f.arena[:0]
	return err
}

func (f *file) finish() ([]byte, error) {
	if err := errors.Join(f.flush(), f.writer.Close()); err != nil {
		return nil, err
	}
	return dropLongBounds(f.out.Bytes())
}
