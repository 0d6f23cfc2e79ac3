package transform

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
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
			b.changeAt(root, field, &replacement{[]byte(texts[field]), rawjson.AppendString(nil, texts[field])}, false)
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

func (blank) apply(_ *Runner, dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	return appendBlank(dst, old, schema), nil
}

func appendBlank(dst, old []byte, schema *connectors.Schema) []byte {
	switch kind := typeOf(schema); {
	case rawjson.IsNull(old):
		return append(dst, jsonNull...)
	case kind == connectors.TypeStruct && rawjson.IsObject(old):
		dst = append(dst, '{')
		m := rawjson.Iterate(old)
		for m.Next() {
			// A name that the schema lacks may be data itself, as a map's is.
			if inner := fieldSchema(schema, string(m.Name())); inner != nil {
				dst = append(append(appendComma(dst), m.QuotedName()...), ':')
				dst = appendBlank(dst, m.Value(), inner)
			}
		}
		return append(dst, '}')
	case kind == connectors.TypeUUID:
		return append(dst, `"00000000-0000-0000-0000-000000000000"`...)
	case kind == connectors.TypeDecimal:
		return new(decimal.Number).AppendFixed(dst, max(schema.Scale, 0))
	case isTemporal(kind):
		return appendTemporal(dst, time.Unix(0, 0).UTC(), kind, max(schema.Scale, 3))
	case isFloat(kind), rawjson.KindOf(old) == rawjson.Number && bytes.ContainsAny(old, ".eE"):
		return append(dst, "0.0"...)
	case rawjson.KindOf(old) == rawjson.Number:
		return append(dst, '0')
	case rawjson.KindOf(old) == rawjson.Boolean:
		return append(dst, "false"...)
	case rawjson.IsArray(old):
		return append(dst, "[]"...)
	case rawjson.IsObject(old):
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

func (c *replacement) apply(_ *Runner, dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	switch kind := typeOf(schema); {
	case rawjson.IsNull(old):
		return append(dst, jsonNull...), nil
	case rawjson.KindOf(old) == rawjson.Number || isFloat(kind):
		replaced, err := appendNumberAs(dst, c.text, schema)
		if err != nil {
			return nil, fmt.Errorf("the replacement does not fit this number, as %w; cast the field to string first, or mask it with a list", err)
		}
		return replaced, nil
	case rawjson.IsString(old) && !isTemporal(kind) && kind != connectors.TypeBytes:
		return append(dst, c.quoted...), nil
	}
	return nil, errors.New("only a string or a number takes a replacement; mask this field with a list, as in mask: [name]")
}
