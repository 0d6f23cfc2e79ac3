package decode

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// jsonType is the part of a JSON Schema that a typed schema can express.
type jsonType struct {
	kind       rawjson.Kind // empty for any
	nullable   bool
	items      *jsonType
	properties map[string]jsonProperty
	required   []string
	closed     bool // no other properties are allowed
	schema     connectors.Schema
}

type jsonProperty struct {
	name     string
	typ      *jsonType
	required bool
}

func anyJSON() *jsonType { return &jsonType{schema: anySchema} }

func compileJSONSchema(src *source) (codec, error) {
	const root = "registry:///schema"
	y := jsonTyper{imports: src.imports, texts: map[string]string{root: src.Schema.Schema}}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(&y)
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) { return uncheckedPattern(pattern), nil })
	compiler.AssertFormat() // only so that formats are kept
	typ := anyJSON()        // JSON can be read without its schema
	if schema, err := compiler.Compile(root); err == nil {
		typ = y.derive(schema)
	}
	return jsonSchemaCodec{typ}, nil
}

// uncheckedPattern lets a schema use regular expressions that Go lacks.
type uncheckedPattern string

func (p uncheckedPattern) String() string        { return string(p) }
func (uncheckedPattern) MatchString(string) bool { return true }

type jsonTyper struct {
	typer[*jsonschema.Schema]
	imports []imported
	texts   map[string]string // by URL
}

// Load serves the registry's references, and never a file or a URL.
func (y *jsonTyper) Load(address string) (any, error) {
	text, found := y.texts[address]
	longest := 0
	for _, ref := range y.imports {
		name := strings.TrimLeft(ref.name, "./")
		if !found && len(name) > longest && (address == name || strings.HasSuffix(address, "/"+name)) {
			text, longest = ref.text, len(name)
		}
	}
	if text == "" {
		return nil, errors.New("not among the schema's references")
	}
	y.texts[address] = strings.TrimSpace(text)
	return jsonschema.UnmarshalJSON(strings.NewReader(text))
}

func (y *jsonTyper) derive(s *jsonschema.Schema) *jsonType {
	if s == nil || !y.enter(s) {
		return anyJSON()
	}
	defer y.leave(s, len(s.Properties))
	if s.Ref != nil && (s.Types == nil || s.DraftVersion < 2019) {
		return y.derive(s.Ref)
	}
	var types []string
	switch {
	case s.Types != nil:
		types = s.Types.ToStrings()
	case s.Enum != nil && !slices.ContainsFunc(s.Enum.Values, func(v any) bool { _, ok := v.(string); return !ok }):
		types = []string{"string"}
	default:
		return y.combination(s)
	}
	values := slices.DeleteFunc(slices.Clone(types), func(name string) bool { return name == "null" })
	if len(values) != 1 {
		return anyJSON()
	}
	t := y.ofType(s, values[0])
	t.nullable = len(values) < len(types)
	t.schema.Optional = t.nullable
	return t
}

// combination types the allOf, anyOf or oneOf that wraps one type, perhaps with null.
func (y *jsonTyper) combination(s *jsonschema.Schema) *jsonType {
	branches := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	values := slices.DeleteFunc(slices.Clone(branches), func(b *jsonschema.Schema) bool {
		return b.Types != nil && slices.Equal(b.Types.ToStrings(), []string{"null"})
	})
	if len(values) != 1 || len(s.Properties) > 0 {
		return anyJSON()
	}
	t := y.derive(values[0])
	if len(branches) > 1 {
		t.nullable, t.schema.Optional = true, true
	}
	return t
}

func (y *jsonTyper) ofType(s *jsonschema.Schema, name string) *jsonType {
	switch name {
	case "boolean":
		return &jsonType{kind: rawjson.Boolean, schema: connectors.Schema{Type: connectors.TypeBool}}
	case "integer":
		return &jsonType{kind: rawjson.Number, schema: connectors.Schema{Type: connectors.TypeInt64}}
	case "number":
		return &jsonType{kind: rawjson.Number, schema: connectors.Schema{Type: connectors.TypeFloat64}}
	case "string":
		return &jsonType{kind: rawjson.String, schema: stringFormat(s.Format)}
	case "array":
		items, _ := s.Items.(*jsonschema.Schema)
		if s.Items2020 != nil && len(s.PrefixItems) == 0 {
			items = s.Items2020
		}
		return container(rawjson.Array, connectors.TypeArray, y.derive(items))
	default:
		return y.object(s)
	}
}

func stringFormat(format *jsonschema.Format) connectors.Schema {
	if format != nil {
		switch format.Name {
		case "date-time":
			return timestampText.schema()
		case "date":
			return connectors.Schema{Type: connectors.TypeDate}
		case "uuid":
			return uuidText.schema()
		}
	}
	return plainText.schema()
}

func container(kind rawjson.Kind, typ connectors.Type, items *jsonType) *jsonType {
	return &jsonType{kind: kind, items: items, schema: connectors.Schema{Type: typ, Items: &items.schema}}
}

func (y *jsonTyper) object(s *jsonschema.Schema) *jsonType {
	if len(s.Properties) == 0 {
		values, _ := s.AdditionalProperties.(*jsonschema.Schema)
		if len(s.PatternProperties) > 0 {
			values = nil
		}
		return container(rawjson.Object, connectors.TypeMap, y.derive(values))
	}
	t := &jsonType{
		kind:       rawjson.Object,
		properties: make(map[string]jsonProperty),
		closed:     s.AdditionalProperties == false && len(s.PatternProperties) == 0,
		schema:     connectors.Schema{Type: connectors.TypeStruct, Name: s.Title},
	}
	for _, name := range y.declaredOrder(s) {
		p := jsonProperty{name, y.derive(s.Properties[name]), slices.Contains(s.Required, name)}
		if p.required {
			t.required = append(t.required, name)
		} else {
			// Serializers commonly write null for an optional property that has no value.
			p.typ.nullable, p.typ.schema.Optional = true, true
		}
		t.properties[name] = p
		t.schema.Fields = append(t.schema.Fields, field(name, p.typ.schema))
	}
	return t
}

// declaredOrder finds the order of properties in the text, as the library keeps none.
func (y *jsonTyper) declaredOrder(s *jsonschema.Schema) []string {
	address, fragment, _ := strings.Cut(s.Location, "#")
	pointer, _ := url.PathUnescape(fragment) // on failure the order is alphabetical
	node := []byte(y.texts[address])
	for token := range jsontext.Pointer(pointer + "/properties").Tokens() {
		node = child(node, token)
	}
	position := make(map[string]int)
	for members := rawjson.Iterate(node); rawjson.IsObject(node) && members.Next(); {
		position[string(members.Name())] = len(position)
	}
	names := slices.Sorted(maps.Keys(s.Properties))
	slices.SortStableFunc(names, func(a, b string) int { return position[a] - position[b] })
	return names
}

// child follows one token of a JSON pointer, which is a name or an array's index.
func child(node []byte, token string) []byte {
	elements := rawjson.Iterate(node)
	for i := 0; rawjson.IsArray(node) && elements.Next(); i++ {
		if strconv.Itoa(i) == token {
			return elements.Value()
		}
	}
	return rawjson.Member(node, token)
}
