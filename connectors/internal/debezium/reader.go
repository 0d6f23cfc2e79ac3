package debezium

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/arena"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxCached bounds each of a reader's caches.
const maxCached = 1024

// Reader reads events. The zero value is ready for use by one goroutine.
type Reader struct {
	scanner rawjson.Scanner
	// last has the schema of each topic's last key and value.
	last      cache[side, *schema]
	byText    cache[string, *schema]
	byPointer cache[*connectors.Schema, *schema]
	byNames   cache[string, *Layout]
	names     []byte
	values    arena.Of[[]byte]
}

// Reset reuses the memory of the events that have been read.
func (r *Reader) Reset() { r.values.Reset() }

type side struct {
	topic string
	isKey bool
}

type cache[K comparable, V any] map[K]V

func (c *cache[K, V]) put(key K, value V) {
	if *c == nil || len(*c) >= maxCached {
		*c = make(cache[K, V])
	}
	(*c)[key] = value
}

// Read returns a record's event. An error is the record's fault, unless it is [ErrConverted].
func (r *Reader) Read(record *connectors.Record) (e Event, err error) {
	var valueSchema *schema
	if e.Payload, valueSchema, err = r.open(side{record.SourceTopic, false}, record.Value, record.ValueJSON, record.ValueSchema); err != nil {
		return e, fmt.Errorf("the value: %w", err)
	}
	var row []byte
	if rawjson.IsNull(e.Payload) {
		e.Op = Tombstone
	} else if row, err = e.parse(); err != nil || e.Op == None || e.Op == Truncate {
		return e, err
	}
	key, keyLayout, err := r.readKey(record, &e)
	switch {
	case err != nil:
		return e, fmt.Errorf("the key: %w", err)
	case !rawjson.IsObject(row) && key == nil && e.Op == Tombstone:
		return Event{}, nil
	case !rawjson.IsObject(row) && key == nil:
		return e, errors.New("the delete has neither a key nor the old row; give the source's table a primary key")
	case !rawjson.IsObject(row):
		row, e.Layout = key, keyLayout
	case valueSchema != nil && valueSchema.row != nil:
		e.Layout = valueSchema.row
	default:
		e.Layout = r.layoutOf(row)
	}
	e.KeyChange = slices.ContainsFunc(record.Headers, func(h connectors.Header) bool {
		return e.Op == Delete && h.Key == "__debezium.newkey" || e.Op == Create && h.Key == "__debezium.oldkey"
	})
	e.Values, err = e.Layout.read(row, r.values.Take(len(e.Layout.Columns)))
	return e, err
}

// readKey sets the event's Key. It returns a nil key for one that names no columns.
func (r *Reader) readKey(record *connectors.Record, e *Event) (key []byte, layout *Layout, err error) {
	key, keySchema, err := r.open(side{record.SourceTopic, true}, record.Key, record.KeyJSON, record.KeySchema)
	if err != nil || !rawjson.IsObject(key) || len(key) == len("{}") {
		return nil, nil, err
	}
	if keySchema != nil {
		e.Key = keySchema.own
	} else {
		e.Key = r.layoutOf(key)
	}
	return key, e.Key, nil
}

// layoutOf names the members of an object that has no schema.
func (r *Reader) layoutOf(object []byte) *Layout {
	r.names = r.names[:0]
	for members := rawjson.Iterate(object); members.Next(); {
		r.names = append(r.names, members.QuotedName()...)
	}
	layout := r.byNames[string(r.names)]
	if layout == nil {
		layout = &Layout{byName: make(map[string]int)}
		for members := rawjson.Iterate(object); members.Next(); {
			name := string(members.Name())
			layout.byName[name], layout.Columns = len(layout.Columns), append(layout.Columns, &Type{Field: name, Optional: true})
		}
		r.byNames.put(string(r.names), layout)
	}
	return layout
}

// open returns the payload of a key or a value, and its schema if it has one.
func (r *Reader) open(of side, data []byte, decoded bool, given *connectors.Schema) (payload []byte, s *schema, err error) {
	switch last := r.last[of]; {
	case data == nil:
		return nil, nil, nil
	case given != nil && given.Type == connectors.TypeStruct:
		s, err = r.translate(given)
		return data, s, err
	case last != nil && bytes.HasPrefix(data, last.opening) && data[len(data)-1] == '}':
		// The schema is most of a record, and this spares scanning it.
		if payload, err = r.compact(data[len(last.opening) : len(data)-1]); err == nil {
			return payload, last, nil
		}
	}
	if !decoded {
		if data, err = r.compact(data); err != nil {
			return nil, nil, fmt.Errorf("it is not JSON; for Avro, set its format to avro: %w", err)
		}
	}
	text, payload := rawjson.Member(data, "schema"), rawjson.Member(data, "payload")
	switch {
	case payload == nil || string(text) != "null" && !rawjson.IsObject(text):
		return data, nil, nil
	case rawjson.IsNull(text):
		return payload, nil, nil
	}
	if s, err = r.parseSchema(text); err != nil {
		return nil, nil, fmt.Errorf("its schema cannot be used: %w", err)
	}
	r.last.put(of, s)
	return payload, s, nil
}

func (r *Reader) compact(data []byte) ([]byte, error) {
	compacted, err := r.scanner.Compact(data, rawjson.MaxDepth)
	if len(compacted) < len(data) {
		compacted = bytes.Clone(compacted) // the scanner reuses its copy
	}
	return compacted, err
}

func (r *Reader) parseSchema(text []byte) (*schema, error) {
	if known := r.byText[string(text)]; known != nil {
		return known, nil
	}
	var t Type
	if err := json.Unmarshal(text, &t); err != nil {
		return nil, err
	}
	s, err := newSchema(&t)
	if err == nil {
		s.opening = fmt.Appendf(nil, `{"schema":%s,"payload":`, text)
		r.byText.put(string(text), s)
	}
	return s, err
}

func (r *Reader) translate(given *connectors.Schema) (*schema, error) {
	if known := r.byPointer[given]; known != nil {
		return known, nil
	}
	t, err := typeOf(given)
	if err != nil {
		return nil, err
	}
	s, err := newSchema(t)
	if err == nil {
		r.byPointer.put(given, s)
	}
	return s, err
}
