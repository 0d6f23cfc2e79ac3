package decode

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Text is a value as a person types it, to stand in for an encoded one.
type Text struct {
	Value []byte
	// SchemaID, unless it is 0, is used in place of the schema that the encoded value names.
	SchemaID int32
}

// IsBinary reports whether the format's values cannot be typed as they are in Kafka.
func (d *Decoder) IsBinary() bool {
	return d.format == "avro" || d.format == "protobuf" || d.format == "json_schema" || integerFormats[d.format] != nil
}

// DecodeText is [Decoder.Decode] for a binary format's value, given as the JSON that Decode would
// return. The encoded value that it replaces, and that value's headers, only name the schema.
func (d *Decoder) DecodeText(ctx context.Context, text Text, replaced []byte, headers []connectors.Header) ([]byte, *connectors.Schema, error) {
	if integer := integerFormats[d.format]; integer != nil {
		n, err := strconv.ParseInt(strings.TrimSpace(string(text.Value)), 10, 8*integer.size)
		if err != nil {
			return nil, nil, fmt.Errorf("not a whole number that an %s can hold", d.format)
		}
		return integer.decode(&d.out, binary.BigEndian.AppendUint64(nil, uint64(n))[8-integer.size:])
	}

	f, err := readFrame(replaced, headers, false)
	if text.SchemaID != 0 {
		f = frame{ref: schemaRef{id: text.SchemaID}}
	} else if err != nil {
		return nil, nil, errors.New("the letter names no schema; give one with --schema-id")
	}
	found, err := d.lookup(ctx, f.ref)
	switch {
	case err != nil:
		return nil, nil, err
	case found.format != d.format:
		return nil, nil, fmt.Errorf("%v is for the format %s, but the connector reads %s; give another with --schema-id", f.ref, found.format, d.format)
	case found.err != nil:
		return nil, nil, fmt.Errorf("%v cannot be used: %w", f.ref, found.err)
	}
	json, schema, err := d.conformText(found.codec, f, text.Value)
	if err != nil {
		return nil, nil, fmt.Errorf("%s with %v: %w", d.format, f.ref, err)
	}
	return json, schema, nil
}

func (d *Decoder) conformText(c codec, f frame, text []byte) ([]byte, *connectors.Schema, error) {
	if c, isJSON := c.(jsonSchemaCodec); isJSON {
		return c.decode(d, frame{payload: text})
	}
	candidates, err := d.schemasOf(c, f)
	if err != nil {
		return nil, nil, err
	}
	if text, err = compact(&d.scanner, text); err != nil {
		return nil, nil, err
	}
	var misfit error
	for _, schema := range candidates {
		json, err := conform(nil, text, schema)
		if err == nil {
			return json, schema, nil
		} else if misfit == nil {
			misfit = err
		}
	}
	return nil, nil, misfit
}

// schemasOf returns the type of an encoded value or, if that cannot be read, the types that it may have.
func (d *Decoder) schemasOf(c codec, f frame) ([]*connectors.Schema, error) {
	if len(f.payload) > 0 {
		d.out.reset(len(f.payload))
		if _, schema, err := c.decode(d, f); err == nil {
			return []*connectors.Schema{schema}, nil
		}
	}
	switch c := c.(type) {
	case *avroCodec:
		variant, err := c.variantFor(d)
		if err != nil {
			return nil, err
		}
		return variant.schemas, nil
	case *protoCodec:
		if len(f.afterRef) == 0 {
			f.afterRef = []byte{0} // the first message
		}
		m, _, err := c.pick(f.afterRef, c.implied)
		if err != nil {
			return nil, fmt.Errorf("%w; with --schema-id, its first message is used", err)
		}
		return []*connectors.Schema{m.schema()}, nil
	}
	return nil, errors.New("its values cannot be given as text")
}
