package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

type extractSpec struct {
	Extract string `yaml:"extract" required:"true" doc:"Replaces the key or value with the field at this path."`
	Target
}

func (s extractSpec) build(b *builder) action {
	b.needJSON(s.In)
	field := b.path(s.Extract)
	schemas := b.cache(field.needSchema)
	return func(r *Runner, rec *connectors.Record) error {
		json, schema, err := s.In.readObject(rec)
		if err != nil {
			return err
		}
		derived, err := schemas.get(r, schema)
		if err != nil {
			return err
		}
		if !rawjson.IsNull(json) {
			if json, err = field.need(json, schema); err != nil {
				return err
			}
		}
		if rawjson.IsNull(json) {
			json = nil
		}
		s.In.write(rec, json, derived)
		return nil
	}
}

// need is like find, but fails on an absent field unless the schema makes it optional. A misspelt path
// would otherwise give null, which could delete or overwrite a row.
func (p path) need(json []byte, schema *connectors.Schema) ([]byte, error) {
	for _, name := range p {
		if rawjson.IsNull(json) {
			break
		}
		declared := typeOf(schema) == connectors.TypeStruct
		json, schema = rawjson.Member(json, name), fieldSchema(schema, name)
		if json == nil && (!declared || schema == nil || !schema.Optional) {
			return nil, fmt.Errorf("the record has no field %s; check the path, or skip such records with when", p)
		}
	}
	if json == nil {
		return jsonNull, nil
	}
	return json, nil
}

func (p path) needSchema(root *connectors.Schema) (*connectors.Schema, error) {
	if schema := p.schemaIn(root); schema != nil {
		return schema, nil
	}
	return nil, fmt.Errorf("the schema has no field %s; check the path, or skip such records with when", p)
}

type hoistSpec struct {
	Hoist string `yaml:"hoist" required:"true" doc:"Wraps the key or value in an object, as the field with this name."`
	Target
}

func (s hoistSpec) build(b *builder) action {
	b.needJSON(s.In)
	opening := "{" + rawjson.Key(s.Hoist)
	wrap := func(inner *connectors.Schema) *connectors.Schema {
		return &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: s.Hoist, Schema: inner}}}
	}
	ofValues := b.cache(func(inner *connectors.Schema) (*connectors.Schema, error) { return wrap(inner), nil })
	ofNulls := b.cache(func(inner *connectors.Schema) (*connectors.Schema, error) { return wrap(optional(inner)), nil })
	return func(r *Runner, rec *connectors.Record) error {
		json, schema, err := s.In.read(rec)
		if err != nil {
			return err
		}
		schemas := ofValues
		if rawjson.IsNull(json) {
			json, schemas = jsonNull, ofNulls
		}
		derived, err := schemas.get(r, schema)
		s.In.write(rec, r.claim(append(append(append(r.buf, opening...), json...), '}')), derived)
		return err
	}
}

type valueToKeySpec struct {
	ValueToKey []string `yaml:"value_to_key" doc:"Replaces the key with an object of these fields of the value, each under its last name."`
	Guard
}

var errKeyOfTombstone = errors.New("a tombstone has no fields to make a key of; drop it first, or keep its key with unless: {tombstone: true}")

func (s valueToKeySpec) build(b *builder) action {
	b.needJSON(valueSide)
	b.decoded.KeyJSON = true
	fields := b.paths(s.ValueToKey)
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = rawjson.Key(field.last())
		if slices.ContainsFunc(fields[:i], func(other path) bool { return other.last() == field.last() }) {
			b.fail(fmt.Errorf("the key would have two fields named %q; rename one first", field.last()))
		}
	}
	schemas := b.cache(func(value *connectors.Schema) (*connectors.Schema, error) { return keySchema(value, fields) })
	return func(r *Runner, rec *connectors.Record) error {
		json, schema, err := valueSide.readObject(rec)
		if err != nil {
			return err
		}
		if rawjson.IsNull(json) {
			return errKeyOfTombstone
		}
		derived, err := schemas.get(r, schema)
		if err != nil {
			return err
		}
		key := append(r.buf, '{')
		for i, field := range fields {
			value, err := field.need(json, schema)
			if err != nil {
				return err
			}
			key = append(append(appendComma(key), keys[i]...), value...)
		}
		keySide.write(rec, r.claim(append(key, '}')), derived)
		return nil
	}
}

func keySchema(value *connectors.Schema, fields []path) (*connectors.Schema, error) {
	present := *value
	present.Optional = false
	key := &connectors.Schema{Type: connectors.TypeStruct}
	for _, field := range fields {
		schema, err := field.needSchema(&present)
		if err != nil {
			return nil, err
		}
		key.Fields = append(key.Fields, connectors.Field{Name: field.last(), Schema: schema})
	}
	return key, nil
}

type setSchemaNameSpec struct {
	SetSchemaName string `yaml:"set_schema_name" required:"true" doc:"Gives the schema this name."`
	Target
}

func (s setSchemaNameSpec) build(b *builder) action {
	b.needJSON(s.In)
	schemas := b.cache(func(old *connectors.Schema) (*connectors.Schema, error) {
		named := *old
		named.Name = s.SetSchemaName
		return &named, nil
	})
	return func(r *Runner, rec *connectors.Record) error {
		json, schema, err := s.In.read(rec)
		if err != nil {
			return err
		}
		if schema == nil && !rawjson.IsNull(json) {
			return fmt.Errorf("the %s has no schema to name; remove the step, or read a format that has one", s.In)
		}
		derived, err := schemas.get(r, schema)
		s.In.write(rec, json, derived)
		return err
	}
}
