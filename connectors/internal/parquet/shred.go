package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// shredder splits each JSON value into the values of its columns.
type shredder struct {
	plan          *plan
	ignoreUnknown bool

	scanner rawjson.Scanner
	in      rawjson.Cursor
	// leaves holds the record's values by column, since a row lists them in
	// that order and JSON does not.
	leaves [][]parquet.Value
	// seen is a stack with a flag for each field of the structs being read.
	seen  []bool
	arena arena
}

// appendRow adds a record's values to row, or nothing if it does not fit.
func (s *shredder) appendRow(row parquet.Row, r *connectors.Record) (parquet.Row, error) {
	for i := range s.leaves {
		s.leaves[i] = s.leaves[i][:0]
	}
	if _, err := s.scanner.Compact(r.Value, rawjson.MaxDepth); err != nil {
		return row, fmt.Errorf("format parquet cannot read the value: %w", err)
	}
	// A JSON column keeps its whitespace, so the cursor reads the original.
	s.in, s.seen = rawjson.NewCursor(r.Value), s.seen[:0]
	if err := s.value(s.plan.value, 0); err != nil {
		return row, err
	}
	for _, values := range s.leaves {
		row = append(row, values...)
	}
	if at := s.plan.metadataAt; at >= 0 {
		row = append(row,
			parquet.ByteArrayValue(s.arena.keep(append(s.arena, r.SourceTopic...))).Level(0, 0, at),
			parquet.Int32Value(r.Partition).Level(0, 0, at+1),
			parquet.Int64Value(r.Offset).Level(0, 0, at+2),
			optional(parquet.Int64Value(r.Timestamp.UnixMilli()), !r.Timestamp.IsZero(), at+3),
			optional(parquet.ByteArrayValue(r.Key), r.Key != nil && !hasEncodedNullKey(r), at+4))
	}
	return row, nil
}

func hasEncodedNullKey(r *connectors.Record) bool { return r.KeyJSON && string(r.Key) == "null" }

func optional(value parquet.Value, present bool, leaf int) parquet.Value {
	if !present {
		return parquet.NullValue().Level(0, 0, leaf)
	}
	return value.Level(0, 1, leaf)
}

// value reads the next JSON value. repetition is the level of its first leaves.
func (s *shredder) value(c *column, repetition int) error {
	switch first := s.in.Peek(); {
	case first == 'n' && (c.optional || c.kind != connectors.TypeAny):
		s.in.Value()
		return s.null(c, repetition)
	case c.convert != nil:
		value, err := c.convert(s.in.Value(), &s.arena)
		if err != nil {
			return c.misfit(err)
		}
		s.leaves[c.first] = append(s.leaves[c.first], value.Level(repetition, c.defined, c.first))
		return nil
	case c.kind == connectors.TypeArray && first != '[':
		return c.misfit(errors.New("it is not an array"))
	case c.kind != connectors.TypeArray && first != '{':
		return c.misfit(errors.New("it is not an object"))
	case c.kind == connectors.TypeStruct:
		return s.fields(c, repetition)
	}
	return s.entries(c, repetition)
}

func (s *shredder) fields(c *column, repetition int) error {
	base := len(s.seen)
	s.seen = append(s.seen, make([]bool, len(c.fields))...)
	for next := 0; s.in.More(); {
		name := s.in.Name((*[]byte)(&s.arena))
		// Fields mostly come in the schema's order, which spares the look-up.
		index, known := next, next < len(c.names) && c.names[next] == string(name)
		if !known {
			index, known = c.byName[string(name)]
		}
		switch {
		case known:
			s.seen[base+index], next = true, index+1
			if err := s.value(c.fields[index], repetition); err != nil {
				return err
			}
		case s.ignoreUnknown:
			s.in.Value()
		default:
			return fmt.Errorf("%s has a field %.100q with no column; add one, or set parquet.unknown_fields to ignore", c.title(), name)
		}
	}
	for index, field := range c.fields {
		if !s.seen[base+index] {
			if err := s.null(field, repetition); err != nil {
				return err
			}
		}
	}
	s.seen = s.seen[:base]
	return nil
}

func (s *shredder) entries(c *column, repetition int) error {
	empty := true
	for s.in.More() {
		if c.kind == connectors.TypeMap {
			key := s.in.Name((*[]byte)(&s.arena))
			s.leaves[c.first] = append(s.leaves[c.first], parquet.ByteArrayValue(key).Level(repetition, c.defined+1, c.first))
		}
		if err := s.value(c.items, repetition); err != nil {
			return err
		}
		empty, repetition = false, c.repeated
	}
	if empty {
		s.blank(c, repetition, c.defined)
	}
	return nil
}

func (s *shredder) null(c *column, repetition int) error {
	if !c.optional {
		return fmt.Errorf("%s is null or absent, but its column is required", c.title())
	}
	s.blank(c, repetition, c.defined-1)
	return nil
}

// blank adds a null with the given definition level to each leaf under c.
func (s *shredder) blank(c *column, repetition, defined int) {
	for leaf := c.first; leaf < c.end; leaf++ {
		s.leaves[leaf] = append(s.leaves[leaf], parquet.NullValue().Level(repetition, defined, leaf))
	}
}

func (c *column) title() string {
	if c.path == "" {
		return "the value"
	}
	return "the field " + c.path
}

func (c *column) misfit(cause error) error {
	return fmt.Errorf("%s does not fit its %s column: %w; correct it, or give the column another type in parquet.columns", c.title(), c.kind, cause)
}
