package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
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
)

var codecs = map[string]compress.Codec{
	"none": &parquet.Uncompressed, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "zstd": &parquet.Zstd,
}

// Every record would be rejected, so the config is at fault and not the data.
var errNoSchema = connectors.Fatal(errors.New("format parquet needs types, and the records have no schema; " +
	"list parquet.columns, or set value.format to avro, protobuf, json_schema or connect_json"))

// Encoder writes records of one shape as a Parquet file.
type Encoder struct {
	settings
	config Config
	// fixed is the plan of the config's columns, if it has any.
	fixed *plan
	plans *planCache
}

type planCache struct {
	sync.Mutex
	bySchema map[*connectors.Schema]*plan
}

// New returns the format. An error starts with the config key at fault.
func New(config Config, compression, nulls string) (*Encoder, error) {
	e := &Encoder{config: config, plans: &planCache{bySchema: map[*connectors.Schema]*plan{}}}
	e.settings = settings{codec: codecs[cmp.Or(compression, "snappy")], nulls: nulls, rowGroupSize: rowGroupSize, reading: reading{
		ignoreUnknown: config.UnknownFields == "ignore",
		unknownRemedy: "add one, or set parquet.unknown_fields to ignore",
		misfitRemedy:  "correct it, or give the column another type in parquet.columns",
	}}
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
	e.plans.Lock()
	defer e.plans.Unlock()
	p := e.plans.bySchema[r.ValueSchema]
	if p == nil {
		if len(e.plans.bySchema) >= maxPlans {
			clear(e.plans.bySchema)
		}
		p = newPlan(r.ValueSchema, e.config.Metadata)
		e.plans.bySchema[r.ValueSchema] = p
	}
	return p
}

// Encode implements [encode.Encoder], for records of one shape.
func (e *Encoder) Encode(dst []byte, batch *connectors.Batch, indexes []int) ([]byte, []int, error) {
	out := bytes.NewBuffer(dst)
	writer := e.NewWriter(out)
	kept, err := writer.Add(batch, indexes)
	if err == nil {
		err = writer.Close()
	}
	if err != nil || len(kept) == 0 {
		return dst, nil, err
	}
	return out.Bytes(), kept, nil
}

// NewWriter implements [encode.Streamer].
func (e *Encoder) NewWriter(out io.Writer) encode.Writer {
	return &Writer{settings: e.settings, planFor: e.planFor, out: output{to: out}}
}

// Former returns the format as the first release wrote it, with one row group
// however large the file. Its writers hold the whole file.
func (e *Encoder) Former() encode.Encoder {
	former := *e
	former.oneRowGroup = true
	return &former
}
