package transform

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

type castSpec struct {
	Cast any `yaml:"cast" doc:"Changes types: a map from each path to its type, or one type for the whole key or value."`
	Target
}

func (s castSpec) build(b *builder) action {
	if name, whole := options.Text(s.Cast); whole {
		return b.changing(s.In, b.castTo(name))
	}
	root := &patch{}
	var names map[string]string
	if b.decode(s.Cast, &names) {
		b.needSome(len(names), "{price: float64}")
		for _, field := range sortedKeys(names) {
			b.changeAt(root, field, b.castTo(names[field], field), false)
		}
	}
	return b.patching(s.In, root)
}

var castTypes = []string{"int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string"}

func (b *builder) castTo(name string, at ...string) cast {
	to := strings.ToLower(name)
	if to == "boolean" || to == "bool" {
		return cast(connectors.TypeBool)
	}
	if !slices.Contains(castTypes, to) {
		b.fail(fmt.Errorf("must be one of %s (got %q); for times, use convert_timestamp", strings.Join(castTypes, ", "), name), at...)
	}
	return cast(to)
}

// cast is a change of type that keeps the value.
type cast connectors.Type

func (c cast) retype(old *connectors.Schema) (*connectors.Schema, error) {
	return retyped(old, connectors.Type(c)), nil
}

func (c cast) apply(_ *Runner, dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	if rawjson.IsNull(old) {
		return append(dst, jsonNull...), nil
	}
	if rawjson.IsObject(old) || rawjson.IsArray(old) {
		return nil, fmt.Errorf("cannot cast %s; name a field inside it", rawjson.KindOf(old))
	}
	dst, err := c.convert(dst, old, schema)
	if err != nil {
		return nil, fmt.Errorf("cannot cast %s to %s, as %w; choose a type that holds it, such as string", rawjson.KindOf(old), string(c), err)
	}
	return dst, nil
}

func (c cast) convert(dst, old []byte, schema *connectors.Schema) ([]byte, error) {
	from, to, text := typeOf(schema), connectors.Type(c), textOf(old)
	var buf [24]byte
	switch {
	case to == connectors.TypeString:
		return appendAsString(dst, old, from), nil
	case from == connectors.TypeBytes:
		return nil, errors.New("it holds bytes")
	case isTemporal(from):
		count, err := temporalCount(textOf(old), schema)
		if err != nil {
			return nil, err
		}
		text = strconv.AppendInt(buf[:0], count, 10)
	case rawjson.KindOf(old) == rawjson.Boolean && old[0] == 't':
		text = append(buf[:0], '1')
	case rawjson.KindOf(old) == rawjson.Boolean:
		text = append(buf[:0], '0')
	}
	switch {
	case to == connectors.TypeBool:
		truth, err := toBool(text)
		return strconv.AppendBool(dst, truth), err
	case isFloat(to):
		f, err := toFloat(bytes.TrimSpace(text), bitsOf(to))
		return appendFloat(dst, f, bitsOf(to)), err
	}
	n, err := decimal.ParseInt(text, bitsOf(to))
	return strconv.AppendInt(dst, n, 10), err
}

func appendAsString(dst, old []byte, from connectors.Type) []byte {
	if rawjson.IsString(old) {
		return append(dst, old...)
	}
	if isFloat(from) {
		if f, err := strconv.ParseFloat(string(old), bitsOf(from)); err == nil {
			return append(appendFloatText(append(dst, '"'), f, bitsOf(from)), '"')
		}
	}
	return append(append(append(dst, '"'), old...), '"')
}

func toBool(text []byte) (bool, error) {
	if d, ok := decimal.Parse(text); ok && d.Places() <= 0 {
		return d.Sign() != 0, nil
	}
	truth := bytes.EqualFold(text, []byte("true"))
	if !truth && !bytes.EqualFold(text, []byte("false")) {
		return false, errors.New("it is not true, false or a whole number")
	}
	return truth, nil
}
