package parquet

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"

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
func integerConverter(precision, scale, bits int) converter {
	return func(raw []byte, _ *arena) (parquet.Value, error) {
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

func integerLeaf(bits int) (parquet.Node, converter) {
	return parquet.Int(bits), integerConverter(math.MaxInt, 0, bits)
}

func decimalLeaf(precision, scale int) (parquet.Node, converter) {
	if precision <= 0 {
		precision = usualPrecision
	}
	switch {
	case scale < 0 || scale > precision || precision > maxPrecision:
		// No Parquet decimal can hold all of these, but text can.
		return parquet.String(), func(raw []byte, _ *arena) (parquet.Value, error) {
			text, err := numberText(raw)
			return parquet.ByteArrayValue(text), err
		}
	case precision <= 9:
		return parquet.Decimal(scale, precision, parquet.Int32Type), integerConverter(precision, scale, 32)
	case precision <= 18:
		return parquet.Decimal(scale, precision, parquet.Int64Type), integerConverter(precision, scale, 64)
	}
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil)
	size := limit.BitLen()/8 + 1 // with room for the sign
	return parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(size)), func(raw []byte, arena *arena) (parquet.Value, error) {
		n, err := unscaled(raw, precision, scale)
		if err != nil {
			return parquet.Value{}, err
		}
		value := arena.keep(append(*arena, make([]byte, size)...))
		putTwosComplement(value, &n)
		return parquet.FixedLenByteArrayValue(value), nil
	}
}

// putTwosComplement writes a whole number into zeroed bytes, big-endian. Unlike
// math/big, it does not allocate.
func putTwosComplement(into []byte, n *decimal.Number) {
	for at := range n.Point {
		carry := int(n.Digit(at)-'0') * n.Sign()
		for i := len(into) - 1; i >= 0; i-- {
			carry += int(into[i]) * 10
			into[i], carry = byte(carry), carry>>8
		}
	}
}

func floatConverter(bits int) converter {
	return func(raw []byte, _ *arena) (parquet.Value, error) {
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
	if n, _ := decimal.Parse(text); !n.IsShortest(value, bits) && !n.IsRounded(value, bits) {
		return 0, errInexact
	}
	return value, nil
}
