package wire

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

var errTruncated = errors.New("its fields run past its end")

// Decoder unpacks frames into records that view the frame's bytes. It reuses
// its memory, so the records last until the next call.
type Decoder struct {
	// Schemas resolves schema ids. With none, records get no schemas.
	Schemas *Schemas

	records []connectors.Record
	headers []connectors.Header
	names   Names
	topic   string
	millis  int64
	time    time.Time // millis as a time; consecutive records often share it
	key     cachedSchema
	value   cachedSchema
}

type cachedSchema struct {
	id     SchemaID
	schema *connectors.Schema
}

// Reserve makes room for the records that a frame is said to hold.
func (d *Decoder) Reserve(frame []byte, count int) {
	d.records = slices.Grow(d.records[:0], min(count, len(frame)/fixedSize))
}

// Forget drops the views of earlier frames, which would keep them in memory.
func (d *Decoder) Forget() {
	clear(d.records[:cap(d.records)])
	d.headers = nil
}

// Decode checks a frame and returns its records.
func (d *Decoder) Decode(frame []byte) ([]connectors.Record, error) {
	d.records, d.headers = d.records[:0], d.headers[:0]
	for len(frame) > 0 {
		if len(frame) < fixedSize || le.Uint32(frame) < fixedSize || int64(le.Uint32(frame)) > int64(len(frame)) {
			return nil, fmt.Errorf("record %d of the frame has an impossible size", len(d.records))
		}
		var packed Record
		packed, frame = Next(frame)
		d.records = slices.Grow(d.records, 1)[:len(d.records)+1] // unpack sets every field
		if err := d.unpack(packed, &d.records[len(d.records)-1]); err != nil {
			return nil, fmt.Errorf("record %d of the frame: %w", len(d.records)-1, err)
		}
	}
	return d.records, nil
}

// DecodeEach returns records that are not in one frame.
func (d *Decoder) DecodeEach(packed []Record) ([]connectors.Record, error) {
	d.records, d.headers = slices.Grow(d.records[:0], len(packed))[:len(packed)], d.headers[:0]
	for i := range packed {
		if err := d.unpack(packed[i], &d.records[i]); err != nil {
			return nil, fmt.Errorf("record %d: %w", i, err)
		}
	}
	return d.records, nil
}

func (d *Decoder) unpack(r Record, into *connectors.Record) error {
	keyLen, valueLen, keyAt := r.length(atKeyLen), r.length(atValueLen), r.keyAt()
	valueAt := keyAt + max(keyLen, 0)
	end := valueAt + max(valueLen, 0)
	if keyLen < -1 || valueLen < -1 || end > len(r) {
		return errTruncated
	}
	if topic := r.Topic(); string(topic) != d.topic {
		d.topic = d.names.Intern(topic)
	}
	into.Topic, into.SourceTopic = d.topic, d.topic
	if r[atSourceTopicLen] != 0 {
		into.SourceTopic = d.names.Intern(r.SourceTopic())
	}
	if r.Millis() != d.millis || d.time.IsZero() {
		d.millis, d.time = r.Millis(), Time(r.Millis())
	}
	into.Partition, into.Offset, into.Timestamp = r.Partition(), r.Offset(), d.time
	into.Headers, into.KeySchema, into.ValueSchema = nil, nil, nil
	into.Key, into.Value = nullable(r[keyAt:], keyLen), nullable(r[valueAt:], valueLen)
	into.KeyJSON, into.ValueJSON = r[atFlags]&flagKeyJSON != 0, r[atFlags]&flagValueJSON != 0

	if count := le.Uint32(r[atHeaderCount:]); count > 0 {
		var err error
		if into.Headers, err = d.unpackHeaders(r[end:], count); err != nil {
			return err
		}
	}
	if key, value := r.SchemaIDs(); key|value != 0 && d.Schemas != nil {
		if !d.resolve(&d.key, key) || !d.resolve(&d.value, value) {
			return errors.New("it names a schema that was never sent")
		}
		into.KeySchema, into.ValueSchema = d.key.schema, d.value.schema
	}
	return nil
}

func (d *Decoder) unpackHeaders(rest Record, count uint32) ([]connectors.Header, error) {
	first := len(d.headers)
	for range count {
		if len(rest) < 8 {
			return nil, errTruncated
		}
		keyLen, valueLen := rest.length(0), rest.length(4)
		end := 8 + keyLen + max(valueLen, 0)
		if keyLen < 0 || valueLen < -1 || end > len(rest) {
			return nil, errTruncated
		}
		d.headers = append(d.headers, connectors.Header{
			Key:   d.names.Intern(rest[8 : 8+keyLen]),
			Value: nullable(rest[8+keyLen:], valueLen),
		})
		rest = rest[end:]
	}
	return d.headers[first:len(d.headers):len(d.headers)], nil
}

func (d *Decoder) resolve(cache *cachedSchema, id SchemaID) bool {
	if cache.id != id {
		schema := d.Schemas.Lookup(id)
		if schema == nil && id != 0 {
			return false
		}
		*cache = cachedSchema{id, schema}
	}
	return true
}

// Names turns recurring byte strings into strings without allocating. Unlike
// views, the strings stay valid when the bytes are reused.
type Names struct{ known map[string]string }

const maxNames = 4096

// Intern returns name as a string.
func (n *Names) Intern(name []byte) string {
	if known, ok := n.known[string(name)]; ok {
		return known
	}
	text := string(name)
	if len(text) <= MaxTopicLen {
		if n.known == nil || len(n.known) >= maxNames {
			n.known = make(map[string]string)
		}
		n.known[text] = text
	}
	return text
}
