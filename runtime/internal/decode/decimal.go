package decode

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
)

// maxDigits bounds a decimal's digits and its scale, above PostgreSQL's numeric.
const maxDigits = 150_000

var errDecimalSize = fmt.Errorf("a decimal has more than %d digits", maxDigits)

// decimalType is a decimal's declared bounds. A precision of 0 is none.
type decimalType struct{ precision, scale int }

func (t decimalType) schema() connectors.Schema {
	s := connectors.Schema{Type: connectors.TypeDecimal, Scale: max(t.scale, 0)}
	if t.precision > 0 {
		// Sources allow a scale below zero or above the precision; few destinations do.
		s.Precision = max(t.precision-min(t.scale, 0), s.Scale)
	}
	return s
}

var variableDecimal = connectors.Schema{Type: connectors.TypeDecimal, Scale: -1}

// unscaled writes a decimal given as a big-endian, two's complement integer.
func (o *output) unscaled(v []byte, t decimalType) error {
	if len(v) == 0 {
		return errors.New("a decimal has no bytes")
	}
	if len(v) > maxDigits/2 {
		return errDecimalSize
	}
	negative := v[0] >= 0x80
	if len(v) <= 16 {
		o.digits = appendMagnitude(o.digits[:0], v)
		return o.decimal(negative, o.digits, t)
	}
	o.big.SetBytes(v)
	if negative {
		o.big.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))), &o.big)
	}
	o.digits = o.big.Append(o.digits[:0], 10)
	return o.decimal(negative, o.digits, t)
}

// appendMagnitude spares integers of up to 128 bits the allocations of math/big.
func appendMagnitude(buf, v []byte) []byte {
	sign := uint64(int8(v[0]) >> 7)
	high, low := sign, sign
	for _, b := range v {
		high, low = high<<8|low>>56, low<<8|uint64(b)
	}
	low, carry := bits.Add64(low^sign, sign&1, 0)
	if high = (high ^ sign) + carry; high == 0 {
		return strconv.AppendUint(buf, low, 10)
	}
	high, low = bits.Div64(high, low, 1e19) // high is at most 2^63, so the quotient fits
	buf = append(strconv.AppendUint(buf, high, 10), "0000000000000000000"...)
	for i := len(buf) - 1; low > 0; i, low = i-1, low/10 {
		buf[i] = '0' + byte(low%10)
	}
	return buf
}

// decimal writes digits with the point t.scale places from their right.
func (o *output) decimal(negative bool, digits []byte, t decimalType) error {
	digits = bytes.TrimLeft(digits, "0")
	if len(digits) > maxDigits || t.scale > maxDigits || t.scale < -maxDigits {
		return errDecimalSize
	}
	if t.precision > 0 && len(digits) > t.precision {
		return fmt.Errorf("a decimal has %d digits, but its schema allows %d", len(digits), t.precision)
	}
	if negative && len(digits) > 0 {
		o.char('-')
	}
	whole := max(len(digits)-max(t.scale, 0), 0)
	if whole == 0 {
		o.char('0')
	} else {
		o.raw(digits[:whole])
		o.zeros(-t.scale)
	}
	if t.scale > 0 {
		o.char('.')
		o.zeros(t.scale - len(digits))
		o.raw(digits[whole:])
	}
	return o.enter(0)
}

func (o *output) zeros(n int) {
	for range n {
		o.char('0')
	}
}

// splitNumber appends the digits of a number such as -1.5E+3 to buf, and
// returns how many places from their right the point belongs.
func splitNumber(buf, text []byte) (negative bool, digits []byte, scale int, err error) {
	if negative = is(text, 0, '-'); negative || is(text, 0, '+') {
		text = text[1:]
	}
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		exponent, err := strconv.ParseInt(string(text[e+1:]), 10, 32)
		if err != nil {
			return false, buf, 0, errors.New("a decimal's exponent is not an integer of 32 bits")
		}
		text, scale = text[:e], -int(exponent)
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits = append(append(buf, whole...), fraction...)
	if scanDigits(digits, 0) != len(digits) {
		return false, buf, 0, errors.New("a decimal is not a number")
	}
	return negative, digits, scale + len(fraction), nil
}

// rescaled writes a number with exactly the scale of t, and never rounds.
func (o *output) rescaled(text []byte, t decimalType) error {
	negative, digits, scale, err := splitNumber(o.digits[:0], text)
	if err != nil {
		return err
	}
	if scale < -maxDigits || t.scale > maxDigits {
		return errDecimalSize
	}
	for ; scale < t.scale; scale++ {
		digits = append(digits, '0')
	}
	o.digits = digits
	kept := max(len(digits)-(scale-t.scale), 0)
	if len(bytes.TrimLeft(digits[kept:], "0")) > 0 {
		return fmt.Errorf("a decimal has more digits after the point than its schema's %d", t.scale)
	}
	return o.decimal(negative, digits[:kept], t)
}
