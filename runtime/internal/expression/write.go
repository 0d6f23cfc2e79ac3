package expression

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxDepth is how deep the values of an expression may nest.
const maxDepth = 2000

var (
	errTooDeep   = fmt.Errorf("the result is nested more than %d levels deep", maxDepth)
	errNotFinite = errors.New("the result is infinite or not a number, as after a division by zero; test the divisor first")
	errNotText   = errors.New("the result has bytes that are not UTF-8, which JSON cannot hold; use toBase64")
)

func errTooLarge(limit int) error {
	return fmt.Errorf("the result is larger than its limit of %d bytes", limit)
}

// writer writes a value as compact JSON, or as its identity: a form that is the same for equal values.
type writer struct {
	out        []byte
	limit, end int
	identity   bool
}

func write(dst []byte, value any, limit int, identity bool) ([]byte, error) {
	w := writer{out: dst, limit: limit, end: len(dst) + limit, identity: identity}
	if err := w.value(value, 0); err != nil {
		return dst, err
	}
	return w.out, nil
}

// appendText appends a string's own bytes, and the JSON of anything else without the quotes of a time.
func appendText(dst []byte, value any, limit int) ([]byte, error) {
	switch v := value.(type) {
	case string:
		return append(dst, v...), nil
	case []byte:
		return append(dst, v...), nil
	}
	out, err := write(dst, value, limit, false)
	return append(out[:len(dst)], textOf(out[len(dst):])...), err
}

func (w *writer) value(value any, depth int) (err error) {
	if depth > maxDepth {
		return errTooDeep
	}
	switch v := value.(type) {
	case nil:
		w.out = append(w.out, "null"...)
	case bool:
		w.out = strconv.AppendBool(w.out, v)
	case string:
		err = w.string(v)
	case []byte:
		err = w.string(string(v))
	case int, int64, float64, number:
		err = w.number(v)
	case time.Time:
		err = w.time(v)
	case time.Duration:
		err = w.string(v.String())
	default:
		err = w.container(value, depth)
	}
	if err == nil && w.limit > 0 && len(w.out) > w.end {
		return errTooLarge(w.limit)
	}
	return err
}

func (w *writer) string(text string) error {
	switch {
	case w.identity:
		w.out = appendStringIdentity(w.out, text)
	case utf8.ValidString(text):
		w.out = rawjson.AppendString(w.out, text)
	default:
		return errNotText
	}
	return nil
}

func (w *writer) number(value any) error {
	var buf [32]byte
	switch text := appendNumber(buf[:0], value); {
	case len(text) == 0:
		return errNotFinite
	case w.identity:
		w.out = appendNumberIdentity(w.out, text)
	default:
		w.out = append(w.out, text...)
	}
	return nil
}

func (w *writer) time(t time.Time) error {
	if w.identity {
		w.out = fmt.Appendf(w.out, "@%d.%d", t.Unix(), t.Nanosecond())
		return nil
	}
	out, err := t.AppendText(append(w.out, '"'))
	if err != nil {
		return errors.New("the result has a time outside the years 0 to 9999")
	}
	w.out = append(out, '"')
	return nil
}

func (w *writer) container(value any, depth int) error {
	if !w.identity { // which sorts the fields
		switch v := value.(type) {
		case object:
			w.out = append(w.out, v.json...)
			return nil
		case record:
			return w.members(v.literal().members, depth)
		case literal:
			return w.members(v.members, depth)
		}
	}
	if list, ok := elements(value); ok {
		return w.list(list, depth)
	}
	if fields, ok := entries(value); ok {
		return w.entries(fields, depth)
	}
	if v := reflect.ValueOf(value); v.CanInt() { // a month or a weekday
		return w.number(v.Int())
	}
	return fmt.Errorf("the result has a %T, which JSON cannot hold", value)
}

func (w *writer) list(list []any, depth int) error {
	w.out = append(w.out, '[')
	for i, element := range list {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if err := w.value(element, depth+1); err != nil {
			return err
		}
	}
	w.out = append(w.out, ']')
	return nil
}

// entries writes a map, whose keys may be of any type after groupBy or fromPairs.
func (w *writer) entries(fields []entry, depth int) error {
	named, seen := &members{}, make(map[string]bool, len(fields))
	for _, field := range fields {
		name := keyText(field.key)
		if seen[name] {
			return errors.New(`the result has an object with two keys of the same text, such as 1 and "1"; make them with string()`)
		}
		seen[name], named.names, named.values = true, append(named.names, name), append(named.values, field.value)
	}
	return w.members(named, depth)
}

func keyText(key any) string {
	text, err := appendText(nil, key, 0)
	if err != nil {
		return fmt.Sprint(key)
	}
	return string(text)
}

func (w *writer) members(m *members, depth int) error {
	w.out = append(w.out, '{')
	for i, name := range m.names {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if err := w.string(name); err != nil {
			return err
		}
		w.out = append(w.out, ':')
		if err := w.value(m.values[i], depth+1); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	return nil
}

func appendStringIdentity[T string | []byte](dst []byte, text T) []byte {
	return append(append(strconv.AppendInt(append(dst, '"'), int64(len(text)), 10), ':'), text...)
}

// appendNumberIdentity writes the significant digits and where the point is.
func appendNumberIdentity(dst, text []byte) []byte {
	n, _ := decimal.Parse(text)
	if n.Sign() != 0 && magnitude(n.Exponent) > 1e7 { // Point is capped, so the spelling has to do
		return append(append(append(dst, '~'), text...), ';')
	}
	dst = append(dst, "-0+"[n.Sign()+1])
	for at := range n.Len() {
		dst = append(dst, n.Digit(at))
	}
	return append(strconv.AppendInt(append(dst, 'e'), int64(n.Point), 10), ';')
}
