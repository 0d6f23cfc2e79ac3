package postgres

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
)

// maxExponent is beyond any of PostgreSQL's types, and keeps sums from overflowing.
const maxExponent = 1 << 30

// decimal is a number as its significant digits times a power of ten.
type decimal struct {
	// span runs from the first digit that is not 0 to the last, and may hold the point.
	span     []byte
	digits   int
	exponent int
}

func parseDecimal(text []byte) (d decimal, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	first, last, point, end := -1, -1, -1, len(text)
	for i := 0; i < end; i++ {
		switch c := text[i]; {
		case c == '0':
		case '1' <= c && c <= '9':
			if last = i; first < 0 {
				first = i
			}
		case c == '.' && point < 0:
			point = i
		case c == 'e' || c == 'E':
			exponent, err := strconv.Atoi(string(text[i+1:]))
			if err != nil || exponent < -maxExponent || exponent > maxExponent {
				return d, false
			}
			d.exponent, end = exponent, i
		default:
			return d, false
		}
	}
	if first < 0 {
		return decimal{}, end > 1 || end == 1 && point < 0
	}
	if point < 0 {
		point = end
	}
	d.span, d.digits = text[first:last+1], last+1-first
	if first < point && point < last {
		d.digits--
	}
	d.exponent += point - last
	if last < point {
		d.exponent--
	}
	return d, true
}

func (d decimal) appendDigits(out []byte) []byte {
	before, after, _ := bytes.Cut(d.span, []byte("."))
	return append(append(out, before...), after...)
}

func (d decimal) equals(text []byte) bool {
	other, _ := parseDecimal(text)
	var mine, theirs [32]byte
	return d.exponent == other.exponent && bytes.Equal(d.appendDigits(mine[:0]), other.appendDigits(theirs[:0]))
}

func notANumber(text []byte) error { return fmt.Errorf("%.40q is not a number", text) }

func outOfRange(text []byte) error {
	return fmt.Errorf("%.40s is out of range; widen the column", text)
}

func wouldRound(text []byte) error {
	return fmt.Errorf("%.40s would be rounded; widen the column, or set allow_rounding", text)
}

func isNonFinite(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

// appendInteger takes any spelling of a whole number, such as 1.0 or 1e3.
func appendInteger(out, text []byte, bits int) ([]byte, error) {
	const mostDigits = 19
	d, ok := parseDecimal(text)
	switch {
	case !ok:
		return out, notANumber(text)
	case d.exponent < 0:
		return out, fmt.Errorf("%.40s is not a whole number; use a numeric column", text)
	case d.digits+d.exponent > mostDigits:
		return out, outOfRange(text)
	}
	var magnitude uint64
	for _, c := range d.span {
		if c != '.' {
			magnitude = magnitude*10 + uint64(c-'0')
		}
	}
	for range d.exponent {
		magnitude *= 10
	}
	limit := uint64(1)<<(bits-1) - 1
	if text[0] == '-' {
		out, limit = append(out, '-'), limit+1
	}
	if magnitude > limit {
		return out, outOfRange(text)
	}
	return strconv.AppendUint(out, magnitude, 10), nil
}

func appendNumeric(out []byte, to *valueType, text []byte) ([]byte, error) {
	d, ok := parseDecimal(text)
	if !ok && !isNonFinite(text) {
		return out, notANumber(text)
	}
	if precision, scale, limited := to.numericLimits(); ok && limited && d.digits > 0 {
		if d.digits+d.exponent > precision-scale {
			return out, outOfRange(text)
		}
		if -d.exponent > scale && !to.mayRound {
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
	d, ok := parseDecimal(text)
	if !ok && !isNonFinite(text) {
		return out, notANumber(text)
	}
	// Within these, every decimal survives the trip.
	safeDigits, safeExponent := 15, 290
	if bits == 32 {
		safeDigits, safeExponent = 6, 30
	}
	if !ok || d.digits <= safeDigits && -safeExponent <= d.exponent && d.exponent <= safeExponent {
		return append(out, text...), nil
	}
	nearest, _ := strconv.ParseFloat(string(text), bits)
	if math.IsInf(nearest, 0) || nearest == 0 {
		return out, outOfRange(text)
	}
	var printed [40]byte
	if !to.mayRound && !d.equals(strconv.AppendFloat(printed[:0], nearest, 'e', -1, bits)) &&
		!d.equals(strconv.AppendFloat(printed[:0], nearest, 'e', min(d.digits, 800)-1, bits)) {
		return out, wouldRound(text)
	}
	return append(out, text...), nil
}
