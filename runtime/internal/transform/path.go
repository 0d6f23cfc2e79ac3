package transform

import (
	"fmt"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const maxPathDepth = 100

// path is the names that lead to a field.
type path []string

// Field returns a function that finds the raw JSON at a field path, or nil if
// it is absent. That function is safe for concurrent use.
func Field(path string) (func(json []byte) []byte, error) {
	parsed, err := parsePath(path)
	if err != nil {
		return nil, err
	}
	return parsed.find, nil
}

// EscapeName returns the path of the top-level field with exactly that name.
func EscapeName(name string) string { return nameEscaper.Replace(name) }

var nameEscaper = strings.NewReplacer(`\`, `\\`, `.`, `\.`)

func parsePath(text string) (path, error) {
	var parsed path
	var name []byte
	for at := 0; at <= len(text); at++ {
		switch {
		case at == len(text) || text[at] == '.':
			if len(name) == 0 {
				return nil, fmt.Errorf(`the field path %q has an empty name; join names with single dots, and write \. for a dot inside a name`, text)
			}
			parsed, name = append(parsed, string(name)), name[:0]
		case text[at] == '\\':
			if at++; at == len(text) || text[at] != '.' && text[at] != '\\' {
				return nil, fmt.Errorf(`the field path %q has a stray backslash; write \. for a dot and \\ for a backslash`, text)
			}
			fallthrough
		default:
			name = append(name, text[at])
		}
	}
	if len(parsed) > maxPathDepth {
		return nil, fmt.Errorf("a field path may have at most %d names", maxPathDepth)
	}
	return parsed, nil
}

func (p path) String() string {
	names := make([]string, len(p))
	for i, name := range p {
		names[i] = EscapeName(name)
	}
	return strings.Join(names, ".")
}

func (p path) last() string { return p[len(p)-1] }

func (p path) find(value []byte) []byte {
	for _, name := range p {
		value = rawjson.Member(value, name)
	}
	return value
}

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
