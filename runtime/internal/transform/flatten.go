package transform

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// maxFlatNames bounds the growth of a record, as each field repeats its parents' names.
const maxFlatNames = 16 << 20

var (
	errTooDeep  = fmt.Errorf("objects are nested more than %d deep; drop or mask the deep field first", maxPathDepth)
	errTooLarge = fmt.Errorf("the flattened names would pass %d MiB; drop the wide field first", maxFlatNames>>20)
)

type flattenSpec struct {
	Flatten struct {
		Delimiter string `yaml:"delimiter" default:"." doc:"What joins the names."`
	} `yaml:"flatten" doc:"Lifts the fields of nested objects to the top, under joined names."`
	Target
}

func (s flattenSpec) build(b *builder) action {
	delimiter := s.Flatten.Delimiter
	derive := func(schema *connectors.Schema) (*connectors.Schema, error) { return flatSchema(schema, delimiter) }
	return b.editing(s.In, true, derive, func(r *Runner, json []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
		return r.flat.flatten(r.buf, json, schema, delimiter, r.space)
	})
}

// flattener is a runner's scratch space for flattening.
type flattener struct {
	delimiter string
	out       []byte
	name      []byte // of the field being visited
	names     []span // written so far, in out
	size      int    // of names
	space     *scratch.Claim
}

type span struct{ start, end int }

func (f *flattener) at(s span) []byte { return f.out[s.start:s.end] }

func (f *flattener) flatten(dst, object []byte, schema *connectors.Schema, delimiter string, space *scratch.Claim) ([]byte, error) {
	*f = flattener{delimiter: delimiter, out: append(dst, '{'), name: f.name[:0], names: f.names[:0], space: space}
	defer func() { f.out = nil }() // so as not to pin a buffer that the runner has let go
	if typeOf(schema) != connectors.TypeStruct {
		schema = nil
	}
	if err := f.object(object, schema, 0); err != nil {
		return nil, err
	}
	slices.SortFunc(f.names, func(a, b span) int { return bytes.Compare(f.at(a), f.at(b)) })
	for i := 1; i < len(f.names); i++ {
		if bytes.Equal(f.at(f.names[i-1]), f.at(f.names[i])) {
			return nil, errSameName(string(textOf(f.at(f.names[i]))))
		}
	}
	return append(f.out, '}'), nil
}

func errSameName(name string) error {
	return fmt.Errorf("two fields would be named %.200q; choose another delimiter, or rename one first", name)
}

func (f *flattener) object(object []byte, schema *connectors.Schema, depth int) error {
	if depth >= maxPathDepth {
		return errTooDeep
	}
	prefix := len(f.name)
	m := rawjson.Iterate(object)
	for m.Next() {
		name := m.Name()
		f.name = append(f.name[:prefix], name...)
		var inner *connectors.Schema
		if value := m.Value(); schema != nil && (rawjson.IsObject(value) || rawjson.IsNull(value)) {
			inner = fieldSchema(schema, string(name))
		}
		if err := f.field(m.Value(), inner, depth); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) field(value []byte, schema *connectors.Schema, depth int) error {
	switch {
	case rawjson.IsObject(value) && (hasFields(schema) || schema == nil && len(value) > len("{}")):
		f.name = append(f.name, f.delimiter...)
		return f.object(value, schema, depth+1)
	case hasFields(schema): // a null struct is a null in each of its fields
		f.name = append(f.name, f.delimiter...)
		prefix := len(f.name)
		for _, inner := range schema.Fields {
			f.name = append(f.name[:prefix], inner.Name...)
			if err := f.field(jsonNull, inner.Schema, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	if f.size += len(f.name); f.size > maxFlatNames {
		return errTooLarge
	}
	if err := f.space.Need(f.size); err != nil {
		return err
	}
	f.out = appendComma(f.out)
	start := len(f.out)
	f.out = rawjson.AppendString(f.out, f.name)
	f.names = append(f.names, span{start, len(f.out)})
	f.out = append(append(f.out, ':'), value...)
	return nil
}

func hasFields(schema *connectors.Schema) bool {
	return typeOf(schema) == connectors.TypeStruct && len(schema.Fields) > 0
}

func flatSchema(schema *connectors.Schema, delimiter string) (*connectors.Schema, error) {
	flat := *schema
	if schema.Type != connectors.TypeStruct {
		if items := typeOf(schema.Items); items == connectors.TypeStruct || items == connectors.TypeMap {
			flat.Items = anySchema
		}
		return &flat, nil
	}
	flat.Fields = nil
	taken, size := map[string]bool{}, 0
	var add func(parent *connectors.Schema, prefix string, mayBeNull bool) error
	add = func(parent *connectors.Schema, prefix string, mayBeNull bool) error {
		for _, field := range parent.Fields {
			field.Name = prefix + field.Name
			if mayBeNull {
				field.Schema = optional(field.Schema)
			}
			switch size += len(field.Name); {
			case size > maxFlatNames:
				return errTooLarge
			case hasFields(field.Schema):
				if err := add(field.Schema, field.Name+delimiter, field.Schema.Optional); err != nil {
					return err
				}
			case taken[field.Name]:
				return errSameName(field.Name)
			default:
				taken[field.Name], flat.Fields = true, append(flat.Fields, field)
			}
		}
		return nil
	}
	return &flat, add(schema, "", schema.Optional)
}
