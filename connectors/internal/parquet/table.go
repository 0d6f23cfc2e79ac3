package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// tableRowGroupSize is less than other files', since a table's sink holds a part of an upload beside each row group.
const tableRowGroupSize = 8 << 20

// Field is a column of a table whose format, like Iceberg, knows columns by their ids.
type Field struct {
	Name string
	ID   int
	// Type any is a string column that holds JSON text.
	Type     connectors.Type
	Optional bool
	// Precision and Scale are as in [connectors.Schema].
	Precision, Scale int
	// Length is the size of bytes that have a fixed one.
	Length int
	// Lenient lets a string column take any other value too, as its JSON text.
	Lenient bool
	// Metadata fills a top-level column from the record instead of its value. The name says with what:
	// _topic (string), _partition (int32 or int64), _offset (int64), _timestamp (microseconds) or _key (bytes).
	Metadata bool
	// Fields are a struct's.
	Fields []Field
	// Key types a map's keys, and Items its values or an array's elements.
	Key, Items *Field
}

// FieldError is what a refusal is, unless the value is not JSON.
type FieldError = columns.FieldError

// TableOptions say how a table's files are written.
type TableOptions struct {
	// Compression is none, snappy, gzip or zstd. The default is snappy.
	Compression string
	// IgnoreUnknown leaves out a field that has no column, instead of refusing its record.
	IgnoreUnknown bool
	// UnknownRemedy ends the message of such a refusal.
	UnknownRemedy string
	// Truncate drops the digits of a time that its column cannot hold.
	Truncate bool
	// DigitsRemedy ends the message of a refusal for such digits.
	DigitsRemedy string
}

// Table writes JSON objects to data files with given columns. It is safe for concurrent use.
type Table struct {
	settings settings
	plan     *plan
	bounds   []bounds
}

// NewTable returns an error if Parquet cannot hold the fields.
func NewTable(fields []Field, options TableOptions) (*Table, error) {
	t := &Table{plan: &plan{fields: map[*connectors.Schema]*Field{}, rules: columns.Rules{Truncate: options.Truncate}}}
	t.settings = settings{codec: codecs[cmp.Or(options.Compression, "snappy")], rowGroupSize: tableRowGroupSize, reading: columns.Reading{
		IgnoreUnknown: options.IgnoreUnknown,
		UnknownRemedy: cmp.Or(options.UnknownRemedy, "add one to the table"),
		MisfitRemedy:  "correct it, or convert it with a transform",
		DigitsRemedy:  options.DigitsRemedy,
	}}
	if t.settings.codec == nil {
		return nil, fmt.Errorf("the compression %q is not known; use none, snappy, gzip or zstd", options.Compression)
	}
	var own, metadata []Field
	for _, field := range fields {
		if field.Metadata {
			metadata = append(metadata, field)
		} else {
			own = append(own, field)
		}
	}
	schema, err := t.schemaOf(&Field{Type: connectors.TypeStruct, Fields: append(own, metadata...)}, 0, false)
	if err != nil {
		return nil, err
	}
	t.plan.value = &column{kind: connectors.TypeStruct}
	root := t.plan.buildStruct(t.plan.value, schema.Fields[:len(own)], level{})
	if t.plan.addMetadata(root, schema.Fields[len(own):]); t.plan.err != nil {
		return nil, t.plan.err
	}
	t.plan.schema = parquet.NewSchema("table", root)
	return t, nil
}

// schemaOf also notes each field for the plan, and the leaves in the file's order.
func (t *Table) schemaOf(f *Field, depth int, repeated bool) (schema *connectors.Schema, err error) {
	schema = &connectors.Schema{Type: f.Type, Optional: f.Optional, Scale: f.Scale}
	t.plan.fields[schema] = f
	switch {
	case depth >= columns.MaxDepth:
		return nil, fmt.Errorf("the column %q is nested more than %d deep", f.Name, columns.MaxDepth)
	case len(t.bounds) >= columns.MaxLeaves:
		return nil, fmt.Errorf("the table has more than %d columns", columns.MaxLeaves)
	case f.Metadata && (depth != 1 || !f.holdsMetadata()):
		return nil, fmt.Errorf("the column %q of type %s cannot hold a record's metadata", f.Name, f.Type)
	case f.Type == connectors.TypeStruct && len(f.Fields) == 0:
		return nil, fmt.Errorf("the struct %q has no fields, which Parquet does not allow", f.Name)
	case f.Type == connectors.TypeStruct:
		for i := range f.Fields {
			child, err := t.schemaOf(&f.Fields[i], depth+1, repeated)
			if err != nil {
				return nil, err
			}
			schema.Fields = append(schema.Fields, connectors.Field{Name: f.Fields[i].Name, Schema: child})
		}
	case f.Type == connectors.TypeMap && f.Key.Items == nil && f.Key.Fields == nil:
		t.bounds = append(t.bounds, bounds{field: f.Key, repeated: true})
		fallthrough
	case f.Type == connectors.TypeArray:
		schema.Items, err = t.schemaOf(f.Items, depth+1, true)
	case f.Type == connectors.TypeMap:
		return nil, fmt.Errorf("the map %q has nested keys, which JSON cannot give", f.Name)
	default:
		t.bounds = append(t.bounds, bounds{field: f, repeated: repeated})
	}
	return schema, err
}

