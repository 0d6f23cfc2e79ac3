package transform

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
)

// maxExponent is far beyond any real number, and far from overflowing an int.
const maxExponent = 100_000_000

var (
	errNotNumber = errors.New("it is not a number")
	errFraction  = errors.New("it has a fraction")
	errRange     = errors.New("it is out of range")
	errRounded   = errors.New("it would lose digits")
)

// decimal is a view of a number's text: ±0.digits × 10^point, where the digits
// are head and then tail, with no zero at either end. Zero has none.
type decimal struct {
	negative   bool
	head, tail []byte
	point      int
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// parseDecimal reads JSON's numbers, and also +1, 007, .5 and 5. from strings.
func parseDecimal(text []byte) (d decimal, ok bool) {
	d.negative, text = cutSign(text)
	d.head, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		d.tail, text = cutDigits(text[1:])
	}
	if d.len() == 0 {
		return d, false
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		negative, rest := cutSign(text[1:])
		var digits []byte
		if digits, text = cutDigits(rest); len(digits) == 0 {
			return d, false
		}
		for _, c := range digits {
			d.point = min(d.point*10+int(c-'0'), maxExponent)
		}
		if negative {
			d.point = -d.point
		}
	}
	d.head = bytes.TrimLeft(d.head, "0")
	d.point += len(d.head)
	if len(d.head) == 0 {
		trimmed := bytes.TrimLeft(d.tail, "0")
		d.point, d.tail = d.point-(len(d.tail)-len(trimmed)), trimmed
	}
	if d.tail = bytes.TrimRight(d.tail, "0"); len(d.tail) == 0 {
		d.head = bytes.TrimRight(d.head, "0")
	}
	if d.len() == 0 {
		d.point = 0
	}
	return d, len(text) == 0
}

func (d decimal) len() int { return len(d.head) + len(d.tail) }

// digit returns the digit at any place, counting from the first that is not 0.
func (d decimal) digit(at int) byte {
	switch {
	case at < 0 || at >= d.len():
		return '0'
	case at < len(d.head):
		return d.head[at]
	}
	return d.tail[at-len(d.head)]
}

func (d decimal) isWhole() bool { return d.len() <= d.point }

func (d decimal) sign() int {
	switch {
	case d.len() == 0:
		return 0
	case d.negative:
		return -1
	}
	return 1
}

func (d decimal) compare(other decimal) int {
	if d.sign() != other.sign() {
		return cmp.Compare(d.sign(), other.sign())
	}
	order := cmp.Compare(d.point, other.point)
	for at := 0; order == 0 && at < max(d.len(), other.len()); at++ {
		order = cmp.Compare(d.digit(at), other.digit(at))
	}
	return order * d.sign()
}

// appendFixed writes the number with that many digits after the point.
func (d decimal) appendFixed(dst []byte, scale int) []byte {
	if d.sign() < 0 {
		dst = append(dst, '-')
	}
	for at := min(0, d.point-1); at < d.point+scale; at++ {
		if at == d.point {
			dst = append(dst, '.')
		}
		dst = append(dst, d.digit(at))
	}
	return dst
}

// toInt returns the number in text, if an integer of that width holds it.
func toInt(text []byte, bits int) (int64, error) {
	d, ok := parseDecimal(text)
	switch {
	case !ok:
		return 0, errNotNumber
	case !d.isWhole():
		return 0, errFraction
	case d.point > 19:
		return 0, errRange
	}
	var size uint64
	for at := range d.point {
		size = size*10 + uint64(d.digit(at)-'0')
	}
	switch limit := uint64(1) << (bits - 1); {
	case d.negative && size <= limit:
		return -int64(size), nil
	case size < limit:
		return int64(size), nil
	}
	return 0, errRange
}

// toFloat rounds the number in text, but never the digits before its point.
func toFloat(text []byte, bits int) (float64, error) {
	d, ok := parseDecimal(text)
	if !ok {
		switch string(text) {
		case "NaN", "Infinity", "-Infinity":
		default:
			return 0, errNotNumber
		}
	}
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil || f == 0 && d.sign() != 0 {
		return 0, errRange
	}
	sparse := float64(1 << 53) // from here up, not every integer is a float
	if bits == 32 {
		sparse = 1 << 24
	}
	if ok && math.Abs(f) >= sparse && !printsAs(f, bits, d) {
		return 0, errRounded
	}
	return f, nil
}

// exactFloat returns the float64 that prints as the number in text, if any.
func exactFloat(text []byte) (float64, bool) {
	d, ok := parseDecimal(text)
	f, err := strconv.ParseFloat(string(text), 64)
	return f, ok && err == nil && printsAs(f, 64, d)
}

func printsAs(f float64, bits int, want decimal) bool {
	var buf [32]byte
	printed, _ := parseDecimal(strconv.AppendFloat(buf[:0], f, 'e', -1, bits))
	return printed.compare(want) == 0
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
	d, _ := parseDecimal(strconv.AppendFloat(buf[:0], f, 'e', -1, bits))
	if -2 <= d.point && d.point <= 7 {
		return d.appendFixed(dst, max(d.len()-d.point, 1))
	}
	exponent := d.point - 1
	d.point = 1
	return strconv.AppendInt(append(d.appendFixed(dst, max(d.len()-1, 1)), 'E'), int64(exponent), 10)
}
