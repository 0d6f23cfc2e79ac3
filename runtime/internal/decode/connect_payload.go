package decode

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// connectWriter converts a payload by its schema. The scanner has bounded its depth.
type connectWriter struct {
	out    *output
	in     rawjson.Cursor
	text   []byte // strings with their escapes undone
	binary []byte
	seen   []bool // a flag for each field of the structs that are open
}

func (w *connectWriter) convert(o *output, payload []byte, t *connectType) error {
	w.out, w.in = o, rawjson.NewCursor(payload)
	w.text, w.binary, w.seen = reuse(w.text), reuse(w.binary), w.seen[:0]
	err := w.value(t)
	w.in = rawjson.Cursor{} // lets go of the record
	return err
}

func (t *connectType) mayBeFinal() bool {
	return t.kind == connectString && t.form == plainText || t.kind == connectInteger && t.temporal == nil || t.kind == connectFloat
}

// isFinal reports whether a scalar surely fits its type, and is written as it would be after converting.
// Most are, and copying them is much cheaper.
func (t *connectType) isFinal(value []byte) bool {
	switch t.kind {
	case connectString:
		return value[0] == '"' && bytes.IndexByte(value, '\\') < 0
	case connectInteger:
		// Each digit takes under 10/3 bits, and the sign takes one.
		return len(value)*10 <= (t.bits-1)*3 && isDigits(value, 0)
	default:
		return len(value) < 38 && isDigits(value, '.') // the largest float32 has 39
	}
}

func isDigits(value []byte, or byte) bool {
	for _, c := range value {
		if c-'0' > 9 && c != or {
			return false
		}
	}
	return true
}

func (w *connectWriter) value(t *connectType) error {
	in, o := &w.in, w.out
	if in.Peek() == 'n' {
		if !t.schema.Optional {
			return errors.New("found null, but the schema is not optional")
		}
		o.raw(in.Value())
		return nil
	}
	if t.mayBeFinal() {
		before := *in
		if value := in.Value(); t.isFinal(value) {
			o.raw(value)
			return nil
		}
		*in = before
	}
	return w.converted(t)
}

func (w *connectWriter) converted(t *connectType) error {
	in, o := &w.in, w.out
	switch t.kind {
	case connectBoolean:
		if err := expectKind(in, rawjson.Boolean); err != nil {
			return err
		}
		o.raw(in.Value())
	case connectInteger:
		v, err := w.integer(t.bits)
		if err != nil {
			return err
		}
		if t.temporal != nil {
			return o.temporal(v, *t.temporal)
		}
		o.integer(v)
	case connectFloat:
		return w.float(t.bits)
	case connectString:
		if err := expectKind(in, rawjson.String); err != nil {
			return err
		}
		return o.textAs(in.Text(&w.text), t.form)
	case connectBytes:
		if err := w.readBinary(); err != nil {
			return err
		}
		o.bytes(w.binary)
	case connectDecimal:
		if in.Kind() == rawjson.Number {
			return o.rescaled(in.Value(), t.decimal)
		}
		if err := w.readBinary(); err != nil {
			return err
		}
		return o.unscaled(w.binary, t.decimal)
	case connectVariableDecimal:
		return w.variableDecimal()
	case connectMap:
		return w.object(t)
	case connectStruct:
		return w.structure(t)
	default:
		return w.array(t)
	}
	return nil
}

func (w *connectWriter) integer(bits int) (int64, error) {
	if err := expectKind(&w.in, rawjson.Number); err != nil {
		return 0, err
	}
	v, err := strconv.ParseInt(string(w.in.Value()), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("a number is not an int%d", bits)
	}
	return v, nil
}

func (w *connectWriter) float(bits int) error {
	wrongKind := w.in.Kind() != rawjson.Number
	text := w.in.Value()
	switch string(text) {
	case `"NaN"`, `"Infinity"`, `"-Infinity"`:
	default:
		if _, err := strconv.ParseFloat(string(text), bits); wrongKind || err != nil {
			return fmt.Errorf("a value is not a float%d", bits)
		}
	}
	w.out.raw(text)
	return nil
}

func (w *connectWriter) readBinary() (err error) {
	if err := expectKind(&w.in, rawjson.String); err != nil {
		return err
	}
	if w.binary, err = base64.StdEncoding.AppendDecode(w.binary[:0], w.in.Text(&w.text)); err != nil {
		return errors.New("bytes are not in padded base64")
	}
	return nil
}

