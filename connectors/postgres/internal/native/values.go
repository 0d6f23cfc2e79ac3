package native

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxScale bounds the zeros that a decimal's scale can add.
const maxScale = 150_000

// Append writes a value that is not null as PostgreSQL reads the type, or its elements' type.
// It does not check that the value fits the type's size.
func Append(out, value []byte, from *debezium.Type, to Type) (_ []byte, err error) {
	text := value
	if rawjson.IsString(value) {
		var space []byte
		if text, err = rawjson.Unquote(value, &space); err != nil {
			return out, err
		}
	}
	switch count, counted := counts[from.Name]; {
	case counted && integerDigits[to.Name] == 0:
		return count.append(out, text, to)
	case from.Name == decimalName && rawjson.IsString(value):
		scale, _ := from.Parameter("scale")
		return appendDecimal(out, text, scale)
	case from.Name == variableName && rawjson.IsObject(value):
		scale, err := strconv.Atoi(string(rawjson.Member(value, "scale")))
		if err != nil {
			return out, errors.New("a VariableScaleDecimal has no scale")
		}
		return appendDecimal(out, bytes.Trim(rawjson.Member(value, "value"), `"`), scale)
	case from.Base == "bytes" && rawjson.IsString(value):
		return appendBinary(out, text, to)
	case value[0] == '-' && isUnsigned64(from):
		n, err := strconv.ParseInt(string(value), 10, 64)
		return strconv.AppendUint(out, uint64(n), 10), err
	case to.Name == "hstore":
		return appendHstore(out, text)
	case rawjson.IsObject(value):
		return appendObject(out, value, to)
	case from.Base == "float" && to.Name == "float8":
		// The source has widened the column, and with it this value.
		if f, err := strconv.ParseFloat(string(text), 32); err == nil && !rawjson.IsString(value) {
			return strconv.AppendFloat(out, f, 'g', -1, 64), nil
		}
	case rawjson.KindOf(value) == rawjson.Boolean && (to.Name == "bit" || to.Name == "varbit" || integerDigits[to.Name] > 0):
		return append(out, "01"[bytes.Count(value, []byte("t"))]), nil
	case to.Name == "bytea":
		return out, errors.New("the value is not binary; use a text column, or set binary.handling.mode=bytes on the source")
	case isTemporal(to.Name) && !rawjson.IsString(value):
		return out, fmt.Errorf("%.40s is a plain number in the source; use a column for numbers", value)
	case to.Name == "date" || to.Name == "timestamp" || to.Name == "timestamptz":
		return AppendISO(out, text, to)
	}
	return append(out, text...), nil
}

func isBase64(text []byte) bool {
	_, err := base64.StdEncoding.AppendDecode(nil, text)
	return err == nil
}

var errBase64 = errors.New("the value is not in base64")

func appendDecimal(out, encoded []byte, scale int) ([]byte, error) {
	var space [24]byte
	unscaled, err := base64.StdEncoding.AppendDecode(space[:0], encoded)
	if err != nil || len(unscaled) == 0 {
		return out, errBase64
	}
	if max(scale, -scale) > maxScale || len(unscaled) > maxScale {
		return out, fmt.Errorf("the decimal has more than %d digits", maxScale)
	}
	n := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 { // two's complement
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n)
		out = append(out, '-')
	}
	start := len(out)
	out = n.Append(out, 10)
	if scale <= 0 {
		return append(out, bytes.Repeat([]byte("0"), -scale)...), nil
	}
	if missing := scale + 1 - (len(out) - start); missing > 0 {
		out = slices.Insert(out, start, bytes.Repeat([]byte("0"), missing)...)
	}
	return slices.Insert(out, len(out)-scale, '.'), nil
}

func appendBinary(out, encoded []byte, to Type) ([]byte, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	switch {
	case err != nil:
		return out, errBase64
	case to.Name == "bytea":
		return hex.AppendEncode(append(out, `\x`...), data), nil
	case to.Name == "bit" || to.Name == "varbit":
		return appendBits(out, data, to), nil
	case !utf8.Valid(data):
		return out, errors.New("the value is binary; use a bytea column")
	}
	// With include.unknown.datatypes, these are the bytes of the source's own text.
	return append(out, data...), nil
}

// appendBits takes the lowest byte first. Debezium does not say how many zeros led a varbit.
func appendBits(out, data []byte, to Type) []byte {
	slices.Reverse(data)
	n := new(big.Int).SetBytes(data)
	length := n.BitLen()
	if to.Name == "bit" {
		length = max(length, to.Size)
	}
	for i := length - 1; i >= 0; i-- {
		out = append(out, '0'+byte(n.Bit(i)))
	}
	return out
}

// appendHstore takes an object, which may have come as a string.
func appendHstore(out, object []byte) ([]byte, error) {
	object, err := new(rawjson.Scanner).Compact(object, rawjson.MaxDepth)
	if err != nil || !rawjson.IsObject(object) {
		return out, errors.New("the value is not a JSON object")
	}
	start := len(out)
	for members := rawjson.Iterate(object); members.Next(); {
		if len(out) > start {
			out = append(out, ',')
		}
		out = append(AppendQuoted(out, members.Name()), "=>"...)
		switch value := members.Value(); {
		case rawjson.IsNull(value):
			out = append(out, "NULL"...)
		case rawjson.IsString(value):
			var space []byte
			text, _ := rawjson.Unquote(value, &space)
			out = AppendQuoted(out, text)
		default:
			return out, fmt.Errorf("the object has %s, and hstore holds only strings; use a jsonb column", rawjson.KindOf(value))
		}
	}
	return out, nil
}

// AppendQuoted writes an element of an array or an hstore.
func AppendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			out = append(out, '\\')
		}
		out = append(out, b)
	}
	return append(out, '"')
}

var (
	plainType    = &debezium.Type{}
	bytesType    = &debezium.Type{Base: "bytes"}
	variableType = &debezium.Type{Name: variableName}
)

// Infer returns what a value without a schema is, given that the source's column has the
// same type as this one and that the connector has its default settings.
func Infer(value []byte, to Type, mySQL bool) (*debezium.Type, error) {
	isString := rawjson.IsString(value)
	switch {
	case isTemporal(to.Name) && !isString:
		return inferCount(to, mySQL)
	case isString && (to.Name == "bytea" || to.Name == "bit" || to.Name == "varbit"):
		return bytesType, nil
	case to.Name != "numeric" && to.Name != "money":
		return plainType, nil
	case !isString:
		return variableType, nil
	}
	text := value[1 : len(value)-1]
	_, isNumber := decimal.Parse(text)
	switch {
	case !isBase64(text) || decimal.IsNonFinite(text):
		return plainType, nil
	case isNumber:
		return nil, fmt.Errorf("%.40s could be a number or base64; turn schemas on in the source's converter", value)
	case to.Name == "numeric" && to.Size < 0:
		return nil, errors.New("a decimal in base64 needs its scale; give the column the precision and scale that it has in the source")
	}
	return &debezium.Type{Name: decimalName, Parameters: map[string]string{"scale": strconv.Itoa(to.Scale)}}, nil
}
