package decode

import (
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroInt
	avroLong
	avroFloat
	avroDouble
	avroString
	avroBytes // and fixed, as are the next three
	avroDecimal
	avroUUID
	avroDuration
	avroBigDecimal
	avroVariableDecimal
	avroEnum
	avroArray
	avroMap
	avroUnion
	avroRecord
	avroPair // a map's entry, written as [key, value]
)

// avroType is a schema compiled for writing JSON. A recursive one has cycles.
type avroType struct {
	kind     avroKind
	fixed    bool
	size     int
	pairs    bool // an array that stands for a map
	form     textForm
	temporal *temporal
	decimal  decimalType
	symbols  []string // as JSON
	items    *avroType
	branches []*avroType
	fields   []avroField
	// schema lacks the items and fields, which avroTyper adds.
	schema connectors.Schema
}

type avroField struct {
	name   string
	prefix string // {"name": for the first, and ,"name": for the others
	typ    *avroType
}

var avroPrimitives = map[string]struct {
	kind avroKind
	typ  connectors.Type
}{
	"null":    {avroNull, connectors.TypeAny},
	"boolean": {avroBoolean, connectors.TypeBool},
	"int":     {avroInt, connectors.TypeInt32},
	"long":    {avroLong, connectors.TypeInt64},
	"float":   {avroFloat, connectors.TypeFloat32},
	"double":  {avroDouble, connectors.TypeFloat64},
	"string":  {avroString, connectors.TypeString},
	"bytes":   {avroBytes, connectors.TypeBytes},
}

var avroTemporals = map[string]temporal{
	"date":                   {typ: connectors.TypeDate},
	"time-millis":            {typ: connectors.TypeTime, scale: 3},
	"time-micros":            {typ: connectors.TypeTime, scale: 6},
	"timestamp-millis":       {typ: connectors.TypeTimestamp, scale: 3},
	"timestamp-micros":       {typ: connectors.TypeTimestamp, scale: 6},
	"timestamp-nanos":        {typ: connectors.TypeTimestamp, scale: 9},
	"local-timestamp-millis": {typ: connectors.TypeLocalTimestamp, scale: 3},
	"local-timestamp-micros": {typ: connectors.TypeLocalTimestamp, scale: 6},
	"local-timestamp-nanos":  {typ: connectors.TypeLocalTimestamp, scale: 9},
}

func compileAvro(src *source) (codec, error) {
	codec, err := new(avroCompiler).codec(src)
	if err != nil {
		return nil, err
	}
	codec.verbatim = sync.OnceValues(func() (*avroCodec, error) { return (&avroCompiler{verbatim: true}).codec(src) })
	return codec, nil
}

func (c *avroCompiler) codec(src *source) (*avroCodec, error) {
	c.named = make(map[string]*avroType)
	seen := make(map[string]bool)
	for _, ref := range src.imports {
		if seen[ref.text] {
			continue
		}
		seen[ref.text] = true
		if _, err := c.parse(ref.text); err != nil {
			return nil, fmt.Errorf("its reference %q: %w", clip(ref.name), err)
		}
	}
	root, err := c.parse(src.Schema.Schema)
	if err != nil {
		return nil, err
	}
	// A union at the top is how one topic carries several kinds of event.
	codec := &avroCodec{roots: []*avroType{root}, union: root.kind == avroUnion}
	if codec.union {
		codec.roots = root.branches
	}
	var t avroTyper
	for _, root := range codec.roots {
		codec.schemas = append(codec.schemas, new(t.schema(root)))
	}
	return codec, nil
}

type avroCompiler struct {
	parsed   avro.SchemaCache
	named    map[string]*avroType
	verbatim bool
}

func (c *avroCompiler) compile(node *avro.SchemaNode, namespace string) (*avroType, error) {
	t := new(avroType)
	var err error
	if primitive, ok := avroPrimitives[node.Type]; ok {
		t.kind, t.schema = primitive.kind, connectors.Schema{Type: primitive.typ, Optional: primitive.kind == avroNull}
		c.applyType(t, node)
		return t, nil
	}
	switch {
	case node.Type == "array":
		t.kind, t.schema.Type = avroArray, connectors.TypeArray
		t.items, err = c.compile(node.Items, namespace)
	case node.Type == "map":
		t.kind, t.schema.Type = avroMap, connectors.TypeMap
		t.items, err = c.compile(node.Values, namespace)
	case node.Type == "union" && node.Branches != nil:
		t.kind, t.branches = avroUnion, make([]*avroType, len(node.Branches))
		for i := 0; i < len(t.branches) && err == nil; i++ {
			t.branches[i], err = c.compile(&node.Branches[i], namespace)
		}
	case node.Name != "" && (node.Type == "record" || node.Type == "error" || node.Type == "enum" || node.Type == "fixed"):
		err = c.define(t, node)
	default:
		for _, name := range []string{fullName(namespace, node.Type), strings.TrimPrefix(node.Type, ".")} {
			if known := c.named[name]; known != nil {
				return known, nil
			}
		}
		err = fmt.Errorf("the type %q is not defined", clip(node.Type))
	}
	if err == nil && c.verbatim {
		t.keepConnectType(node)
	}
	return t, err
}

