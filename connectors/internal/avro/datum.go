package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// The branches of an optional value's union, as Avro encodes their indexes.
const nullBranch, valueBranch = 0, 2

// datum turns a JSON value into Avro's binary encoding. The library would need each
// record as Go values first, and has rules of its own for numbers that do not fit.
type datum struct {
	columns.Reading
	plan  *plan
	bytes []byte

	scanner rawjson.Scanner
	arena   columns.Arena
	// members is a stack with the JSON of each field of the structs being read, in the schema's order.
	members [][]byte
}

func (d *datum) encode(r *connectors.Record) (refusal error) {
	value, err := d.scanner.Compact(r.Value, rawjson.MaxDepth)
	if err != nil {
		return fmt.Errorf("format avro cannot read the value: %w", err)
	}
	d.bytes, d.arena, d.members = d.bytes[:0], d.arena[:0], d.members[:0]
	if err := d.value(d.plan.value, value); err != nil {
		return err
	}
	for _, c := range d.plan.metadata {
		value := columns.Metadata(r, c.path, c.kind, c.scalar.Scale, &d.arena)
		if value.IsNull() {
			d.bytes = append(d.bytes, nullBranch)
			continue
		}
		if c.optional {
			d.bytes = append(d.bytes, valueBranch)
		}
		d.scalar(c, value)
	}
	return nil
}

// value takes nil for a field that is absent.
func (d *datum) value(c *column, raw []byte) error {
	switch null := rawjson.IsNull(raw); {
	case null && c.optional:
		d.bytes = append(d.bytes, nullBranch)
		return nil
	case null && (raw == nil || c.kind != connectors.TypeAny):
		return columns.Missing(c.path)
	case c.optional:
		d.bytes = append(d.bytes, valueBranch)
	}
	switch {
	case c.scalar.Convert != nil:
		value, err := c.scalar.Convert(raw, &d.arena)
		if err != nil {
			return d.Misfit(c.path, c.kind, err)
		}
		d.scalar(c, value)
		return nil
	case c.kind == connectors.TypeArray && !rawjson.IsArray(raw):
		return d.Misfit(c.path, c.kind, columns.ErrNotArray)
	case c.kind != connectors.TypeArray && !rawjson.IsObject(raw):
		return d.Misfit(c.path, c.kind, columns.ErrNotObject)
	case c.kind == connectors.TypeStruct:
		return d.fields(c, raw)
	}
	return d.entries(c, raw)
}

func (d *datum) fields(c *column, raw []byte) error {
	base := len(d.members)
	d.members = append(d.members, make([][]byte, len(c.fields))...)
	in := rawjson.NewCursor(raw)
	for next := 0; in.More(); {
		// Fields mostly come in the schema's order, which spares the look-up.
		name, value := in.Name((*[]byte)(&d.arena)), in.Value()
		index, known := next, next < len(c.names) && c.names[next] == string(name)
		if !known {
			index, known = c.byName[string(name)]
		}
		if known {
			d.members[base+index], next = value, index+1
		} else if err := d.Unknown(c.path, name); err != nil {
			return err
		}
	}
	for index, field := range c.fields {
		if err := d.value(field, d.members[base+index]); err != nil {
			return err
		}
	}
	d.members = d.members[:base]
	return nil
}

// entries writes an array or a map as one block.
func (d *datum) entries(c *column, raw []byte) error {
	start, count := len(d.bytes), int64(0)
	it := rawjson.Iterate(raw)
	for ; it.Next(); count++ {
		if c.kind == connectors.TypeMap {
			d.text(it.Name())
		}
		if err := d.value(c.items, it.Value()); err != nil {
			return err
		}
	}
	if count > 0 {
		var space [binary.MaxVarintLen64]byte
		d.bytes = slices.Insert(d.bytes, start, binary.AppendVarint(space[:0], count)...)
	}
	d.bytes = append(d.bytes, 0)
	return nil
}

func (d *datum) scalar(c *column, value parquet.Value) {
	switch kind := value.Kind(); {
	case c.scalar.Type == connectors.TypeDecimal:
		d.text(d.arena.Keep(columns.AppendUnscaled(d.arena, value)))
	case kind == parquet.Boolean:
		d.bytes = append(d.bytes, value.Byte())
	case kind == parquet.Int32:
		d.bytes = binary.AppendVarint(d.bytes, int64(value.Int32()))
	case kind == parquet.Int64:
		d.bytes = binary.AppendVarint(d.bytes, value.Int64())
	case kind == parquet.Float:
		d.bytes = binary.LittleEndian.AppendUint32(d.bytes, math.Float32bits(value.Float()))
	case kind == parquet.Double:
		d.bytes = binary.LittleEndian.AppendUint64(d.bytes, math.Float64bits(value.Double()))
	default:
		d.text(value.ByteArray())
	}
}

func (d *datum) text(data []byte) {
	d.bytes = append(binary.AppendVarint(d.bytes, int64(len(data))), data...)
}
