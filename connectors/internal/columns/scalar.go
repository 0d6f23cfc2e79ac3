package columns

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// Converter turns valid JSON into a column's value, which may point into raw or into the arena.
// Every format takes its values as Parquet's, since those hold any scalar without allocating.
type Converter func(raw []byte, arena *Arena) (parquet.Value, error)

// Arena holds the bytes of values until they are written.
type Arena []byte

// Keep takes the arena with bytes appended, and returns those bytes.
func (a *Arena) Keep(grown []byte) []byte {
	added := grown[len(*a):]
	*a = grown
	return added
}

// Rules say how single values are stored.
type Rules struct {
	// Portable avoids the types that some query engines refuse.
	Portable bool
	// Truncate drops the digits of a time that its column cannot hold. Nothing else is ever cut or rounded.
	Truncate bool
}

// Scalar is a column's type as it is stored, and the way to its values.
type Scalar struct {
	Type connectors.Type
	// Precision is a decimal's. Scale is a decimal's, or a time's digits: 3, 6 or 9.
	Precision, Scale int
	// Size is the bytes of a decimal that is too long for an integer.
	Size    int
	Convert Converter
}

var errNotString = errors.New("it is not a string")

// ScalarOf returns how a schema's values are stored in one column. That is as JSON if no other type will do.
func ScalarOf(schema *connectors.Schema, rules Rules) Scalar {
	switch kind := schema.Type; kind {
	case connectors.TypeDecimal:
		return decimalScalar(schema.Precision, schema.Scale, rules)
	case connectors.TypeTime:
		return timeScalar(schema.Scale, rules)
	case connectors.TypeTimestamp, connectors.TypeLocalTimestamp:
		return timestampScalar(kind, schema.Scale, rules)
	case connectors.TypeUUID:
		if rules.Portable {
			return asText(convertUUID)
		}
	}
	if convert := converters[schema.Type]; convert != nil {
		return Scalar{Type: schema.Type, Convert: convert}
	}
	if rules.Portable {
		return Scalar{Type: connectors.TypeString, Convert: convertJSON}
	}
	return Scalar{Type: connectors.TypeAny, Convert: convertJSON}
}

var converters = map[connectors.Type]Converter{
	connectors.TypeBool:    convertBool,
	connectors.TypeInt8:    integerConverter(math.MaxInt, 0, 8),
	connectors.TypeInt16:   integerConverter(math.MaxInt, 0, 16),
	connectors.TypeInt32:   integerConverter(math.MaxInt, 0, 32),
	connectors.TypeInt64:   integerConverter(math.MaxInt, 0, 64),
	connectors.TypeFloat32: floatConverter(32),
	connectors.TypeFloat64: floatConverter(64),
	connectors.TypeString:  convertString,
	connectors.TypeBytes:   convertBytes,
	connectors.TypeUUID:    convertUUID,
	connectors.TypeDate:    convertDate,
}

// IsJSON reports whether a column at some depth holds its values as JSON text.
func IsJSON(schema *connectors.Schema, depth int) bool {
	switch schema.Type {
	case connectors.TypeStruct:
		return depth >= MaxDepth || len(schema.Fields) == 0 // Parquet has no group without fields
	case connectors.TypeArray, connectors.TypeMap, connectors.TypeDecimal, connectors.TypeTime, connectors.TypeTimestamp, connectors.TypeLocalTimestamp:
		return depth >= MaxDepth
	}
	return depth >= MaxDepth || converters[schema.Type] == nil
}

// asText stores a string as it is written, if check takes it.
func asText(check Converter) Scalar {
	return Scalar{Type: connectors.TypeString, Convert: func(raw []byte, arena *Arena) (parquet.Value, error) {
		if _, err := check(raw, arena); err != nil {
			return parquet.Value{}, err
		}
		return convertString(raw, arena)
	}}
}

func convertJSON(raw []byte, _ *Arena) (parquet.Value, error) {
	return parquet.ByteArrayValue(raw), nil
}

func convertBool(raw []byte, _ *Arena) (parquet.Value, error) {
	if raw[0] != 't' && raw[0] != 'f' {
		return parquet.Value{}, errors.New("it is neither true nor false")
	}
	return parquet.BooleanValue(raw[0] == 't'), nil
}

func unquote(raw []byte, arena *Arena) ([]byte, error) {
	if raw[0] != '"' {
		return nil, errNotString
	}
	return rawjson.Unquote(raw, (*[]byte)(arena))
}

func convertString(raw []byte, arena *Arena) (parquet.Value, error) {
	text, err := unquote(raw, arena)
	return parquet.ByteArrayValue(text), err
}

func convertBytes(raw []byte, arena *Arena) (parquet.Value, error) {
	text, err := unquote(raw, arena)
	if err != nil {
		return parquet.Value{}, err
	}
	grown, err := base64.StdEncoding.AppendDecode(*arena, text)
	if err != nil {
		return parquet.Value{}, errors.New("it is not standard, padded base64")
	}
	return parquet.ByteArrayValue(arena.Keep(grown)), nil
}

func convertUUID(raw []byte, arena *Arena) (parquet.Value, error) {
	text, err := unquote(raw, arena)
	if err != nil {
		return parquet.Value{}, err
	}
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return parquet.Value{}, errNotUUID
	}
	grown := []byte(*arena)
	for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		if grown, err = hex.AppendDecode(grown, group); err != nil {
			return parquet.Value{}, errNotUUID
		}
	}
	return parquet.FixedLenByteArrayValue(arena.Keep(grown)), nil
}

var errNotUUID = errors.New("it is not hex digits in groups of 8-4-4-4-12")
