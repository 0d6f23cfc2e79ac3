package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// parseNumber refuses an exponent beyond 2^30, which no type of PostgreSQL holds.
func parseNumber(text []byte) (n decimal.Number, ok bool) {
	n, ok = decimal.Parse(text)
	return n, ok && max(n.Exponent, -n.Exponent) <= 1<<30
}

func notANumber(text []byte) error { return fmt.Errorf("%.40q is not a number", text) }

func outOfRange(text []byte) error {
	return fmt.Errorf("%.40s is out of range; widen the column", text)
}

func wouldRound(text []byte) error {
	return fmt.Errorf("%.40s would be rounded; widen the column, or set allow_rounding", text)
}

// appendInteger takes any spelling of a whole number, such as 1.0 or 1e3.
func appendInteger(out, text []byte, bits int) ([]byte, error) {
	switch n, err := decimal.ParseInt(text, bits); {
	case err == nil:
		return strconv.AppendInt(out, n, 10), nil
	case errors.Is(err, decimal.ErrFraction):
		return out, fmt.Errorf("%.40s is not a whole number; use a numeric column", text)
	case errors.Is(err, decimal.ErrRange):
		return out, outOfRange(text)
	}
	return out, notANumber(text)
}

func appendNumeric(out []byte, to *valueType, text []byte) ([]byte, error) {
	d, ok := parseNumber(text)
	if !ok && !decimal.IsNonFinite(text) {
		return out, notANumber(text)
	}
	if precision, scale, limited := to.numericLimits(); ok && limited && d.Sign() != 0 {
		if d.Point > precision-scale {
			return out, outOfRange(text)
		}
		if d.Places() > scale && !to.mayRound {
			return out, wouldRound(text)
		}
	}
	if to.decimalComma {
		// The server would take a point for a separator of thousands.
		text = bytes.Replace(text, []byte("."), []byte(","), 1)
	}
	return append(out, text...), nil
}

// appendFloat takes a number if the nearest float, printed, is that number
// again: so 0.1, but not 9007199254740993.
func appendFloat(out []byte, to *valueType, text []byte, bits int) ([]byte, error) {
	d, ok := parseNumber(text)
	if !ok && !decimal.IsNonFinite(text) {
		return out, notANumber(text)
	}
	// Within these limits, every number comes back from a float unchanged.
	safeDigits, safeExponent := 15, 290
	if bits == 32 {
		safeDigits, safeExponent = 6, 30
	}
	if !ok || d.Len() <= safeDigits && max(d.Places(), -d.Places()) <= safeExponent {
		return append(out, text...), nil
	}
	nearest, _ := strconv.ParseFloat(string(text), bits)
	if math.IsInf(nearest, 0) || nearest == 0 {
		return out, outOfRange(text)
	}
	if !to.mayRound && !d.IsShortest(nearest, bits) && !d.IsRounded(nearest, bits) {
		return out, wouldRound(text)
	}
	return append(out, text...), nil
}
