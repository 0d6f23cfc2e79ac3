package expression

import (
	"math"
	"math/bits"
	"strconv"
)

// small is a decimal of up to 18 digits: units × 10^-places. Most numbers are, and adding or
// multiplying them needs no library and no memory.
type small struct {
	units  int64
	places int
}

const (
	smallDigits = 18
	smallLimit  = 1e18
)

// parseSmall reads a valid JSON number, if it is short and has no exponent.
func parseSmall[T number | []byte](text T) (n small, ok bool) {
	digits, sign := 0, int64(1)
	for i := range len(text) {
		switch c := text[i]; {
		case c-'0' <= 9 && digits < smallDigits:
			n.units, digits = n.units*10+int64(c-'0'), digits+1
		case c == '.':
			n.places = len(text) - i - 1
		case c == '-':
			sign = -1
		default:
			return n, false
		}
	}
	n.units *= sign
	return n, n.units <= math.MaxInt && n.units >= math.MinInt
}

func toSmall(value any) (small, bool) {
	switch n := value.(type) {
	case int:
		return small{units: int64(n)}, -smallLimit < int64(n) && int64(n) < smallLimit
	case number:
		return parseSmall(n)
	}
	return small{}, false
}

func (a small) plus(b small) (small, bool) {
	if a.places > b.places {
		a, b = b, a
	}
	for ; a.places < b.places; a.places++ {
		if magnitude(a.units) >= smallLimit/10 {
			return a, false
		}
		a.units *= 10
	}
	a.units += b.units
	return a, magnitude(a.units) < smallLimit
}

func (a small) minus(b small) (small, bool) { return a.plus(small{-b.units, b.places}) }

func (a small) times(b small) (small, bool) {
	high, low := bits.Mul64(magnitude(a.units), magnitude(b.units))
	return small{a.units * b.units, a.places + b.places}, high == 0 && low < smallLimit
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

func (a small) value() any {
	if a.places == 0 && int64(int(a.units)) == a.units {
		return int(a.units)
	}
	var digitsBuf, textBuf [2*smallDigits + 4]byte
	digits, text := strconv.AppendUint(digitsBuf[:0], magnitude(a.units), 10), textBuf[:0]
	if a.units < 0 {
		text = append(text, '-')
	}
	for range a.places + 1 - len(digits) {
		text = append(text, '0')
	}
	if text = append(text, digits...); a.places > 0 {
		point := len(text) - a.places
		text = append(text, 0)
		copy(text[point+1:], text[point:])
		text[point] = '.'
	}
	return number(text)
}
