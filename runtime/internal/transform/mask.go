package transform

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

type maskSpec struct {
	Mask any `yaml:"mask" doc:"Hides fields: a list of paths to blank, or a map from each path to its replacement."`
	Target
}

func (s maskSpec) build(b *builder) action {
	root := &patch{}
	var texts map[string]string
	var fields []string
	if _, isMap := s.Mask.(map[string]any); isMap && b.decode(s.Mask, &texts) {
		b.needSome(len(texts), `{ssn: "***"}`)
		for _, field := range sortedKeys(texts) {
			b.changeAt(root, field, &replacement{[]byte(texts[field]), appendString(nil, texts[field])}, false)
		}
	} else if !isMap && b.decode(s.Mask, &fields) {
		for _, field := range b.paths(fields) {
			root.descend(field).change = blank{}
		}
	}
	return b.patching(s.In, root)
}

// blank is a change to the zero of the value's type.
type blank struct{}

func (blank) retype(old *connectors.Schema) (*connectors.Schema, error) { return old, nil }

func (blank) apply(dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	return appendBlank(dst, old, schema), nil
}

func appendBlank(dst, old []byte, schema *connectors.Schema) []byte {
	switch kind := typeOf(schema); {
	case isNull(old):
		return append(dst, jsonNull...)
	case kind == connectors.TypeStruct && isObject(old):
		dst = append(dst, '{')
		for m := (members{object: old}); m.next(); {
			// A name that the schema lacks may be data itself, as a map's is.
			if inner := fieldSchema(schema, string(unescape(m.rawName()))); inner != nil {
				dst = appendBlank(append(appendComma(dst), old[m.start:m.colon+1]...), m.value(), inner)
			}
		}
		return append(dst, '}')
	case kind == connectors.TypeUUID:
		return append(dst, `"00000000-0000-0000-0000-000000000000"`...)
	case kind == connectors.TypeDecimal:
		return decimal{}.appendFixed(dst, max(schema.Scale, 0))
	case isTemporal(kind):
		return appendTemporal(dst, time.Unix(0, 0).UTC(), kind, max(schema.Scale, 3))
	case isFloat(kind), isNumber(old) && bytes.ContainsAny(old, ".eE"):
		return append(dst, "0.0"...)
	case isNumber(old):
		return append(dst, '0')
	case isBool(old):
		return append(dst, "false"...)
	case isArray(old):
		return append(dst, "[]"...)
	case isObject(old):
		return append(dst, "{}"...)
	}
	return append(dst, `""`...)
}

// replacement is a change to the user's text, read as the value's type.
type replacement struct{ text, quoted []byte }

func (*replacement) retype(old *connectors.Schema) (*connectors.Schema, error) {
	if old.Type == connectors.TypeUUID {
		return retyped(old, connectors.TypeString), nil
	}
	return old, nil
}

func (c *replacement) apply(dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	switch kind := typeOf(schema); {
	case isNull(old):
		return append(dst, jsonNull...), nil
	case isNumber(old) || isFloat(kind):
		replaced, err := c.appendNumber(dst, schema)
		if err != nil {
			return nil, fmt.Errorf("the replacement does not fit this number, as %w; cast the field to string first, or mask it with a list", err)
		}
		return replaced, nil
	case isString(old) && !isTemporal(kind) && kind != connectors.TypeBytes:
		return append(dst, c.quoted...), nil
	}
	return nil, errors.New("only a string or a number takes a replacement; mask this field with a list, as in mask: [name]")
}

// maxReplacementDigits stops a replacement such as 1e999999 being written out.
const maxReplacementDigits = 1000

func (c *replacement) appendNumber(dst []byte, schema *connectors.Schema) ([]byte, error) {
	kind := typeOf(schema)
	if isFloat(kind) {
		f, err := toFloat(c.text, bitsOf(kind))
		return appendFloat(dst, f, bitsOf(kind)), err
	}
	if bitsOf(kind) > 0 {
		n, err := toInt(c.text, bitsOf(kind))
		return strconv.AppendInt(dst, n, 10), err
	}
	d, ok := parseDecimal(c.text)
	if !ok {
		return nil, errNotNumber
	}
	scale, most := max(d.len()-d.point, 0), maxReplacementDigits
	if kind == connectors.TypeDecimal {
		if schema.Scale >= 0 && scale > schema.Scale {
			return nil, errRounded
		}
		if scale = max(scale, schema.Scale); schema.Precision > 0 {
			most = schema.Precision
		}
	}
	if max(d.point, 0)+scale > most {
		return nil, errRange
	}
	return d.appendFixed(dst, scale), nil
}
