// Package typed reads the fields of a decoded key or value as Go values, with every digit.
//
// A getter gives the exact value or an error. The error is a [connectors.Reject] that names the
// field and quotes none of its data, so a sink can pass it to [connectors.Batch.Mark].
package typed

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// Field is a key, a value, or a part of one. It lasts as long as the record's bytes, but what its
// getters return is the caller's to keep. The zero Field is null.
type Field struct {
	json   []byte // nil if it is absent
	schema *connectors.Schema
	// path is the names that lead to it. A map's keys are data, and are left out.
	path string
	err  error
}

// Value returns the record's value.
func Value(record connectors.Record) Field {
	return root("value", record.Value, record.ValueJSON, record.ValueSchema)
}

// Key returns the record's key.
func Key(record connectors.Record) Field {
	return root("key", record.Key, record.KeyJSON, record.KeySchema)
}

func root(name string, data []byte, decoded bool, schema *connectors.Schema) Field {
	f := Field{json: data, schema: schema, path: name}
	if data != nil && !decoded {
		f.json, f.err = nil, f.reject(fmt.Errorf("it was not decoded; set the connector's %s.format", name))
	}
	return f
}

// Get returns the field of an object that has exactly that name. One that is absent is null, and
// so is any field of a null. If f is not an object, the result's getters say so.
func (f Field) Get(name string) Field {
	field := Field{path: f.path + "." + name, err: f.container(rawjson.IsObject, "an object")}
	if field.err == nil {
		field.json, field.schema = rawjson.Member(f.json, name), f.schemaOf(name)
	}
	return field
}

// Fields returns an object's fields, in order. A null has none.
func (f Field) Fields() (iter.Seq2[string, Field], error) {
	err := f.container(rawjson.IsObject, "an object")
	return func(yield func(string, Field) bool) {
		for members := rawjson.Iterate(f.json); err == nil && members.Next(); {
			name := string(members.Name())
			field := Field{json: members.Value(), schema: f.schemaOf(name), path: f.path + ".*"}
			if f.schema != nil && f.schema.Type == connectors.TypeStruct {
				field.path = f.path + "." + name
			}
			if !yield(name, field) {
				return
			}
		}
	}, err
}

// Items returns an array's elements. A null has none.
func (f Field) Items() (items []Field, err error) {
	if err := f.container(rawjson.IsArray, "an array"); err != nil {
		return nil, err
	}
	for elements := rawjson.Iterate(f.json); elements.Next(); {
		item := Field{json: elements.Value(), path: f.path + "[" + strconv.Itoa(len(items)) + "]"}
		if f.schema != nil {
			item.schema = f.schema.Items
		}
		items = append(items, item)
	}
	return items, nil
}

// IsNull reports whether the field is null or absent. Every getter refuses such a field.
func (f Field) IsNull() bool { return f.err == nil && rawjson.IsNull(f.json) }

// Type returns the type that the schema gives the field, or [connectors.TypeAny] with no schema.
func (f Field) Type() connectors.Type {
	if f.schema == nil {
		return connectors.TypeAny
	}
	return f.schema.Type
}

func (f Field) schemaOf(name string) *connectors.Schema {
	if f.schema == nil {
		return nil
	}
	if i := slices.IndexFunc(f.schema.Fields, func(field connectors.Field) bool { return field.Name == name }); i >= 0 {
		return f.schema.Fields[i].Schema
	}
	return f.schema.Items
}

func (f Field) container(is func([]byte) bool, kind string) error {
	if f.err != nil || f.IsNull() || is(f.json) {
		return f.err
	}
	return f.reject(errors.New("it is not " + kind))
}

func (f Field) reject(cause error) error {
	return connectors.Reject(fmt.Errorf("%s: %w", cmp.Or(f.path, "the field"), cause))
}
