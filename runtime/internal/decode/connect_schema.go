package decode

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// connectSchema is a schema as Kafka's JsonConverter writes it.
type connectSchema struct {
	Type       string           `json:"type"`
	Name       string           `json:"name"`
	Field      *string          `json:"field"`
	Optional   bool             `json:"optional"`
	Default    json.RawMessage  `json:"default"`
	Parameters map[string]any   `json:"parameters"`
	Fields     []*connectSchema `json:"fields"`
	Items      *connectSchema   `json:"items"`
	Keys       *connectSchema   `json:"keys"`
	Values     *connectSchema   `json:"values"`
}

type connectKind uint8

const (
	connectBoolean connectKind = iota
	connectInteger
	connectFloat
	connectString
	connectBytes
	connectDecimal
	connectVariableDecimal
	connectArray
	connectMap      // an object
	connectPairMap  // [key, value] pairs whose keys can be an object's
	connectPairList // pairs whose keys cannot
	connectStruct
)

// connectType is a schema compiled for converting payloads.
type connectType struct {
	kind     connectKind
	bits     int
	form     textForm
	temporal *temporal
	decimal  decimalType
	keys     *connectType
	items    *connectType
	fields   []connectField
	byName   map[string]int
	schema   connectors.Schema
}

type connectField struct {
	name     string
	prefix   string // "name":
	typ      *connectType
	fallback []byte // the default, in a payload's form
}

var connectPrimitives = map[string]struct {
	kind connectKind
	bits int
	typ  connectors.Type
}{
	"boolean": {connectBoolean, 0, connectors.TypeBool},
	"int8":    {connectInteger, 8, connectors.TypeInt8},
	"int16":   {connectInteger, 16, connectors.TypeInt16},
	"int32":   {connectInteger, 32, connectors.TypeInt32},
	"int64":   {connectInteger, 64, connectors.TypeInt64},
	"float":   {connectFloat, 32, connectors.TypeFloat32},
	"double":  {connectFloat, 64, connectors.TypeFloat64},
	"string":  {connectString, 0, connectors.TypeString},
	"bytes":   {connectBytes, 0, connectors.TypeBytes},
}

func parseConnectSchema(text []byte, verbatim bool) (*connectType, error) {
	var schema connectSchema
	if err := json.Unmarshal(text, &schema); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("an unexpected %s at %q", wrong.Value, clip(wrong.Field))
		}
		return nil, err
	}
	t, err := schema.compile()
	if err == nil && verbatim {
		t.schema = *schema.verbatim()
	}
	return t, err
}

func (s *connectSchema) compile() (*connectType, error) {
	if s == nil {
		return nil, errors.New("the schema of a field, or of items, keys or values, is missing")
	}
	t := new(connectType)
	var err error
	switch s.Type {
	case "array":
		if t.items, err = s.Items.compile(); err == nil {
			t.kind, t.schema = connectArray, connectors.Schema{Type: connectors.TypeArray, Items: &t.items.schema}
		}
	case "map":
		err = s.compileMap(t)
	case "struct":
		err = s.compileStruct(t)
	default:
		err = s.compilePrimitive(t)
	}
	t.schema.Name, t.schema.Optional = s.Name, t.schema.Optional || s.Optional
	return t, err
}

func (s *connectSchema) compilePrimitive(t *connectType) error {
	primitive, ok := connectPrimitives[s.Type]
	if !ok {
		return fmt.Errorf("unknown type %q", clip(s.Type))
	}
	t.kind, t.bits, t.schema.Type = primitive.kind, primitive.bits, primitive.typ
	switch counted, isTemporal := connectTemporal(s.Name); {
	case t.kind == connectInteger && isTemporal:
		t.temporal, t.schema = &counted, counted.schema()
	case t.kind == connectString:
		t.form = connectTextForms[s.Name]
		t.schema = t.form.schema()
	case t.kind == connectBytes && s.Name == connectDecimalName:
		if t.decimal, ok = connectDecimalType(s.Parameters); !ok {
			return errors.New("a Decimal has no integer scale among its parameters")
		}
		t.kind, t.schema = connectDecimal, t.decimal.schema()
	}
	return nil
}

func (s *connectSchema) compileMap(t *connectType) (err error) {
	if t.keys, err = s.Keys.compile(); err != nil {
		return err
	}
	if t.items, err = s.Values.compile(); err != nil {
		return err
	}
	t.schema = connectors.Schema{Type: connectors.TypeMap, Items: &t.items.schema}
	switch {
	case t.keys.kind == connectString:
		t.kind = connectMap
	case t.keys.kind < connectArray && !t.keys.schema.Optional:
		t.kind = connectPairMap
	default:
		pair := []connectors.Field{field("key", t.keys.schema), field("value", t.items.schema)}
		t.kind = connectPairList
		t.schema = connectors.Schema{Type: connectors.TypeArray, Items: &connectors.Schema{Type: connectors.TypeStruct, Fields: pair}}
	}
	return nil
}

func (s *connectSchema) compileStruct(t *connectType) error {
	if s.Name == variableDecimalName {
		t.kind, t.schema = connectVariableDecimal, variableDecimal
		return nil
	}
	t.kind, t.schema.Type, t.byName = connectStruct, connectors.TypeStruct, make(map[string]int)
	for i, f := range s.Fields {
		if f == nil || f.Field == nil {
			return errors.New(`a struct's field has no name in "field"`)
		}
		name := *f.Field
		if _, taken := t.byName[name]; taken {
			return fmt.Errorf("a struct has the field %q twice", clip(name))
		}
		typ, err := f.compile()
		if err != nil {
			return inField(name, err)
		}
		t.byName[name] = i
		t.fields = append(t.fields, connectField{name, rawjson.Key(name), typ, f.Default})
		t.schema.Fields = append(t.schema.Fields, field(name, typ.schema))
	}
	return nil
}
