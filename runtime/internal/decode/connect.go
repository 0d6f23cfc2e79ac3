package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const (
	maxCachedEnvelopes    = 1024
	maxCachedEnvelopeText = 8 << 20
)

var errNoEnvelope = errors.New(`not an object with exactly the keys "schema" and "payload"; if it was written with schemas.enable=false, use the format json`)

// connectDecoder reads JsonConverter's envelope.
type connectDecoder struct {
	schemas cache[string, *envelope]
	last    *envelope
	payload connectWriter
	// verbatim leaves payloads as they are.
	verbatim bool
}

// envelope is a compiled schema, with the bytes that JsonConverter writes before its payloads.
type envelope struct {
	opening []byte
	typ     *connectType
}

func (c *connectDecoder) decode(o *output, s *rawjson.Scanner, data []byte) ([]byte, *connectors.Schema, error) {
	payload, ok := c.afterLastSchema(s, data)
	if !ok {
		json, err := compact(s, data)
		if err != nil {
			return nil, nil, err
		}
		var schema []byte
		if schema, payload, err = c.split(json); err != nil || rawjson.IsNull(payload) {
			return nil, nil, err
		}
		if rawjson.IsNull(schema) {
			return payload, nil, nil
		}
		if err := c.use(schema); err != nil {
			return nil, nil, fmt.Errorf("the envelope's schema cannot be used: %w", err)
		}
	}
	if rawjson.IsNull(payload) {
		return nil, nil, nil
	}
	if c.verbatim {
		return payload, &c.last.typ.schema, nil
	}
	o.reset(len(data))
	if err := c.payload.convert(o, payload, c.last.typ); err != nil {
		return nil, nil, fmt.Errorf("the payload does not fit its schema: %w", err)
	}
	return o.buf, &c.last.typ.schema, nil
}

// afterLastSchema returns the payload of a record that starts as the last one
// did. The schema is most of a record, and this spares scanning it.
func (c *connectDecoder) afterLastSchema(s *rawjson.Scanner, data []byte) ([]byte, bool) {
	if c.last == nil || !bytes.HasPrefix(data, c.last.opening) || data[len(data)-1] != '}' {
		return nil, false
	}
	payload, err := compact(s, data[len(c.last.opening):len(data)-1])
	return payload, err == nil
}

func (c *connectDecoder) split(json []byte) (schema, payload []byte, err error) {
	if rawjson.IsNull(json) {
		return nil, json, nil
	}
	members := rawjson.Iterate(json)
	for rawjson.IsObject(json) && members.Next() {
		switch string(members.Name()) {
		case "schema":
			schema = members.Value()
		case "payload":
			payload = members.Value()
		default:
			return nil, nil, errNoEnvelope
		}
	}
	if schema == nil || payload == nil {
		return nil, nil, errNoEnvelope
	}
	return schema, payload, nil
}

func (c *connectDecoder) use(schema []byte) error {
	if known, ok := c.schemas.entries[string(schema)]; ok { // calling get would allocate the key
		c.last = known.value
		return nil
	}
	typ, err := parseConnectSchema(schema, c.verbatim)
	if err != nil {
		return err
	}
	c.last = &envelope{opening: fmt.Appendf(nil, `{"schema":%s,"payload":`, schema), typ: typ}
	c.schemas.maxEntries, c.schemas.maxWeight = maxCachedEnvelopes, maxCachedEnvelopeText
	c.schemas.put(string(schema), c.last, len(schema))
	return nil
}
