// Package decimal reads the text of a number exactly, at any length and
// without allocating. It tells whether an integer or a float can hold the number.
package decimal

import (
	"cmp"
	"errors"
	"strconv"
)

// The reasons why a number does not fit a type.
var (
	ErrSyntax   = errors.New("it is not a number")
	ErrFraction = errors.New("it has a fraction")
	ErrRange    = errors.New("it is out of range")
)

// maxShift caps how far an exponent moves the point, so that sums cannot overflow.
const maxShift = 100_000_000

// Number is a view of a number's text. Its value is ±0.digits × 10^Point, where
// the digits neither start nor end with 0. Zero has no digits, and its Point is 0.
type Number struct {
	Negative bool
	Point    int
	// Scale is the count of places after the point as written: 2 for 1.50, -2 for 15e2.
	Scale int
	// Exponent is what follows the e, capped at ±2^40.
	Exponent int64
	// The digits are in two parts, because the point may lie between them.
	head, tail []byte
}

// Parse reads a JSON number, and also the forms +1, 007, .5 and 5.
func Parse(text []byte) (n Number, ok bool) {
	n.Negative, text = cutSign(text)
	head, text := CutDigits(text)
	var tail []byte
	if len(text) > 0 && text[0] == '.' {
		tail, text = CutDigits(text[1:])
	}
	ok = len(head)+len(tail) > 0
	if len(text) > 0 {
		var valid bool
		n.Exponent, valid = parseExponent(text)
		ok = ok && valid
	}
	shift := int(min(max(n.Exponent, -maxShift), maxShift))
	n.Scale = len(tail) - shift
	if head = trimLeadingZeros(head); len(head) == 0 {
		tail = trimLeadingZeros(tail)
	}
	if digits := len(head) + len(tail); digits > 0 {
		n.Point = digits - n.Scale
	}
	if tail = trimTrailingZeros(tail); len(tail) == 0 {
		head = trimTrailingZeros(head)
	}
	n.head, n.tail = head, tail
	return n, ok
}

// FromUnscaled returns ±digits × 10^-scale. The digits must not start with 0, unless they are "0".
func FromUnscaled(negative bool, digits []byte, scale int) Number {
	n := Number{Negative: negative, Scale: scale, head: trimTrailingZeros(digits)}
	n.Shift(len(digits) - scale)
	return n
}

func parseExponent(text []byte) (exponent int64, ok bool) {
	negative, rest := cutSign(text[1:])
	digits, rest := CutDigits(rest)
	for _, c := range digits {
		exponent = min(exponent*10+int64(c-'0'), 1<<40)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, (text[0] == 'e' || text[0] == 'E') && len(digits) > 0 && len(rest) == 0
}

// CutDigits splits text after the digits that it starts with.
func CutDigits(text []byte) (digits, rest []byte) {
	for i, c := range text {
		if c-'0' > 9 {
			return text[:i], text[i:]
		}
	}
	return text, nil
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

func trimTrailingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

// Len returns the count of significant digits.
func (n *Number) Len() int { return len(n.head) + len(n.tail) }

// Places returns how many places after the point the number needs. It is
// negative for a whole number that ends in zeros.
func (n *Number) Places() int { return n.Len() - n.Point }

// Shift multiplies the number by 10^places.
func (n *Number) Shift(places int) {
	if n.Len() > 0 {
		n.Point += places
	}
}

// Digit returns the digit at any index, where 0 is the first significant one.
func (n *Number) Digit(at int) byte {
	if uint(at) < uint(len(n.head)) {
		return n.head[at]
	}
	if at -= len(n.head); uint(at) < uint(len(n.tail)) {
		return n.tail[at]
	}
	return '0'
}

// Sign returns -1, 0 or 1.
func (n *Number) Sign() int {
	switch {
	case n.Len() == 0:
		return 0
	case n.Negative:
		return -1
	}
	return 1
}

// Compare returns -1, 0 or 1 as n is less than, equal to or more than other.
func (n *Number) Compare(other *Number) int {
	if n.Sign() != other.Sign() {
		return cmp.Compare(n.Sign(), other.Sign())
	}
	order := cmp.Compare(n.Point, other.Point)
	for at, end := 0, max(n.Len(), other.Len()); order == 0 && at < end; at++ {
		order = int(n.Digit(at)) - int(other.Digit(at))
	}
	return cmp.Compare(order, 0) * n.Sign()
}

// AppendFixed writes the number with no exponent and that many places after the point.
func (n *Number) AppendFixed(dst []byte, places int) []byte {
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	dst = n.appendDigits(dst, min(0, n.Point-1), n.Point)
	if places > 0 {
		dst = n.appendDigits(append(dst, '.'), n.Point, n.Point+places)
	}
	return dst
}

func (n *Number) appendDigits(dst []byte, from, to int) []byte {
	if end := min(to, len(n.head)); 0 <= from && from < end {
		dst, from = append(dst, n.head[from:end]...), end
	}
	for at := from; at < to; at++ {
		dst = append(dst, n.Digit(at))
	}
	return dst
}

// Int returns the number, if a signed integer of that many bits holds it.
func (n *Number) Int(bits int) (int64, error) {
	const int64Digits = 19
	switch {
	case n.Places() > 0:
		return 0, ErrFraction
	case n.Point > int64Digits:
		return 0, ErrRange
	}
	var magnitude uint64
	for at := range n.Point {
		magnitude = magnitude*10 + uint64(n.Digit(at)-'0')
	}
	switch limit := uint64(1) << (bits - 1); {
	case n.Negative && magnitude <= limit:
		return -int64(magnitude), nil
	case magnitude < limit:
		return int64(magnitude), nil
	}
	return 0, ErrRange
}

// ParseInt reads a whole number in any spelling, such as 1.0 or 1e3.
func ParseInt(text []byte, bits int) (int64, error) {
	// Most are a few plain digits, which are quicker to read directly.
	var value int64
	plain := 0
	for ; plain < min(len(text), 18) && text[plain]-'0' <= 9; plain++ {
		value = value*10 + int64(text[plain]-'0')
	}
	if plain > 0 && plain == len(text) && value>>(bits-1) == 0 {
		return value, nil
	}
	n, ok := Parse(text)
	if !ok {
		return 0, ErrSyntax
	}
	return n.Int(bits)
}

// IsShortest reports whether n is what f prints as in its shortest form.
func (n *Number) IsShortest(f float64, bits int) bool { return n.isPrinted(f, -1, bits) }

// IsRounded reports whether n is what f prints as with as many digits as n has.
func (n *Number) IsRounded(f float64, bits int) bool {
	const mostDigits = 800 // no float64 has more
	return n.isPrinted(f, min(n.Len(), mostDigits)-1, bits)
}

func (n *Number) isPrinted(f float64, places, bits int) bool {
	var buf [40]byte
	printed, _ := Parse(strconv.AppendFloat(buf[:0], f, 'e', places, bits))
	return n.Compare(&printed) == 0
}

// IsNonFinite reports whether text is Java's name for NaN or an infinity.
func IsNonFinite(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}