func (c *avroCompiler) applyType(t *avroType, node *avro.SchemaNode) {
	if c.verbatim {
		t.keepConnectType(node)
	} else {
		t.applyLogicalType(node)
	}
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c *avroCompiler) define(t *avroType, node *avro.SchemaNode) error {
	name := fullName(node.Namespace, node.Name)
	c.named[name] = t
	switch node.Type {
	case "enum":
		t.kind, t.schema.Type = avroEnum, connectors.TypeString
		for _, symbol := range node.Symbols {
			t.symbols = append(t.symbols, quoted(symbol))
		}
	case "fixed":
		t.kind, t.schema.Type, t.fixed, t.size = avroBytes, connectors.TypeBytes, true, node.Size
		c.applyType(t, node)
	default:
		t.kind, t.schema.Type = avroRecord, connectors.TypeStruct
		namespace := name[:max(strings.LastIndexByte(name, '.'), 0)]
		separator := "{"
		for _, f := range node.Fields {
			typ, err := c.compile(&f.Type, namespace)
			if err != nil {
				return err
			}
			t.fields, separator = append(t.fields, avroField{f.Name, separator + rawjson.Key(f.Name), typ}), ","
		}
		if !c.verbatim && name == variableDecimalName && len(t.fields) == 2 && t.fields[0].typ.kind == avroInt && t.fields[1].typ.kind == avroBytes && !t.fields[1].typ.fixed {
			t.kind, t.schema, t.fields = avroVariableDecimal, variableDecimal, nil
		}
	}
	t.schema.Name = name
	return nil
}

func (t *avroType) applyLogicalType(node *avro.SchemaNode) {
	var logical string
	if node.OkLogicalType() {
		logical = node.LogicalType
	}
	connectName, _ := node.Props["connect.name"].(string)
	switch {
	case t.kind == avroInt || t.kind == avroLong:
		counted, ok := avroTemporals[logical]
		if !ok {
			counted, ok = connectTemporal(connectName)
		}
		if ok {
			t.temporal, t.schema = &counted, counted.schema()
		}
	case t.kind == avroString:
		if t.form = connectTextForms[connectName]; logical == "uuid" {
			t.form = uuidText
		}
		t.schema = t.form.schema()
	case logical == "decimal":
		t.kind, t.decimal = avroDecimal, decimalType{node.Precision, node.Scale}
		t.schema = t.decimal.schema()
	case t.kind == avroBytes && connectName == connectDecimalName:
		// Connect has decimals that Avro's own type cannot declare, such as with a negative scale.
		parameters, _ := node.Props["connect.parameters"].(map[string]any)
		if declared, ok := connectDecimalType(parameters); ok {
			t.kind, t.decimal, t.schema = avroDecimal, declared, declared.schema()
		}
	case logical == "big-decimal":
		t.kind, t.schema = avroBigDecimal, variableDecimal
	case logical == "uuid":
		t.kind, t.schema = avroUUID, uuidText.schema()
	case logical == "duration":
		count := connectors.Schema{Type: connectors.TypeInt64}
		t.kind, t.schema.Type = avroDuration, connectors.TypeStruct
		t.schema.Fields = []connectors.Field{field("months", count), field("days", count), field("milliseconds", count)}
	}
	t.schema.Name = connectName
}

type avroTyper struct{ typer[*avroType] }

func (y *avroTyper) schema(t *avroType) connectors.Schema {
	if !y.enter(t) {
		return anySchema
	}
	defer y.leave(t, len(t.fields))
	if t.kind == avroUnion {
		return y.union(t.branches)
	}
	schema := t.schema
	if t.pairs {
		schema.Items = new(y.schema(t.items.fields[1].typ))
	} else if t.items != nil {
		schema.Items = new(y.schema(t.items))
	}
	for _, f := range t.fields {
		schema.Fields = append(schema.Fields, field(f.name, y.schema(f.typ)))
	}
	return schema
}

func (y *avroTyper) union(branches []*avroType) connectors.Schema {
	var values []*avroType
	for _, branch := range branches {
		if branch.kind != avroNull {
			values = append(values, branch)
		}
	}
	schema := connectors.Schema{Type: connectors.TypeAny}
	if len(values) == 1 {
		schema = y.schema(values[0])
	}
	schema.Optional = schema.Optional || len(values) < len(branches)
	return schema
}
