package decode

import (
	"bytes"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
)

// jsonSchemaCodec passes JSON on unchanged, with a typed schema if it fits one.
type jsonSchemaCodec struct{ root *jsonType }

func (c jsonSchemaCodec) decode(d *Decoder, f frame) ([]byte, *connectors.Schema, error) {
	json, err := d.scanner.compact(f.payload)
	if err != nil || c.root.kind == "" {
		return json, nil, err
	}
	check := fitCheck{in: cursor{json: json}}
	if err := check.value(c.root); err != nil {
		return nil, nil, err
	}
	if check.loose {
		// Not nil: a sink that needs types takes that for a wrong config, and stops.
		return json, &anySchema, nil
	}
	return json, &c.root.schema, nil
}

// fitCheck makes sure that a typed schema tells the truth about a record.
type fitCheck struct {
	in cursor
	// loose is set by what JSON Schema allows but the typed schema cannot describe.
	loose bool
}

func (c *fitCheck) value(t *jsonType) error {
	in := &c.in
	if t.kind == "" || t.nullable && in.peek() == 'n' {
		in.value()
		return nil
	}
	if err := in.expect(t.kind); err != nil {
		return err
	}
	fits := true
	switch t.schema.Type {
	case connectors.TypeStruct:
		return c.structure(t)
	case connectors.TypeArray, connectors.TypeMap:
		for i := 0; in.more(); i++ {
			if t.kind == jsonObject {
				in.key()
			}
			if err := c.value(t.items); err != nil {
				return inItem(i, err)
			}
		}
	case connectors.TypeInt64:
		_, err := strconv.ParseInt(string(in.value()), 10, 64)
		fits = err == nil
	case connectors.TypeFloat64:
		fits = fitsFloat64(in.value())
	case connectors.TypeTimestamp:
		fits = isTimestamp(in.text())
	case connectors.TypeDate:
		fits = isDate(in.text())
	case connectors.TypeUUID:
		fits = isUUID(in.text())
	default:
		in.value()
	}
	c.loose = c.loose || !fits
	return nil
}

func (c *fitCheck) structure(t *jsonType) error {
	in := &c.in
	start, required := in.at, 0
	for in.more() {
		name := in.key()
		p, declared := t.properties[string(name)]
		if !declared {
			if t.closed {
				return inField(string(name), errUndeclared)
			}
			c.loose = true
			in.value()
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
	for in.at = start; in.more(); in.value() {
		present[string(in.key())] = true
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
	var written, text, kept [32]byte
	v, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return false
	}
	want := significantDigits(written[:0], number)
	if len(want) > mostDigits {
		return false
	}
	printed := strconv.AppendFloat(text[:0], v, 'e', len(want)-1, 64)
	return bytes.Equal(want, significantDigits(kept[:0], printed))
}

func significantDigits(buf, number []byte) []byte {
	_, digits, _, err := splitNumber(buf, number)
	if err != nil {
		return number
	}
	return bytes.Trim(digits, "0")
}