var errVariableDecimal = errors.New(`a VariableScaleDecimal must have exactly the fields "scale" and "value"`)

func (w *connectWriter) variableDecimal() error {
	err := expectKind(&w.in, rawjson.Object)
	var scale int64
	fields := 0
	for ; err == nil && w.in.More(); fields++ {
		switch string(w.in.Name(&w.text)) {
		case "scale":
			scale, err = w.integer(32)
		case "value":
			err = w.readBinary()
		default:
			err = errVariableDecimal
		}
	}
	if err != nil {
		return err
	}
	if fields != 2 {
		return errVariableDecimal
	}
	return w.out.unscaled(w.binary, decimalType{scale: int(scale)})
}

func (w *connectWriter) object(t *connectType) error {
	if err := expectKind(&w.in, rawjson.Object); err != nil {
		return err
	}
	o := w.out
	o.char('{')
	for i := 0; w.in.More(); i++ {
		o.validText(w.in.Name(&w.text))
		o.char(':')
		if err := w.value(t.items); err != nil {
			return inItem(i, err)
		}
		o.char(',')
	}
	o.end('}')
	return nil
}

// array reads an array, or a map that is written as one.
func (w *connectWriter) array(t *connectType) error {
	if err := expectKind(&w.in, rawjson.Array); err != nil {
		return err
	}
	o := w.out
	firstKey := len(o.keys)
	if t.kind == connectPairMap {
		o.char('{')
	} else {
		o.char('[')
	}
	for i := 0; w.in.More(); i++ {
		var err error
		if t.kind == connectArray {
			err = w.value(t.items)
		} else {
			err = w.pair(t)
		}
		if err != nil {
			return inItem(i, err)
		}
		o.char(',')
	}
	if t.kind == connectPairMap {
		return o.endMap(firstKey)
	}
	o.end(']')
	return nil
}

var errPair = errors.New("a map's entry is not a [key, value] pair")

func (w *connectWriter) pair(t *connectType) error {
	in, o := &w.in, w.out
	if in.Peek() != '[' || !in.More() {
		return errPair
	}
	start := len(o.buf)
	if t.kind == connectPairList {
		o.literal(`{"key":`)
	}
	if err := w.value(t.keys); err != nil {
		return err
	}
	if !in.More() {
		return errPair
	}
	if t.kind == connectPairList {
		o.literal(`,"value":`)
	} else {
		o.endKey(start)
	}
	if err := w.value(t.items); err != nil {
		return err
	}
	if in.More() {
		return errPair
	}
	if t.kind == connectPairList {
		o.char('}')
	}
	return nil
}

func (w *connectWriter) structure(t *connectType) error {
	in, o := &w.in, w.out
	if err := expectKind(in, rawjson.Object); err != nil {
		return err
	}
	first := len(w.seen)
	for range t.fields {
		w.seen = append(w.seen, false)
	}
	o.char('{')
	for i := 0; in.More(); i++ {
		if i >= len(t.fields) || !in.Expect(t.fields[i].prefix) {
			name, known := in.Name(&w.text), false
			if i, known = t.byName[string(name)]; !known {
				return inField(string(name), errUndeclared)
			}
		}
		w.seen[first+i] = true
		if err := w.field(&t.fields[i]); err != nil {
			return err
		}
	}
	for i := range t.fields {
		if !w.seen[first+i] {
			if err := w.absent(&t.fields[i]); err != nil {
				return err
			}
		}
	}
	w.seen = w.seen[:first]
	o.end('}')
	return o.checkSize()
}

func (w *connectWriter) field(f *connectField) error {
	w.out.literal(f.prefix)
	if err := w.value(f.typ); err != nil {
		return inField(f.name, err)
	}
	w.out.char(',')
	return nil
}

// absent gives a field that the payload leaves out its default, if it has one.
func (w *connectWriter) absent(f *connectField) error {
	if f.fallback == nil {
		if f.typ.schema.Optional {
			return nil
		}
		return inField(f.name, errRequired)
	}
	payload := w.in
	w.in = rawjson.NewCursor(f.fallback)
	err := w.field(f)
	w.in = payload
	return err
}
