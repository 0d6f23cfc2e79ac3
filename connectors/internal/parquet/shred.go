package parquet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// shredder splits each JSON value into the values of its columns.
type shredder struct {
	columns.Reading
	plan *plan

	scanner rawjson.Scanner
	in      rawjson.Cursor
	// leaves holds the gathered rows' values by column, and count is their number.
	leaves [][]parquet.Value
	count  int
	// kept is each leaf's length at the end of the last whole row.
	kept []int
	// seen is a stack with a flag for each field of the structs being read.
	seen  []bool
	arena columns.Arena
}

func newShredder(p *plan, reading columns.Reading) shredder {
	return shredder{Reading: reading, plan: p, leaves: make([][]parquet.Value, p.leaves), kept: make([]int, p.leaves)}
}

// addRow adds a record's values to the leaves, or nothing if it does not fit. They
// point into the arena, and not into the record.
func (s *shredder) addRow(r *connectors.Record) error {
	if err := s.validate(r); err != nil {
		return fmt.Errorf("format parquet cannot read the value: %w", err)
	}
	// A JSON column keeps its whitespace, so the cursor reads the original.
	used := len(s.arena)
	if size := len(r.Value); cap(s.arena)-used < size {
		// Earlier values keep each outgrown arena alive, so it must grow in few steps.
		s.arena = slices.Grow(s.arena, max(used+size, 2*size))
	}
	s.in, s.seen = rawjson.NewCursor(s.arena.Keep(append(s.arena, r.Value...))), s.seen[:0]
	if err := cmp.Or(s.value(s.plan.value, 0), s.metadata(r)); err != nil {
		s.arena = s.arena[:used]
		for i, kept := range s.kept {
			clear(s.leaves[i][kept:])
			s.leaves[i] = s.leaves[i][:kept]
		}
		return err
	}
	for i, values := range s.leaves {
		s.count += len(values) - s.kept[i]
		s.kept[i] = len(values)
	}
	return nil
}

// validate takes the worker's word for a table's record. Other files must leave
// out just what the first release did, or a replayed batch would not match its stored file.
func (s *shredder) validate(r *connectors.Record) error {
	if s.plan.isTable() && r.ValueJSON && len(r.Value) > 0 {
		return nil
	}
	_, err := s.scanner.Compact(r.Value, rawjson.MaxDepth)
	return err
}

// reset forgets the gathered rows.
func (s *shredder) reset() {
	for i, values := range s.leaves {
		clear(values) // they would keep an outgrown arena alive
		s.leaves[i] = values[:0]
	}
	clear(s.kept)
	s.count, s.arena = 0, s.arena[:0]
}

func (s *shredder) metadata(r *connectors.Record) error {
	for _, c := range s.plan.metadata {
		value := columns.Metadata(r, c.path, c.kind, c.scale, &s.arena)
		if !value.IsNull() {
			s.leaves[c.first] = append(s.leaves[c.first], value.Level(0, c.defined, c.first))
		} else if err := s.null(c, 0); err != nil {
			return err
		}
	}
	return nil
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
			return s.Misfit(c.path, c.kind, err)
		}
		s.leaves[c.first] = append(s.leaves[c.first], value.Level(repetition, c.defined, c.first))
		return nil
	case c.kind == connectors.TypeArray && first != '[':
		return s.Misfit(c.path, c.kind, columns.ErrNotArray)
	case c.kind != connectors.TypeArray && first != '{':
		return s.Misfit(c.path, c.kind, columns.ErrNotObject)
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
		if s.seen[base+index] { // a second value would shift the column's later rows
			return fmt.Errorf("a JSON object has the key %.80q twice, and readers differ on which one counts", name)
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
	if s.plan.isTable() {
		if rawjson.IsNull(value) {
			return nil
		}
		if c == s.plan.value && slices.ContainsFunc(s.plan.metadata, func(m *column) bool { return m.path == string(name) }) {
			return &columns.FieldError{Path: string(name), Message: fmt.Sprintf("the field %s has the name of a metadata column; rename it", name)}
		}
	}
	return s.Unknown(c.path, name)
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
				return s.Misfit(c.path, c.kind, err)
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
		return columns.Missing(c.path)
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
