package columns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const (
	// Some readers take decimals of up to maxPrecision digits, and all take usualPrecision.
	maxPrecision   = 76
	usualPrecision = 38
)

// numberText returns a number's text. It may be in quotes, which is how producers write large ones.
func numberText(raw []byte) ([]byte, error) {
	if raw[0] == '"' {
		raw = raw[1 : len(raw)-1]
		if len(raw) == 0 || raw[len(raw)-1] < '0' || raw[len(raw)-1] > '9' || !jsontext.Value(raw).IsValid() {
			return nil, decimal.ErrSyntax
		}
	}
	if raw[0] != '-' && (raw[0] < '0' || raw[0] > '9') {
		return nil, decimal.ErrSyntax
	}
	return raw, nil
}

// unscaled returns the number × 10^scale, which must be whole and have at most
// precision digits.
func unscaled(raw []byte, precision, scale int) (n decimal.Number, err error) {
	text, err := numberText(raw)
	if err != nil {
		return n, err
	}
	n, _ = decimal.Parse(text) // every JSON number parses
	switch n.Shift(scale); {
	case n.Places() > 0:
		return n, fmt.Errorf("it has more than %d digits after the point", scale)
	case n.Point > precision:
		return n, decimal.ErrRange
	}
	return n, nil
}

// integerConverter serves integers, and the decimals that Parquet stores in them.
func integerConverter(precision, scale, bits int) Converter {
	return func(raw []byte, _ *Arena) (parquet.Value, error) {
		n, err := unscaled(raw, precision, scale)
		if err != nil {
			return parquet.Value{}, err
		}
		value, err := n.Int(bits)
		if bits <= 32 {
			return parquet.Int32Value(int32(value)), err
		}
		return parquet.Int64Value(value), err
	}
}

func decimalScalar(precision, scale int, rules Rules) Scalar {
	if precision <= 0 {
		precision = usualPrecision
	}
	stored := Scalar{Type: connectors.TypeDecimal, Precision: precision, Scale: scale}
	switch {
	case scale < 0 || scale > precision || precision > maxPrecision || precision > usualPrecision && rules.Portable:
		// No decimal can hold all of these, but text can.
		return Scalar{Type: connectors.TypeString, Convert: func(raw []byte, _ *Arena) (parquet.Value, error) {
			text, err := numberText(raw)
			return parquet.ByteArrayValue(text), err
		}}
	case precision <= 9:
		stored.Convert = integerConverter(precision, scale, 32)
	case precision <= 18:
		stored.Convert = integerConverter(precision, scale, 64)
	default:
		limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil)
		stored.Size = limit.BitLen()/8 + 1 // with room for the sign
		stored.Convert = wideDecimalConverter(precision, scale, stored.Size)
	}
	return stored
}

func wideDecimalConverter(precision, scale, size int) Converter {
	return func(raw []byte, arena *Arena) (parquet.Value, error) {
		n, err := unscaled(raw, precision, scale)
		if err != nil {
			return parquet.Value{}, err
		}
		value := arena.Keep(append(*arena, make([]byte, size)...))
		putTwosComplement(value, &n)
		return parquet.FixedLenByteArrayValue(value), nil
	}
}

// putTwosComplement writes a whole number into zeroed bytes, big-endian. Unlike
// math/big, it does not allocate.
func putTwosComplement(into []byte, n *decimal.Number) {
	// A byte times ten to this power still fits in an int64.
	const digitsPerStep = 16
	for at := 0; at < n.Point; {
		carry, factor := int64(0), int64(1)
		for end := min(at+digitsPerStep, n.Point); at < end; at++ {
			carry, factor = carry*10+int64(n.Digit(at)-'0'), factor*10
		}
		carry *= int64(n.Sign())
		for i := len(into) - 1; i >= 0; i-- {
			carry += int64(into[i]) * factor
			into[i], carry = byte(carry), carry>>8
		}
	}
}

// AppendUnscaled appends a decimal's digits as an integer in the fewest bytes of big-endian two's complement.
func AppendUnscaled(dst []byte, value parquet.Value) []byte {
	var space [8]byte
	data := space[:]
	switch value.Kind() {
	case parquet.Int32:
		binary.BigEndian.PutUint64(data, uint64(value.Int32()))
	case parquet.Int64:
		binary.BigEndian.PutUint64(data, value.Uint64())
	default:
		data = value.ByteArray()
	}
	for len(data) > 1 && int8(data[0]) == int8(data[1])>>7 {
		data = data[1:]
	}
	return append(dst, data...)
}

func floatConverter(bits int) Converter {
	return func(raw []byte, _ *Arena) (parquet.Value, error) {
		value, err := parseFloat(raw, bits)
		if bits == 32 {
			return parquet.FloatValue(float32(value)), err
		}
		return parquet.DoubleValue(value), err
	}
}

var errInexact = errors.New("it has more digits than the float holds")

// parseFloat takes a number only if the float prints back as it, either in
// the shortest form or with as many digits as were given.
func parseFloat(raw []byte, bits int) (float64, error) {
	if rawjson.IsString(raw) && decimal.IsNonFinite(raw[1:len(raw)-1]) {
		return strconv.ParseFloat(string(raw[1:len(raw)-1]), bits)
	}
	text, err := numberText(raw)
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return 0, decimal.ErrRange
	}
	if n, _ := decimal.Parse(text); !alwaysPrintsBack(&n, bits) && !n.IsShortest(value, bits) && !n.IsRounded(value, bits) {
		return 0, errInexact
	}
	return value, nil
}

// alwaysPrintsBack spares most numbers the printing. Well inside its range, a float64 keeps
// any 15 digits, and a float32 any 6.
func alwaysPrintsBack(n *decimal.Number, bits int) bool {
	return -30 < n.Point && n.Point < 30 && (n.Len() <= 6 || n.Len() <= 15 && bits == 64)
}
