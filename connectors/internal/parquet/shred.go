package parquet

import (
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

	in reader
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
	used := len(s.arena)
	if size := len(r.Value); cap(s.arena)-used < size {
		// Earlier values keep each outgrown arena alive, so it must grow in few steps.
		s.arena = slices.Grow(s.arena, max(used+size, 2*size))
	}
	if err := s.row(r); err != nil {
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

// row names a fault in the JSON before any other.
func (s *shredder) row(r *connectors.Record) error {
	// A table takes the worker's word that a record is valid. Other files must leave out
	// just what the first release did, or a replayed batch would not match its stored file.
	trusted := s.plan.isTable() && r.ValueJSON && len(r.Value) > 0
	s.in.start(s.arena.Keep(append(s.arena, r.Value...)), trusted)
	s.seen = s.seen[:0]
	misfit := s.value(s.plan.value, 0)
	if err := s.in.finish(misfit == nil); err != nil {
		return fmt.Errorf("format parquet cannot read the value: %w", err)
	} else if misfit != nil {
		return misfit
	}
	return s.metadata(r)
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
			s.add(c.first, value, 0, c.defined)
		} else if err := s.null(c, 0); err != nil {
			return err
		}
	}
	return nil
}

// grow returns the place for a leaf's next value, which the caller must set.
func (s *shredder) grow(leaf int) *parquet.Value {
	values := &s.leaves[leaf]
	last := len(*values)
	if last == cap(*values) {
		*values = slices.Grow(*values, 1)
	}
	*values = (*values)[:last+1]
	return &(*values)[last]
}

// add gives a leaf a value.
func (s *shredder) add(leaf int, value parquet.Value, repetition, defined int) {
	added := s.grow(leaf)
	*added = value
	// Level would copy the value in and out, which takes longer than reading it from JSON did.
	added.SetRepetitionLevel(repetition)
	added.SetDefinitionLevel(defined)
}

// value reads the next JSON value. repetition is the level of its first leaves.
func (s *shredder) value(c *column, repetition int) error {
	if s.plainValue(c, repetition) {
		return nil
	}
	return s.otherValue(c, repetition)
}

func (s *shredder) otherValue(c *column, repetition int) error {
	switch first := s.in.peek(); {
	case first == 'n' && (c.optional || c.kind != connectors.TypeAny) && s.in.skip("null"):
		return s.null(c, repetition)
	case c.convert != nil:
		raw := s.in.value()
		if raw == nil {
			return s.in.err
		}
		value, err := c.convert(raw, &s.arena)
		if err != nil {
			return s.Misfit(c.path, c.kind, err)
		}
		s.add(c.first, value, repetition, c.defined)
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

// plainValue reads the commonest values as their converters would, but in one pass.
// If it reports false, it has read nothing.
func (s *shredder) plainValue(c *column, repetition int) bool {
	var added *parquet.Value // each is made in its place, as copying one is slow
	switch c.kind {
	case connectors.TypeString:
		if text, ok := s.in.plainText(); ok {
			added = s.grow(c.first)
			*added = parquet.ByteArrayValue(text)
		}
	case connectors.TypeInt64:
		if n, ok := s.in.plainInteger(18); ok {
			added = s.grow(c.first)
			*added = parquet.Int64Value(n)
		}
	case connectors.TypeInt32:
		if n, ok := s.in.plainInteger(9); ok {
			added = s.grow(c.first)
			*added = parquet.Int32Value(int32(n))
		}
	case connectors.TypeBool:
		if truth := s.in.skip("true"); truth || s.in.skip("false") {
			added = s.grow(c.first)
			*added = parquet.BooleanValue(truth)
		}
	}
	if added != nil {
		added.SetRepetitionLevel(repetition)
		added.SetDefinitionLevel(c.defined)
	}
	return added != nil
}

// fields reads an object. One that was decoded with a schema has all of its fields, in their order.
func (s *shredder) fields(c *column, repetition int) error {
	read := 0
	for ; read < len(c.prefixes) && s.in.skip(c.prefixes[read]); read++ {
		if field := c.fields[read]; !s.plainValue(field, repetition) {
			if err := s.otherValue(field, repetition); err != nil {
				return err
			}
		}
	}
	if read == len(c.fields) && s.in.skip("}") {
		return nil
	}
	return s.otherFields(c, read, repetition)
}

// otherFields reads the rest of an object in any order, after the struct's first few fields.
func (s *shredder) otherFields(c *column, read, repetition int) error {
	base := len(s.seen)
	for index := range c.fields {
		s.seen = append(s.seen, index < read)
	}
	for next, first := read, read == 0; s.in.more(first, '}'); first = false {
		name := s.in.name(&s.arena)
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
	if err := s.in.validate(); err != nil { // the name may repeat
		return err
	}
	value := s.in.value()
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
	closer := byte(']')
	if c.kind == connectors.TypeMap {
		closer = '}'
	}
	empty := true
	for s.in.more(empty, closer) {
		if c.kind == connectors.TypeMap {
			key, err := s.key(c, keys)
			if err != nil {
				return s.Misfit(c.path, c.kind, err)
			}
			s.add(c.first, key, repetition, c.defined+1)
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
	if err := s.in.validate(); err != nil { // the key may repeat
		return parquet.Value{}, err
	}
	name := s.in.name(&s.arena)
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
		s.add(leaf, parquet.NullValue(), repetition, defined)
	}
}
