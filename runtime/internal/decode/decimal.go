package decode

import (
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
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
	if len(v) <= 16 {
		o.digits = appendMagnitude(o.digits[:0], v)
	} else {
		if o.big.SetBytes(v); v[0] >= 0x80 {
			o.big.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))), &o.big)
		}
		o.digits = o.big.Append(o.digits[:0], 10)
	}
	n := decimal.FromUnscaled(v[0] >= 0x80, o.digits, t.scale)
	return o.decimal(&n, t)
}

// appendMagnitude appends the absolute value of an integer of up to 128 bits.
// Unlike math/big, it does not allocate.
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

// decimal writes a number with exactly the scale of t, and never rounds.
func (o *output) decimal(n *decimal.Number, t decimalType) error {
	digits := 0 // of the unscaled integer
	if n.Sign() != 0 {
		digits = n.Point + t.scale
	}
	switch {
	case digits > maxDigits || t.scale > maxDigits || t.scale < -maxDigits:
		return errDecimalSize
	case digits < n.Len():
		return fmt.Errorf("a decimal has more digits after the point than its schema's %d", t.scale)
	case t.precision > 0 && digits > t.precision:
		return fmt.Errorf("a decimal has %d digits, but its schema allows %d", digits, t.precision)
	}
	o.buf = n.AppendFixed(o.buf, max(t.scale, 0))
	return o.checkSize()
}

// parseNumber reads a number such as -1.5E+3. As in Java, the exponent must fit 32 bits.
func parseNumber(text []byte) (decimal.Number, error) {
	n, ok := decimal.Parse(text)
	switch {
	case !ok:
		return n, errors.New("a decimal is not a number")
	case n.Exponent != int64(int32(n.Exponent)):
		return n, errors.New("a decimal's exponent is not an integer of 32 bits")
	}
	return n, nil
}

// rescaled writes a decimal that is given as text.
func (o *output) rescaled(text []byte, t decimalType) error {
	n, err := parseNumber(text)
	if err != nil {
		return err
	}
	if n.Scale < -maxDigits {
		return errDecimalSize
	}
	return o.decimal(&n, t)
}
