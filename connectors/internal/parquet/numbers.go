package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
)

const (
	// maxPrecision is the most that any reader takes, and usualPrecision what all do.
	maxPrecision   = 76
	usualPrecision = 38
)

var (
	errNotNumber = errors.New("it is not a number")
	errRange     = errors.New("it is out of range")
)

// number is digits × 10^exponent. The digits start and end with no zero, so
// zero has none.
type number struct {
	negative bool
	digits   []byte
	exponent int
}

// numberText also takes a number in quotes, as producers write large ones.
func numberText(raw []byte) ([]byte, error) {
	if raw[0] == '"' {
		raw = raw[1 : len(raw)-1]
		if len(raw) == 0 || raw[len(raw)-1] < '0' || raw[len(raw)-1] > '9' || !jsontext.Value(raw).IsValid() {
			return nil, errNotNumber
		}
	}
	if raw[0] != '-' && (raw[0] < '0' || raw[0] > '9') {
		return nil, errNotNumber
	}
	return raw, nil
}

// parseNumber reads a valid JSON number, and puts its digits in space.
func parseNumber(text, space []byte) number {
	n := number{negative: text[0] == '-', digits: space[:0]}
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		exponent, _ := strconv.ParseInt(string(text[at+1:]), 10, 32) // saturates
		text, n.exponent = text[:at], int(exponent)
	}
	if at := bytes.IndexByte(text, '.'); at >= 0 {
		n.exponent -= len(text) - at - 1
	}
	for _, c := range text {
		if c > '0' || c == '0' && len(n.digits) > 0 {
			n.digits = append(n.digits, c)
		}
	}
	for len(n.digits) > 0 && n.digits[len(n.digits)-1] == '0' {
		n.digits, n.exponent = n.digits[:len(n.digits)-1], n.exponent+1
	}
	if len(n.digits) == 0 {
		n.exponent = 0
	}
	return n
}

// unscaled returns the digits of the number × 10^scale.
func unscaled(raw, space []byte, precision, scale int) (digits []byte, negative bool, err error) {
	text, err := numberText(raw)
	if err != nil {
		return nil, false, err
	}
	n := parseNumber(text, space)
	zeros := n.exponent + scale
	switch {
	case len(n.digits) == 0:
		return append(n.digits, '0'), false, nil
	case zeros < 0:
		return nil, false, fmt.Errorf("it has more than %d digits after the point", scale)
	case len(n.digits)+zeros > precision:
		return nil, false, errRange
	}
	for range zeros {
		n.digits = append(n.digits, '0')
	}
	return n.digits, n.negative, nil
}

func unscaledInt(raw []byte, precision, scale, bits int) (parquet.Value, error) {
	var space [32]byte
	digits, negative, err := unscaled(raw, space[:], precision, scale)
	if err != nil {
		return parquet.Value{}, err
	}
	var magnitude uint64 // 19 digits cannot overflow it
	for _, digit := range digits {
		magnitude = magnitude*10 + uint64(digit-'0')
	}
	if limit := uint64(1) << (bits - 1); magnitude > limit || magnitude == limit && !negative {
		return parquet.Value{}, errRange
	}
	value := int64(magnitude)
	if negative {
		value = -value
	}
	if bits <= 32 {
		return parquet.Int32Value(int32(value)), nil
	}
	return parquet.Int64Value(value), nil
}

func integerLeaf(bits int) (parquet.Node, converter) {
	return parquet.Int(bits), func(raw []byte, _ *arena) (parquet.Value, error) { return unscaledInt(raw, 19, 0, bits) }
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
	case precision <= 18:
		bits, physical := 64, parquet.Int64Type
		if precision <= 9 {
			bits, physical = 32, parquet.Int32Type
		}
		return parquet.Decimal(scale, precision, physical), func(raw []byte, _ *arena) (parquet.Value, error) {
			return unscaledInt(raw, precision, scale, bits)
		}
	}
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil)
	size := limit.BitLen()/8 + 1 // with room for the sign
	return parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(size)), func(raw []byte, arena *arena) (parquet.Value, error) {
		var space [maxPrecision]byte
		digits, negative, err := unscaled(raw, space[:], precision, scale)
		if err != nil {
			return parquet.Value{}, err
		}
		value := arena.keep(append(*arena, make([]byte, size)...))
		putTwosComplement(value, digits, negative)
		return parquet.FixedLenByteArrayValue(value), nil
	}
}

// putTwosComplement fills zeroed bytes, big-endian. Unlike math/big, it does
// not allocate.
func putTwosComplement(into, digits []byte, negative bool) {
	for _, digit := range digits {
		carry := int(digit - '0')
		if negative {
			carry = -carry
		}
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
	switch string(raw) {
	case `"NaN"`:
		return math.NaN(), nil
	case `"Infinity"`:
		return math.Inf(1), nil
	case `"-Infinity"`:
		return math.Inf(-1), nil
	}
	text, err := numberText(raw)
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return 0, errRange
	}
	var givenSpace, printedSpace, digitSpace [32]byte
	given := parseNumber(text, givenSpace[:])
	for _, decimals := range [...]int{-1, len(given.digits) - 1} {
		printed := parseNumber(strconv.AppendFloat(printedSpace[:0], value, 'e', decimals, bits), digitSpace[:])
		if printed.exponent == given.exponent && bytes.Equal(printed.digits, given.digits) {
			return value, nil
		}
	}
	return 0, errInexact
}
