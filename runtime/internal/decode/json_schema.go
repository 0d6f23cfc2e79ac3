package decode

import (
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// jsonSchemaCodec passes JSON on unchanged, with a typed schema if it fits one.
type jsonSchemaCodec struct{ root *jsonType }

func (c jsonSchemaCodec) decode(d *Decoder, f frame) ([]byte, *connectors.Schema, error) {
	json, err := compact(&d.scanner, f.payload)
	if err != nil || c.root.kind == "" {
		return json, nil, err
	}
	check := fitCheck{in: rawjson.NewCursor(json)}
	if err := check.value(c.root); err != nil {
		return nil, nil, err
	}
	if check.loose {
		// A nil schema would stop a sink that needs types, which takes it for a wrong config.
		return json, &anySchema, nil
	}
	return json, &c.root.schema, nil
}

// fitCheck checks that a record matches the typed schema that a sink would get with it.
type fitCheck struct {
	in   rawjson.Cursor
	text []byte // strings with their escapes undone
	// loose is set if the record is valid by its JSON Schema, but the typed schema cannot describe it.
	loose bool
}

func (c *fitCheck) value(t *jsonType) error {
	in := &c.in
	if t.kind == "" || t.nullable && in.Peek() == 'n' {
		in.Value()
		return nil
	}
	if err := expectKind(in, t.kind); err != nil {
		return err
	}
	fits := true
	switch t.schema.Type {
	case connectors.TypeStruct:
		return c.structure(t)
	case connectors.TypeArray, connectors.TypeMap:
		for i := 0; in.More(); i++ {
			if t.kind == rawjson.Object {
				in.Name(&c.text)
			}
			if err := c.value(t.items); err != nil {
				return inItem(i, err)
			}
		}
	case connectors.TypeInt64:
		_, err := strconv.ParseInt(string(in.Value()), 10, 64)
		fits = err == nil
	case connectors.TypeFloat64:
		fits = fitsFloat64(in.Value())
	case connectors.TypeTimestamp:
		fits = isTimestamp(in.Text(&c.text))
	case connectors.TypeDate:
		fits = isDate(in.Text(&c.text))
	case connectors.TypeUUID:
		fits = isUUID(in.Text(&c.text))
	default:
		in.Value()
	}
	c.loose = c.loose || !fits
	return nil
}

func (c *fitCheck) structure(t *jsonType) error {
	in := &c.in
	start, required := *in, 0
	for in.More() {
		name := in.Name(&c.text)
		p, declared := t.properties[string(name)]
		if !declared {
			if t.closed {
				return inField(string(name), errUndeclared)
			}
			c.loose = true
			in.Value()
			continue
		}
		if err := c.value(p.typ); err != nil {
			return inField(p.name, err)
		}
		if p.required {
			required++
		}
	}
	if required == len(t.required) {
		return nil
	}
	present := make(map[string]bool)
	for ; start.More(); start.Value() {
		present[string(start.Name(&c.text))] = true
	}
	for _, name := range t.required {
		if !present[name] {
			return inField(name, errRequired)
		}
	}
	return nil
}

// fitsFloat64 reports whether every digit of a number comes back from a float64.
func fitsFloat64(number []byte) bool {
	const mostDigits = 17
	v, err := strconv.ParseFloat(string(number), 64)
	n, syntax := parseNumber(number)
	return err == nil && syntax == nil && n.Len() <= mostDigits && n.IsRounded(v, 64)
}
