package transform

import (
	"errors"
	"math"
	"strconv"

	"github.com/holdfast-sink/holdfast/internal/decimal"
)

var errRounded = errors.New("it would lose digits")

// toFloat rounds the number in text, but never the digits before its point.
func toFloat(text []byte, bits int) (float64, error) {
	d, ok := decimal.Parse(text)
	if !ok && !decimal.IsNonFinite(text) {
		return 0, decimal.ErrSyntax
	}
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil || f == 0 && d.Sign() != 0 {
		return 0, decimal.ErrRange
	}
	exactBelow := float64(1 << 53) // every smaller integer is a float
	if bits == 32 {
		exactBelow = 1 << 24
	}
	if ok && math.Abs(f) >= exactBelow && !d.IsShortest(f, bits) {
		return 0, errRounded
	}
	return f, nil
}

// exactFloat returns the float64 that prints as the number in text, if any.
func exactFloat(text []byte) (float64, bool) {
	d, ok := decimal.Parse(text)
	f, err := strconv.ParseFloat(string(text), 64)
	return f, ok && err == nil && d.IsShortest(f, 64)
}

// appendFloat writes a float as JSON, which has only strings for NaN and infinity.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(appendFloatText(append(dst, '"'), f, bits), '"')
	}
	return appendFloatText(dst, f, bits)
}

// appendFloatText spells a float as Java does, so that it matches Connect's
// output and never looks like an integer.
func appendFloatText(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.Signbit(f):
		return appendFloatText(append(dst, '-'), -f, bits)
	case math.IsInf(f, 0):
		return append(dst, "Infinity"...)
	}
	var buf [32]byte
	d, _ := decimal.Parse(strconv.AppendFloat(buf[:0], f, 'e', -1, bits))
	if -2 <= d.Point && d.Point <= 7 {
		return d.AppendFixed(dst, max(d.Places(), 1))
	}
	exponent := d.Point - 1
	d.Point = 1
	return strconv.AppendInt(append(d.AppendFixed(dst, max(d.Len()-1, 1)), 'E'), int64(exponent), 10)
}
