package debezium

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Type is a schema as Kafka Connect's JsonConverter writes it. Without a schema, only Field is set.
type Type struct {
	// Base is how a value is written: boolean, int8 to int64, float, double, string, bytes, array, map or struct.
	Base string `json:"type"`
	// Name says what the value means, as io.debezium.time.Date does.
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Optional   bool              `json:"optional"`
	Default    json.RawMessage   `json:"default"`
	Parameters map[string]string `json:"parameters"`
	Fields     []*Type           `json:"fields"`
	Items      *Type             `json:"items"`
}

// Parameter returns a parameter that is a number.
func (t *Type) Parameter(name string) (value int, found bool) {
	value, err := strconv.Atoi(t.Parameters[name])
	return value, err == nil
}

// SourceType returns the column's type in the source, in lower case, if the connector
// has column.propagate.source.type.
func (t *Type) SourceType() string {
	return strings.ToLower(t.Parameters["__debezium.source.column.type"])
}

// Layout is the columns of a row, in order. A [Reader] gives events of one schema the same pointer.
type Layout struct {
	Columns []*Type
	// Typed is false for events without a schema.
	Typed  bool
	byName map[string]int
}

func newLayout(columns []*Type, typed bool) (*Layout, error) {
	l := &Layout{Columns: columns, Typed: typed, byName: make(map[string]int, len(columns))}
	for i, column := range columns {
		if column == nil || typed && column.Base == "" || column.Base == "array" && column.Items == nil {
			return nil, errors.New("the schema has a field with no type")
		}
		l.byName[column.Field] = i
	}
	if len(l.byName) < len(columns) {
		return nil, errors.New("the schema has a field twice")
	}
	return l, nil
}

// Has reports whether there is a column of that name.
func (l *Layout) Has(name string) bool {
	_, found := l.byName[name]
	return found
}

// schema is that of a key or of a whole event.
type schema struct {
	// opening is what JsonConverter writes before each payload.
	opening []byte
	// own has a key's fields, and row those of an event's row. Either may be nil.
	own, row *Layout
}

func newSchema(t *Type) (s *schema, err error) {
	s = new(schema)
	if s.own, err = newLayout(t.Fields, true); err != nil {
		return nil, err
	}
	if i, found := s.own.byName["after"]; found && t.Fields[i].Base == "struct" {
		s.row, err = newLayout(t.Fields[i].Fields, true)
	}
	return s, err
}

// ErrConverted is the error for records whose values the worker has converted. That loses
// defaults and some values.
var ErrConverted = errors.New("the worker has converted the events' logical types; upgrade it or, for JSON, leave key.format and value.format unset")

var bases = map[connectors.Type]string{
	connectors.TypeBool: "boolean", connectors.TypeFloat32: "float", connectors.TypeFloat64: "double",
	connectors.TypeInt8: "int8", connectors.TypeInt16: "int16", connectors.TypeInt32: "int32", connectors.TypeInt64: "int64",
	connectors.TypeString: "string", connectors.TypeBytes: "bytes",
	connectors.TypeArray: "array", connectors.TypeMap: "map", connectors.TypeStruct: "struct",
}

// typeOf translates a schema that the worker has read.
func typeOf(s *connectors.Schema) (t *Type, err error) {
	if s == nil || s.Type == connectors.TypeAny && s.Name != "io.debezium.data.Json" {
		return &Type{Base: "struct", Optional: true}, nil
	} else if bases[s.Type] == "" {
		return nil, ErrConverted
	}
	t = &Type{Base: bases[s.Type], Name: s.Name, Optional: s.Optional, Parameters: s.Parameters, Default: s.Default}
	if s.Type == connectors.TypeArray {
		t.Items, err = typeOf(s.Items)
	}
	for _, field := range s.Fields {
		member, err := typeOf(field.Schema)
		if err != nil {
			return nil, err
		}
		if field.Name == "snapshot" && member.Name == "io.debezium.data.Enum" && member.Parameters == nil {
			// Every event's source has this field, so it shows that parameters and defaults are left out.
			return nil, ErrConverted
		}
		member.Field = field.Name
		t.Fields = append(t.Fields, member)
	}
	return t, err
}
