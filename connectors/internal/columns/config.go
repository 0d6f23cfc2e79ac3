// Package columns is what the formats with typed columns share. It chooses a file's
// columns, from the config, a schema or the values, and converts JSON to their types.
package columns

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	// MaxDepth is where nesting stops; anything deeper is one JSON column.
	MaxDepth = 32
	// MaxLeaves is the most columns that a file may have.
	MaxLeaves = 10_000
)

// Config says how values become a file's columns.
type Config struct {
	Columns       []Column `yaml:"columns" doc:"The columns, in order. If unset, they follow from each record's schema, or are inferred if it has none."`
	UnknownFields string   `yaml:"unknown_fields" default:"reject" enum:"reject,ignore,keep,infer" doc:"What to do about a field that has no column. keep stores it in the column _extra, and infer gives it a column if it can."`
	Metadata      bool     `yaml:"metadata" doc:"Adds the columns _topic, _partition, _offset, _timestamp and _key."`
	Types         string   `yaml:"types" default:"native" enum:"native,portable" doc:"portable uses only the types that every query engine reads."`
	TruncateTimes bool     `yaml:"truncate_times" doc:"Drops the digits of a second that a column cannot hold, instead of rejecting the record."`
}

// IsSet reports whether any setting differs from its default.
func (c Config) IsSet() bool {
	return len(c.Columns) > 0 || c.Metadata || c.Rules() != Rules{} || c.UnknownFields != "" && c.UnknownFields != "reject"
}

func (c Config) inFirstRelease() bool {
	return c.Rules() == Rules{} && c.UnknownFields != "keep" && c.UnknownFields != "infer"
}

// Rules returns the settings that bear on single values.
func (c Config) Rules() Rules {
	return Rules{Portable: c.Types == "portable", Truncate: c.TruncateTimes}
}

// Column is one column of a file.
type Column struct {
	Name     string `yaml:"name" required:"true" doc:"The value's field, and the column's name."`
	Type     string `yaml:"type" required:"true" doc:"A type such as string, int64, decimal(12,2), timestamp or array<string>."`
	Required bool   `yaml:"required" doc:"Rejects a record in which the field is null or absent."`
}

// schema returns the columns as a struct, or nil if there are none. key is the config's own.
func (c Config) schema(key string) (*connectors.Schema, error) {
	if len(c.Columns) == 0 {
		return nil, nil
	}
	root := &connectors.Schema{Type: connectors.TypeStruct}
	var problems []error
	for i, column := range c.Columns {
		typed, err := parseType(column.Type)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s.columns[%d].type: %w", key, i, err))
			continue
		}
		typed.Optional = !column.Required
		root.Fields = append(root.Fields, connectors.Field{Name: column.Name, Schema: typed})
	}
	return root, errors.Join(problems...)
}

// parseType reads a type's name, with its arguments in () or its parts in <>.
func parseType(text string) (*connectors.Schema, error) { return parseNested(text, 0) }

func parseNested(text string, depth int) (*connectors.Schema, error) {
	if depth >= MaxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep; use json for the inner part", MaxDepth)
	}
	text = strings.TrimSpace(text)
	name, brackets, inner := text, "", ""
	if at := strings.IndexAny(text, "(<"); at >= 0 && at < len(text)-1 {
		name, brackets, inner = strings.TrimSpace(text[:at]), text[at:at+1]+text[len(text)-1:], text[at+1:len(text)-1]
	}
	name = strings.ToLower(name)
	schema := &connectors.Schema{Type: connectors.Type(name), Optional: true}
	var err error
	switch name + brackets {
	case "bool", "int8", "int16", "int32", "int64", "float32", "float64", "string", "bytes", "uuid", "date", "time", "timestamp", "local_timestamp":
	case "json":
		schema.Type = connectors.TypeAny
	case "time()", "timestamp()", "local_timestamp()":
		if schema.Scale, _ = strconv.Atoi(strings.TrimSpace(inner)); schema.Scale != 3 && schema.Scale != 6 && schema.Scale != 9 {
			err = fmt.Errorf("%s takes 3, 6 or 9 digits after the seconds", name)
		}
	case "decimal()", "decimal":
		precision, scale, _ := strings.Cut(inner, ",")
		schema.Precision, _ = strconv.Atoi(strings.TrimSpace(precision))
		schema.Scale, err = strconv.Atoi(strings.TrimSpace(scale))
		if err != nil || schema.Precision < 1 || schema.Precision > maxPrecision || schema.Scale < 0 || schema.Scale > schema.Precision {
			err = fmt.Errorf(`write "decimal(12,2)", in quotes inside YAML's braces: 1 to %d digits, then how many of them follow the point`, maxPrecision)
		}
	case "array<>", "map<>":
		schema.Items, err = parseNested(inner, depth+1)
	case "struct<>":
		for _, member := range splitMembers(inner) {
			fieldName, fieldType, found := strings.Cut(member, ":")
			if fieldName = strings.TrimSpace(fieldName); !found || fieldName == "" {
				return nil, errors.New("write a struct as struct<name:string,age:int32>")
			}
			typed, err := parseNested(fieldType, depth+1)
			if err != nil {
				return nil, err
			}
			schema.Fields = append(schema.Fields, connectors.Field{Name: fieldName, Schema: typed})
		}
	default:
		err = fmt.Errorf("%q is not a type; use bool, int8, int16, int32, int64, float32, float64, decimal(P,S), string, bytes, uuid, "+
			"date, time, timestamp, local_timestamp, json, array<T>, map<T> or struct<name:T,...>, and quote it if it holds a comma", text)
	}
	return schema, err
}

// splitMembers cuts at the commas that are outside any brackets.
func splitMembers(text string) []string {
	var members []string
	depth, start := 0, 0
	for at, char := range text {
		switch {
		case char == '(' || char == '<':
			depth++
		case char == ')' || char == '>':
			depth--
		case char == ',' && depth == 0:
			members, start = append(members, text[start:at]), at+1
		}
	}
	return append(members, text[start:])
}
