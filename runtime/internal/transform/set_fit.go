package transform

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// appendFitted appends a result in the form of its inferred schema. Arithmetic knows nothing of
// schemas, so here a decimal gets its scale and a float is rounded. Sinks trust a schema, so what does not fit is an error.
func appendFitted(dst, json []byte, schema *connectors.Schema) ([]byte, error) {
	kind, got := typeOf(schema), rawjson.KindOf(json)
	switch {
	case kind == connectors.TypeAny, got == rawjson.Null && schema.Optional, isFloat(kind) && decimal.IsNonFinite(textOf(json)):
	case got != kindOfType(kind):
		return nil, errors.New("it has " + string(got) + " in place of " + string(kindOfType(kind)))
	case got == rawjson.Number:
		return appendFittedNumber(dst, json, schema)
	case got == rawjson.Object || got == rawjson.Array:
		return appendFittedMembers(dst, json, schema)
	}
	return append(dst, json...), nil
}

func kindOfType(t connectors.Type) rawjson.Kind {
	switch {
	case t == connectors.TypeBool:
		return rawjson.Boolean
	case t == connectors.TypeDecimal || bitsOf(t) > 0:
		return rawjson.Number
	case t == connectors.TypeArray:
		return rawjson.Array
	case t == connectors.TypeStruct || t == connectors.TypeMap:
		return rawjson.Object
	}
	return rawjson.String
}

// appendFittedNumber keeps the bytes of a number that is already in its type's form, as a copied one is.
func appendFittedNumber(dst, json []byte, schema *connectors.Schema) ([]byte, error) {
	n, _ := decimal.Parse(json)
	if bits := bitsOf(schema.Type); isFloat(schema.Type) {
		f, err := strconv.ParseFloat(string(json), bits)
		if err != nil {
			return nil, decimal.ErrRange
		} else if !n.IsShortest(f, bits) {
			return appendFloat(dst, f, bits), nil
		}
	} else if bits > 0 || bytes.ContainsAny(json, "eE") || schema.Scale >= 0 && n.Scale != schema.Scale ||
		schema.Precision > 0 && n.Point+n.Scale > schema.Precision {
		return appendNumberAs(dst, json, schema)
	}
	return append(dst, json...), nil
}

func appendFittedMembers(dst, json []byte, schema *connectors.Schema) (_ []byte, err error) {
	dst = append(dst, json[0])
	for m, at := rawjson.Iterate(json), 0; m.Next(); at++ {
		inner := itemSchema(schema)
		if dst = appendComma(dst); rawjson.IsObject(json) {
			dst = append(append(dst, m.QuotedName()...), ':')
			if at < len(schema.Fields) && schema.Fields[at].Name == string(m.Name()) {
				inner = schema.Fields[at].Schema // the usual case, without a search
			} else if inner = fieldSchema(schema, string(m.Name())); inner == nil {
				return nil, fmt.Errorf("it has a field %.80q", m.Name())
			}
		}
		if dst, err = appendFitted(dst, m.Value(), inner); err != nil {
			return nil, err
		}
	}
	return append(dst, json[len(json)-1]), nil
}