func (f *Field) holdsMetadata() bool {
	return f.Name == "_partition" && f.Type == connectors.TypeInt64 || f.Length == 0 && f.Scale <= 6 &&
		slices.ContainsFunc(columns.MetadataFields, func(m connectors.Field) bool { return m.Name == f.Name && m.Schema.Type == f.Type })
}

// NewWriter starts a data file.
func (t *Table) NewWriter(out io.Writer) *Writer {
	w := newWriter(out, t.plan, t.settings)
	w.bounds = slices.Clone(t.bounds)
	return w
}

// Checker judges records without writing them. It is for one goroutine.
type Checker struct {
	shredder shredder
}

// NewChecker returns a checker for the table's columns.
func (t *Table) NewChecker() *Checker {
	return &Checker{shredder: newShredder(t.plan, t.settings.reading)}
}

// Check returns the refusal that [Writer.Write] would.
func (c *Checker) Check(r *connectors.Record) (refusal error) {
	c.shredder.reset()
	return c.shredder.addRow(r)
}

func (f *Field) leaf(rules columns.Rules) (parquet.Node, columns.Converter) {
	scalar := columns.ScalarOf(&connectors.Schema{Type: f.Type, Precision: f.Precision, Scale: f.Scale}, rules)
	node, convert := nodeOf(scalar), scalar.Convert
	switch kind := scalar.Type; {
	case kind == connectors.TypeAny:
		node = shortIndexed(parquet.String())
	case kind == connectors.TypeString && f.Lenient:
		return node, func(raw []byte, arena *columns.Arena) (parquet.Value, error) {
			if rawjson.IsString(raw) {
				return convert(raw, arena)
			}
			return parquet.ByteArrayValue(raw), nil
		}
	case kind == connectors.TypeBytes && f.Length > 0:
		return parquet.Leaf(parquet.FixedLenByteArrayType(f.Length)), func(raw []byte, arena *columns.Arena) (parquet.Value, error) {
			value, err := convert(raw, arena)
			if size := len(value.ByteArray()); err == nil && size != f.Length {
				err = fmt.Errorf("it has %d bytes instead of %d", size, f.Length)
			}
			return parquet.FixedLenByteArrayValue(value.ByteArray()), err
		}
	}
	return node, convert
}

// keyLeaf returns a converter that takes a name's text, or nil if the text itself is the key.
func (f *Field) keyLeaf(rules columns.Rules) (parquet.Node, columns.Converter) {
	node, convert := f.leaf(rules)
	node = parquet.FieldID(node, f.ID)
	if f.Type == connectors.TypeString || f.Type == connectors.TypeAny {
		return node, nil
	}
	return node, func(name []byte, arena *columns.Arena) (parquet.Value, error) {
		if f.Type == connectors.TypeBool && (string(name) == "true" || string(name) == "false") {
			return convert(name, arena)
		}
		return convert(arena.Keep(rawjson.AppendString(*arena, name)), arena)
	}
}

var errNested = errors.New("it is not of a primitive type")

// NewConverter returns a function that reads one valid JSON value as a writer would for the field.
// It gives nil, a bool, an int32, an int64, a float32, a float64, a string, a []byte, or
// a decimal's unscaled *big.Int. A date is in days, and a time in its column's unit.
func NewConverter(f Field, truncate bool) func(raw []byte) (any, error) {
	if f.Items != nil || f.Fields != nil {
		return func([]byte) (any, error) { return nil, errNested }
	}
	_, convert := f.leaf(columns.Rules{Truncate: truncate})
	return func(raw []byte) (any, error) {
		if rawjson.IsNull(raw) {
			return nil, nil
		}
		value, err := convert(raw, new(columns.Arena))
		if err != nil {
			return nil, err
		}
		return f.goValue(value), nil
	}
}

func (f *Field) goValue(value parquet.Value) any {
	switch kind := value.Kind(); {
	case f.Type == connectors.TypeDecimal:
		data := columns.AppendUnscaled(nil, value)
		n := new(big.Int).SetBytes(data)
		if data[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return n
	case f.Type == connectors.TypeString || f.Type == connectors.TypeAny:
		return string(value.ByteArray())
	case kind == parquet.Boolean:
		return value.Boolean()
	case kind == parquet.Int32:
		return value.Int32()
	case kind == parquet.Int64:
		return value.Int64()
	case kind == parquet.Float:
		return value.Float()
	case kind == parquet.Double:
		return value.Double()
	}
	return append([]byte{}, value.ByteArray()...)
}
