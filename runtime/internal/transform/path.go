package transform

import (
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const maxPathDepth = rawjson.MaxPathDepth

// path is the names that lead to a field.
type path rawjson.Path

// Field returns a function that finds the raw JSON at a field path, or nil if
// it is absent. That function is safe for concurrent use.
func Field(path string) (func(json []byte) []byte, error) {
	parsed, err := rawjson.ParsePath(path)
	if err != nil {
		return nil, err
	}
	return parsed.Find, nil
}

func parsePath(text string) (path, error) {
	parsed, err := rawjson.ParsePath(text)
	return path(parsed), err
}

func (p path) String() string { return rawjson.Path(p).String() }

func (p path) last() string { return p[len(p)-1] }

func (p path) find(value []byte) []byte { return rawjson.Path(p).Find(value) }

// schemaIn returns the schema at the path, or nil if root has no such field.
// It is optional if anything on the way is.
func (p path) schemaIn(root *connectors.Schema) *connectors.Schema {
	schema, mayBeAbsent := root, false
	for _, name := range p {
		mayBeAbsent = mayBeAbsent || schema.Optional || schema.Type == connectors.TypeMap
		if schema = fieldSchema(schema, name); schema == nil {
			return nil
		}
	}
	if mayBeAbsent {
		return optional(schema)
	}
	return schema
}
