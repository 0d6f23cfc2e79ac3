package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// reading says what to do with a record that differs from its columns.
type reading struct {
	ignoreUnknown               bool
	unknownRemedy, misfitRemedy string
}

// FieldError says why one field keeps its record out of a file.
type FieldError struct {
	// Path is the field's names joined by dots, with [] for an array's or a map's entries.
	Path string
	// Unknown says that the field has no column.
	Unknown bool
	// Cause is why a value does not fit, or nil if the field is unknown or missing.
	Cause error

	message string
}

func (e *FieldError) Error() string { return e.message }
func (e *FieldError) Unwrap() error { return e.Cause }

// shredder splits each JSON value into the values of its columns.
type shredder struct {
	reading
	plan *plan

	scanner rawjson.Scanner
	in      rawjson.Cursor
	// leaves holds the record's values by column, since a row lists them in
	// that order and JSON does not.
	leaves [][]parquet.Value
	// seen is a stack with a flag for each field of the structs being read.
	seen  []bool
	arena arena
}

func newShredder(p *plan, reading reading) shredder {
	return shredder{reading: reading, plan: p, leaves: make([][]parquet.Value, p.leaves)}
}

// appendRow adds a record's values to row, or nothing if it does not fit. They
// point into the arena, and not into the record.
func (s *shredder) appendRow(row parquet.Row, r *connectors.Record) (parquet.Row, error) {
	for i := range s.leaves {
		s.leaves[i] = s.leaves[i][:0]
	}
	if _, err := s.scanner.Compact(r.Value, rawjson.MaxDepth); err != nil {
		return row, fmt.Errorf("format parquet cannot read the value: %w", err)
	}
	// A JSON column keeps its whitespace, so the cursor reads the original.
	used := len(s.arena)
	s.in, s.seen = rawjson.NewCursor(s.arena.keep(append(s.arena, r.Value...))), s.seen[:0]
	if err := cmp.Or(s.value(s.plan.value, 0), s.metadata(r)); err != nil {
		s.arena = s.arena[:used]
		return row, err
	}
	for _, values := range s.leaves {
		row = append(row, values...)
	}
	return row, nil
}

func (s *shredder) metadata(r *connectors.Record) error {
	for _, c := range s.plan.metadata {
		value := s.metadataValue(c, r)
		if !value.IsNull() {
			s.leaves[c.first] = append(s.leaves[c.first], value.Level(0, c.defined, c.first))
		} else if err := s.null(c, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *shredder) metadataValue(c *column, r *connectors.Record) parquet.Value {
	switch {
	case c.path == "_topic":
		return parquet.ByteArrayValue(s.arena.keep(append(s.arena, r.SourceTopic...)))
	case c.path == "_partition" && c.kind == connectors.TypeInt64:
		return parquet.Int64Value(int64(r.Partition))
	case c.path == "_partition":
		return parquet.Int32Value(r.Partition)
	case c.path == "_offset":
		return parquet.Int64Value(r.Offset)
	case c.path == "_timestamp" && !r.Timestamp.IsZero() && c.scale == 3:
		return parquet.Int64Value(r.Timestamp.UnixMilli())
	case c.path == "_timestamp" && !r.Timestamp.IsZero():
		return parquet.Int64Value(r.Timestamp.UnixMicro())
	case c.path == "_key" && r.Key != nil && !hasEncodedNullKey(r):
		return parquet.ByteArrayValue(s.arena.keep(append(s.arena, r.Key...)))
	}
	return parquet.NullValue()
}

func hasEncodedNullKey(r *connectors.Record) bool { return r.KeyJSON && string(r.Key) == "null" }

// value reads the next JSON value. repetition is the level of its first leaves.
func (s *shredder) value(c *column, repetition int) error {
	switch first := s.in.Peek(); {
	case first == 'n' && (c.optional || c.kind != connectors.TypeAny):
		s.in.Value()
		return s.null(c, repetition)
	case c.convert != nil:
		value, err := c.convert(s.in.Value(), &s.arena)
		if err != nil {
			return s.misfit(c, err)
		}
		s.leaves[c.first] = append(s.leaves[c.first], value.Level(repetition, c.defined, c.first))
		return nil
	case c.kind == connectors.TypeArray && first != '[':
		return s.misfit(c, errors.New("it is not an array"))
	case c.kind != connectors.TypeArray && first != '{':
		return s.misfit(c, errors.New("it is not an object"))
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
		if !known {
			if err := s.unknown(c, name); err != nil {
				return err
			}
			continue
		}
		s.seen[base+index], next = true, index+1
		if err := s.value(c.fields[index], repetition); err != nil {
			return err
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

// unknown reads a field that has no column.
func (s *shredder) unknown(c *column, name []byte) error {
	value := s.in.Value()
	if isTable := s.plan.fields != nil; isTable {
		if rawjson.IsNull(value) {
			return nil
		}
		if c == s.plan.value && slices.ContainsFunc(s.plan.metadata, func(m *column) bool { return m.path == string(name) }) {
			return &FieldError{Path: string(name), message: fmt.Sprintf("the field %s has the name of a metadata column; rename it", name)}
		}
	}
	if s.ignoreUnknown {
		return nil
	}
	return &FieldError{Path: strings.TrimPrefix(c.path+"."+string(name), "."), Unknown: true,
		message: fmt.Sprintf("%s has a field %.100q with no column; %s", c.title(), name, s.unknownRemedy)}
}

func (s *shredder) entries(c *column, repetition int) error {
	var keys map[string]bool
	if c.convertKey != nil {
		keys = map[string]bool{}
	}
	empty := true
	for s.in.More() {
		if c.kind == connectors.TypeMap {
			key, err := s.key(c, keys)
			if err != nil {
				return s.misfit(c, err)
			}
			s.leaves[c.first] = append(s.leaves[c.first], key.Level(repetition, c.defined+1, c.first))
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

// key reads a map's next key. Names such as "1" and "1.0" differ as text but
// not as numbers, so keys of other types than string are noted in taken.
func (s *shredder) key(c *column, taken map[string]bool) (parquet.Value, error) {
	name := s.in.Name((*[]byte)(&s.arena))
	if c.convertKey == nil {
		return parquet.ByteArrayValue(name), nil
	}
	key, err := c.convertKey(name, &s.arena)
	if err != nil {
		return key, fmt.Errorf("it has the key %.100q, and %w", name, err)
	}
	if taken[string(key.Bytes())] {
		return key, fmt.Errorf("it has the key %.100q twice, in different spellings", name)
	}
	taken[string(key.Bytes())] = true
	return key, nil
}

func (s *shredder) null(c *column, repetition int) error {
	if !c.optional {
		return &FieldError{Path: c.path, message: c.title() + " is null or absent, but its column is required"}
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

func (s *shredder) misfit(c *column, cause error) error {
	return &FieldError{Path: c.path, Cause: cause, message: fmt.Sprintf("%s does not fit its %s column: %v; %s", c.title(), c.kind, cause, s.misfitRemedy)}
}
