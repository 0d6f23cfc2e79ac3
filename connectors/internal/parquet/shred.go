package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
)

// shredder takes one JSON value at a time apart into its columns' values.
type shredder struct {
	plan          *plan
	ignoreUnknown bool

	source  []byte
	input   bytes.Buffer
	decoder jsontext.Decoder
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
	s.source, s.input, s.seen = r.Value, *bytes.NewBuffer(r.Value), s.seen[:0]
	s.decoder.Reset(&s.input)
	err := s.value(s.plan.value, 0)
	if _, syntax := errors.AsType[*jsontext.SyntacticError](err); syntax || errors.Is(err, io.EOF) {
		return row, fmt.Errorf("the value is not JSON, which format parquet needs: %.200s", err.Error())
	}
	if err != nil {
		return row, err
	}
	if len(bytes.Trim(r.Value[s.decoder.InputOffset():], " \t\r\n")) > 0 {
		return row, errors.New("the value is not JSON, which format parquet needs: more follows its end")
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
	kind := s.decoder.PeekKind()
	switch {
	case kind == 'n' && (c.optional || c.kind != connectors.TypeAny):
		if _, err := s.decoder.ReadValue(); err != nil {
			return err
		}
		return s.null(c, repetition)
	case c.convert != nil:
		raw, err := s.read()
		if err != nil {
			return err
		}
		value, err := c.convert(raw, &s.arena)
		if err != nil {
			return c.misfit(err)
		}
		s.leaves[c.first] = append(s.leaves[c.first], value.Level(repetition, c.defined, c.first))
		return nil
	}

	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	var err error
	switch {
	case c.kind == connectors.TypeArray && kind != '[':
		return c.misfit(errors.New("it is not an array"))
	case c.kind != connectors.TypeArray && kind != '{':
		return c.misfit(errors.New("it is not an object"))
	case c.kind == connectors.TypeStruct:
		err = s.fields(c, repetition)
	default:
		err = s.entries(c, repetition)
	}
	if err == nil {
		_, err = s.decoder.ReadToken()
	}
	return err
}

// read returns the next value as part of the record, which outlasts the decoder's view.
func (s *shredder) read() ([]byte, error) {
	raw, err := s.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(s.decoder.InputOffset())
	return s.source[end-len(raw) : end], nil
}

func (s *shredder) readName() ([]byte, error) {
	raw, err := s.read()
	if err != nil {
		return nil, err
	}
	return unquote(raw, &s.arena)
}

func (s *shredder) fields(c *column, repetition int) error {
	base := len(s.seen)
	s.seen = append(s.seen, make([]bool, len(c.fields))...)
	for next := 0; s.decoder.PeekKind() != '}'; {
		name, err := s.readName()
		if err != nil {
			return err
		}
		// Fields mostly come in the schema's order, which spares the look-up.
		index, known := next, next < len(c.names) && c.names[next] == string(name)
		if !known {
			index, known = c.byName[string(name)]
		}
		switch {
		case known:
			s.seen[base+index], next = true, index+1
			err = s.value(c.fields[index], repetition)
		case s.ignoreUnknown:
			err = s.decoder.SkipValue()
		default:
			err = fmt.Errorf("%s has a field %.100q with no column; add one, or set parquet.unknown_fields to ignore", c.title(), name)
		}
		if err != nil {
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

func (s *shredder) entries(c *column, repetition int) error {
	empty := true
	for kind := s.decoder.PeekKind(); kind != ']' && kind != '}'; kind = s.decoder.PeekKind() {
		if c.kind == connectors.TypeMap {
			key, err := s.readName()
			if err != nil {
				return err
			}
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

// blank tells each leaf under c how far down the value was defined.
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
