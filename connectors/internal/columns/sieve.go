package columns

import (
	"sync/atomic"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// extraColumn holds, as JSON, whatever the other columns of a row do not.
const extraColumn = "_extra"

// sieve is a column as the sifter needs it.
type sieve struct {
	path string
	kind connectors.Type
	// missed is set by the first value that does not fit.
	missed atomic.Bool
	// A listed column is given any value, for the format to store or to reject.
	listed bool
	fields map[string]*sieve
	items  *sieve
}

func newSieve(path string, schema *connectors.Schema, listed bool) *sieve {
	s := &sieve{path: path, kind: schema.Type, listed: listed}
	s.add(schema.Fields, listed)
	if schema.Items != nil {
		s.items = newSieve(path+"[]", schema.Items, listed)
	}
	return s
}

func (s *sieve) add(fields []connectors.Field, listed bool) {
	for _, field := range fields {
		if s.fields == nil {
			s.fields = map[string]*sieve{}
		}
		s.fields[field.Name] = newSieve(Join(s.path, field.Name), field.Schema, listed)
	}
}

// sifter rewrites values so that they fit their columns, by moving the rest to the member _extra.
type sifter struct {
	scanner    rawjson.Scanner
	row, extra []byte
	misfits    *misfitLog
}

// sift's result is valid until the next call.
func (s *sifter) sift(root *sieve, value []byte) ([]byte, error) {
	value, err := s.scanner.Compact(value, rawjson.MaxDepth-1)
	if err != nil {
		return nil, err
	}
	s.row, s.extra = s.row[:0], s.extra[:0]
	if rawjson.IsObject(value) {
		s.object(root, value)
	} else {
		s.row, s.extra = append(s.row, "{}"...), append(s.extra, value...)
	}
	if len(s.extra) > 0 {
		s.row = append(separated(s.row[:len(s.row)-1]), `"`+extraColumn+`":`...)
		s.row = append(append(s.row, s.extra...), '}')
	}
	return s.row, nil
}

// separated adds a comma, unless the object or array is still empty.
func separated(json []byte) []byte {
	if last := json[len(json)-1]; last == '{' || last == '[' {
		return json
	}
	return append(json, ',')
}

// value always adds to the row. It adds to the extra only if something does not fit.
func (s *sifter) value(column *sieve, raw []byte) {
	switch {
	case raw[0] == '{' && (column.kind == connectors.TypeStruct || column.kind == connectors.TypeMap):
		s.object(column, raw)
	case raw[0] == '[' && column.kind == connectors.TypeArray:
		s.array(column, raw)
	case raw[0] == 'n' || column.listed || holds(column.kind, raw):
		s.row = append(s.row, raw...)
	default:
		s.row, s.extra = append(s.row, "null"...), append(s.extra, raw...)
		if !column.missed.Swap(true) {
			s.misfits.warn(column)
		}
	}
}

func (s *sifter) object(column *sieve, raw []byte) {
	start := len(s.extra)
	s.row = append(s.row, '{')
	for it := rawjson.Iterate(raw); it.Next(); {
		beforeName := len(s.extra)
		s.extra = append(append(append(s.extra, ','), it.QuotedName()...), ':')
		afterName := len(s.extra)
		child := column.items
		if child == nil {
			child = column.fields[string(it.Name())]
		}
		if child == nil {
			s.extra = append(s.extra, it.Value()...)
			continue
		}
		s.row = append(append(separated(s.row), it.QuotedName()...), ':')
		if s.value(child, it.Value()); len(s.extra) == afterName {
			s.extra = s.extra[:beforeName]
		}
	}
	s.row = append(s.row, '}')
	if len(s.extra) > start {
		s.extra[start] = '{' // in place of the first comma
		s.extra = append(s.extra, '}')
	}
}

// array keeps the whole array as extra if any of it does not fit, since a part would lose its position.
func (s *sifter) array(column *sieve, raw []byte) {
	start := len(s.extra)
	s.row = append(s.row, '[')
	for it := rawjson.Iterate(raw); it.Next(); {
		s.row = separated(s.row)
		s.value(column.items, it.Value())
	}
	s.row = append(s.row, ']')
	if len(s.extra) > start {
		s.extra = append(s.extra[:start], raw...)
	}
}
