package decode

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
)

// schemaRef is how a record names its schema: by id or by GUID.
type schemaRef struct {
	id     int32
	guid   [16]byte
	byGUID bool
	// inHeader is set if a header holds the reference, rather than the first bytes.
	inHeader bool
}

func (r schemaRef) String() string {
	if r.byGUID {
		return "schema " + string(appendUUID(nil, r.guid[:]))
	}
	return fmt.Sprintf("schema %d", r.id)
}

// frame is a record in a registry serializer's wire format.
type frame struct {
	ref     schemaRef
	payload []byte
	// afterRef follows the reference: in a header, Protobuf's message indexes.
	afterRef []byte
}

func readFrame(data []byte, headers []connectors.Header, isKey bool) (frame, error) {
	name := "__value_schema_id"
	if isKey {
		name = "__key_schema_id"
	}
	for _, header := range slices.Backward(headers) {
		if header.Key != name {
			continue
		}
		if header.Value == nil {
			break // as in Confluent's deserializers, a null cancels the earlier ones
		}
		ref, rest, ok := readRef(header.Value)
		if !ok {
			return frame{}, fmt.Errorf("the header %s holds neither a schema id nor a GUID", name)
		}
		ref.inHeader = true
		return frame{ref: ref, payload: data, afterRef: rest}, nil
	}
	ref, rest, ok := readRef(data)
	if !ok {
		return frame{}, errors.New("not written by a schema registry's serializer: there is no schema id at its start or in its headers; check the format")
	}
	return frame{ref: ref, payload: rest, afterRef: rest}, nil
}

func readRef(data []byte) (ref schemaRef, rest []byte, ok bool) {
	switch {
	case len(data) >= 5 && data[0] == 0:
		// A registry answers a negative id as it does a wrong URL, so it is not asked.
		id := int32(binary.BigEndian.Uint32(data[1:]))
		return schemaRef{id: id}, data[5:], id >= 0
	case len(data) >= 17 && data[0] == 1:
		return schemaRef{guid: [16]byte(data[1:]), byGUID: true}, data[17:], true
	}
	return schemaRef{}, nil, false
}

func (d *Decoder) lookup(ctx context.Context, ref schemaRef) (*registered, error) {
	if schema, ok := d.registry.cached(ref); ok {
		return schema, nil
	}
	defer d.out.claim.StepAside()()
	return d.registry.lookup(ctx, ref)
}

func (d *Decoder) decodeRegistered(ctx context.Context, data []byte, headers []connectors.Header, isKey bool) ([]byte, *connectors.Schema, error) {
	f, err := readFrame(data, headers, isKey)
	if err != nil {
		return nil, nil, err
	}
	if d.lastSchema == nil || f.ref != d.lastRef {
		schema, err := d.lookup(ctx, f.ref)
		if err != nil {
			return nil, nil, err
		}
		d.lastRef, d.lastSchema = f.ref, schema
	}
	if format := d.lastSchema.format; format != d.format {
		return nil, nil, fmt.Errorf("%v is for the format %s, but the connector reads %s", f.ref, format, d.format)
	}
	if err := d.lastSchema.err; err != nil {
		return nil, nil, fmt.Errorf("%v cannot be used: %w", f.ref, err)
	}
	d.out.reset(len(data))
	json, schema, err := d.lastSchema.codec.decode(d, f)
	if err != nil {
		return nil, nil, fmt.Errorf("%s with %v: %w", d.format, f.ref, err)
	}
	return json, schema, nil
}
