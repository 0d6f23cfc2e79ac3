// Package merge turns a closed group of records into one, by an expression, a
// ready-made form or a program's own strategy. docs/merge.md is the manual.
package merge

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// The headers that every merged record has.
const (
	headerClosedBy = "holdfast.closed_by"
	headerPartial  = "holdfast.partial"
	headerCount    = "holdfast.count"
)

func isOwnHeader(h connectors.Header) bool {
	return h.Key == headerClosedBy || h.Key == headerPartial || h.Key == headerCount
}

// maxKeptBytes and maxKeptRecords keep one huge group from pinning its memory.
const (
	maxKeptBytes   = 1 << 20
	maxKeptRecords = 4096
)

var errNull = errors.New("the merged value is null, which a sink may take for a delete, and the group's last record is not a tombstone; check the fields' names, or give a default with ??")

// merger packs and unpacks records for a strategy, and keeps its results within the rules.
type merger struct {
	strategy connectors.Strategy
	decoder  wire.Decoder
	headers  []connectors.Header
	text     []byte // of the runtime's own headers
}

// New returns a merger for one engine. The schemas are those of the connector's records.
func New(strategy connectors.Strategy, schemas *wire.Schemas) aggregation.Merger {
	return &merger{strategy: strategy, decoder: wire.Decoder{Schemas: schemas}}
}

func (m *merger) Merge(frame []byte, sources []aggregation.Record, closed aggregation.Closing) ([]byte, error) {
	records, err := m.decoder.DecodeEach(sources)
	if err != nil {
		return frame, err
	}
	defer m.forget(records)
	size := 0
	for _, source := range sources {
		size += len(source)
	}
	last := records[len(records)-1]
	merged, err := m.strategy.Merge(connectors.Group{Records: records, ClosedBy: closed.By, Partial: closed.Partial})
	if err == nil {
		err = check(&merged, &last, expression.SizeLimit(size))
	}
	if err != nil {
		return frame, err
	}
	keySchema, errKey := m.decoder.Schemas.Register(merged.KeySchema)
	valueSchema, errValue := m.decoder.Schemas.Register(merged.ValueSchema)
	if err := errors.Join(errKey, errValue); err != nil {
		return frame, err
	}
	merged.SourceTopic, merged.Partition, merged.Offset = last.SourceTopic, last.Partition, last.Offset
	merged.Headers = m.withOwnHeaders(merged.Headers, closed, len(records))
	return wire.Append(frame, &merged, keySchema, valueSchema), nil
}

func check(merged, last *connectors.Record, limit int) error {
	size := len(merged.Key) + len(merged.Value)
	for _, header := range merged.Headers {
		size += len(header.Key) + len(header.Value) + 8
	}
	switch {
	case size > limit:
		return fmt.Errorf("the merged record has %d bytes, and its limit is %d", size, limit)
	case merged.Topic == "" || len(merged.Topic) > wire.MaxTopicLen:
		return fmt.Errorf("the merged record's topic has %d bytes; it must have 1 to %d", len(merged.Topic), wire.MaxTopicLen)
	case expression.IsTombstone(merged) && !expression.IsTombstone(last):
		return errNull
	}
	return nil
}

func (m *merger) withOwnHeaders(headers []connectors.Header, closed aggregation.Closing, count int) []connectors.Header {
	m.headers, m.text = slices.DeleteFunc(append(m.headers[:0], headers...), isOwnHeader), m.text[:0]
	add := func(name string, text []byte) {
		m.headers, m.text = append(m.headers, connectors.Header{Key: name, Value: text[len(m.text):]}), text
	}
	add(headerClosedBy, append(m.text, closed.By...))
	add(headerPartial, strconv.AppendBool(m.text, closed.Partial))
	add(headerCount, strconv.AppendInt(m.text, int64(count), 10))
	return m.headers
}

// forget lets go of the sources' bytes, which the engine's budget no longer counts once they are delivered.
func (m *merger) forget(records []connectors.Record) {
	for i := range records {
		clear(records[i].Headers)
	}
	clear(records)
	clear(m.headers)
	if len(records) > maxKeptRecords {
		m.decoder = wire.Decoder{Schemas: m.decoder.Schemas}
	}
}
