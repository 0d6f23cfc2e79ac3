package transform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

type insertSpec struct {
	Insert map[string]any `yaml:"insert" doc:"Sets fields to fixed values, of any JSON type."`
	Target
}

func (s insertSpec) build(b *builder) action {
	b.needSome(len(s.Insert), "{origin: web}")
	root := &patch{}
	for _, field := range sortedKeys(s.Insert) {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(s.Insert[field]); err != nil {
			b.fail(fmt.Errorf("is not JSON: %w", err), field)
		}
		b.changeAt(root, field, constant(bytes.TrimSpace(encoded.Bytes())), true)
	}
	return b.patching(s.In, root)
}

// constant is a change to fixed JSON.
type constant []byte

func (c constant) apply(_ *Runner, dst, _ []byte, _ *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	return append(dst, c...), nil
}

func (c constant) retype(*connectors.Schema) (*connectors.Schema, error) {
	schema := &connectors.Schema{Type: connectors.TypeAny, Optional: true}
	switch rawjson.KindOf(c) {
	case rawjson.String:
		schema.Type = connectors.TypeString
	case rawjson.Boolean:
		schema.Type = connectors.TypeBool
	case rawjson.Number:
		if _, err := strconv.ParseInt(string(c), 10, 64); err == nil {
			schema.Type = connectors.TypeInt64
		} else if _, ok := exactFloat(c); ok {
			schema.Type = connectors.TypeFloat64
		} else if !bytes.ContainsAny(c, "eE") {
			schema.Type, schema.Scale = connectors.TypeDecimal, -1
		}
	}
	return schema, nil
}

type insertMetadataSpec struct {
	InsertMetadata map[string]metadata `yaml:"insert_metadata" enum:"topic,source_topic,partition,offset,timestamp,timestamp_ms" doc:"Sets fields to facts about the record."`
	Target
}

func (s insertMetadataSpec) build(b *builder) action {
	b.needSome(len(s.InsertMetadata), "{kafka_offset: offset}")
	root := &patch{}
	for _, field := range sortedKeys(s.InsertMetadata) {
		b.changeAt(root, field, s.InsertMetadata[field], true)
	}
	return b.patching(s.In, root)
}

// metadata is a change to a fact about the record.
type metadata string

func (m metadata) apply(_ *Runner, dst, _ []byte, _ *connectors.Schema, rec *connectors.Record) ([]byte, error) {
	switch {
	case m == "topic":
		return rawjson.AppendString(dst, rec.Topic), nil
	case m == "source_topic":
		return rawjson.AppendString(dst, rec.SourceTopic), nil
	case m == "partition":
		return strconv.AppendInt(dst, int64(rec.Partition), 10), nil
	case m == "offset":
		return strconv.AppendInt(dst, rec.Offset, 10), nil
	case rec.Timestamp.IsZero():
		return append(dst, jsonNull...), nil
	case m == "timestamp_ms":
		return strconv.AppendInt(dst, rec.Timestamp.UnixMilli(), 10), nil
	}
	at := rec.Timestamp.UTC()
	return appendTemporal(dst, at, connectors.TypeTimestamp, 3), checkYear(at)
}

func (m metadata) retype(*connectors.Schema) (*connectors.Schema, error) {
	schema := &connectors.Schema{Type: connectors.TypeInt64, Optional: true}
	switch m {
	case "topic", "source_topic":
		schema.Type = connectors.TypeString
	case "partition":
		schema.Type = connectors.TypeInt32
	case "timestamp":
		schema.Type, schema.Scale = connectors.TypeTimestamp, 3
	}
	return schema, nil
}
