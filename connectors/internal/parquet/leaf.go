package parquet

import (
	"encoding/base64"
	"encoding/hex"
	"errors"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// converter turns valid JSON into a column's value. It never rounds or cuts.
// The value may point into raw or into the arena.
type converter func(raw []byte, arena *arena) (parquet.Value, error)

// arena holds the bytes of values until their rows are written.
type arena []byte

func (a *arena) keep(grown []byte) []byte {
	added := grown[len(*a):]
	*a = grown
	return added
}

var errNotString = errors.New("it is not a string")

// leafOf returns a column's node and converter, and its type, which is any for an unknown kind.
func leafOf(kind connectors.Type, precision, scale int, truncate bool) (connectors.Type, parquet.Node, converter) {
	node, convert := parquet.JSON(), converter(convertJSON)
	switch kind {
	case connectors.TypeBool:
		node, convert = parquet.Leaf(parquet.BooleanType), convertBool
	case connectors.TypeInt8:
		node, convert = integerLeaf(8)
	case connectors.TypeInt16:
		node, convert = integerLeaf(16)
	case connectors.TypeInt32:
		node, convert = integerLeaf(32)
	case connectors.TypeInt64:
		node, convert = integerLeaf(64)
	case connectors.TypeFloat32:
		node, convert = parquet.Leaf(parquet.FloatType), floatConverter(32)
	case connectors.TypeFloat64:
		node, convert = parquet.Leaf(parquet.DoubleType), floatConverter(64)
	case connectors.TypeDecimal:
		node, convert = decimalLeaf(precision, scale)
	case connectors.TypeString:
		node, convert = parquet.String(), convertString
	case connectors.TypeBytes:
		node, convert = parquet.Leaf(parquet.ByteArrayType), convertBytes
	case connectors.TypeUUID:
		node, convert = parquet.UUID(), convertUUID
	case connectors.TypeDate:
		node, convert = parquet.Date(), convertDate
	case connectors.TypeTime:
		node, convert = timeLeaf(scale, truncate)
	case connectors.TypeTimestamp, connectors.TypeLocalTimestamp:
		node, convert = timestampLeaf(scale, kind == connectors.TypeTimestamp, truncate)
	default:
		kind = connectors.TypeAny
	}
	return kind, shortIndexed(node), convert
}

func convertJSON(raw []byte, _ *arena) (parquet.Value, error) {
	return parquet.ByteArrayValue(raw), nil
}

func convertBool(raw []byte, _ *arena) (parquet.Value, error) {
	if raw[0] != 't' && raw[0] != 'f' {
		return parquet.Value{}, errors.New("it is neither true nor false")
	}
	return parquet.BooleanValue(raw[0] == 't'), nil
}

func unquote(raw []byte, arena *arena) ([]byte, error) {
	if raw[0] != '"' {
		return nil, errNotString
	}
	return rawjson.Unquote(raw, (*[]byte)(arena))
}

func convertString(raw []byte, arena *arena) (parquet.Value, error) {
	text, err := unquote(raw, arena)
	return parquet.ByteArrayValue(text), err
}

func convertBytes(raw []byte, arena *arena) (parquet.Value, error) {
	text, err := unquote(raw, arena)
	if err != nil {
		return parquet.Value{}, err
	}
	grown, err := base64.StdEncoding.AppendDecode(*arena, text)
	if err != nil {
		return parquet.Value{}, errors.New("it is not standard, padded base64")
	}
	return parquet.ByteArrayValue(arena.keep(grown)), nil
}

func convertUUID(raw []byte, arena *arena) (parquet.Value, error) {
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
	return parquet.FixedLenByteArrayValue(arena.keep(grown)), nil
}

var errNotUUID = errors.New("it is not hex digits in groups of 8-4-4-4-12")
