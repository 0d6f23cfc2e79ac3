package expression

import (
	"fmt"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const (
	// maxDigits is the most digits that arithmetic takes or gives on either side of the point.
	maxDigits = 1000
	// quotientDigits is the precision of a quotient that does not end, as in IEEE 754's decimal128.
	quotientDigits = 34
)

var errTooLong = fmt.Errorf("arithmetic is limited to %d digits on either side of the point", maxDigits)

// unrounded has room for every digit of a product.
var unrounded = apd.BaseContext.WithPrecision(4*maxDigits + 1)

// operators are exact for numbers, and leave strings, times and infinities to Expr. They panic to fail, as its own do.
var operators = map[string]func(a, b any) any{
	"-": subtract, "*": multiply, "/": divide, "%": remainder, "**": power, "^": power,
}

var (
	add      = operator(small.plus, apd.BaseContext.Add, runtime.Add)
	subtract = operator(small.minus, apd.BaseContext.Sub, runtime.Subtract)
	multiply = operator(small.times, apd.BaseContext.Mul, runtime.Multiply)
)

func operator(quick func(a, b small) (small, bool), exact func(d, x, y *apd.Decimal) (apd.Condition, error), otherwise func(a, b any) any) func(a, b any) any {
	return func(a, b any) any {
		x, okX := toSmall(a)
		y, okY := toSmall(b)
		if result, ok := quick(x, y); okX && okY && ok {
			return result.value()
		}
		if x, y := toDecimal(a), toDecimal(b); x != nil && y != nil {
			must(exact(x, x, y))
			return fromDecimal(x)
		}
		return otherwise(open(a), open(b))
	}
}

func must(_ apd.Condition, err error) {
	if err != nil {
		panic(err)
	}
}

// toDecimal returns nil for what is not a finite number.
func toDecimal(value any) *apd.Decimal {
	if n, ok := toSmall(value); ok {
		return apd.New(n.units, int32(-n.places))
	}
	text := appendNumber(nil, value)
	n, ok := decimal.Parse(text)
	if !ok {
		return nil
	}
	if n.Point > maxDigits || n.Scale > maxDigits || n.Scale < -maxDigits {
		panic(errTooLong)
	}
	d, _, err := apd.NewFromString(string(n.AppendFixed(nil, max(n.Scale, 0))))
	must(0, err)
	return d
}

func wholeDigits(d *apd.Decimal) int { return int(d.NumDigits()) + int(d.Exponent) }

func fromDecimal(d *apd.Decimal) any {
	if wholeDigits(d) > maxDigits || d.Exponent < -maxDigits {
		panic(errTooLong)
	}
	if d.IsZero() {
		d.Negative, d.Exponent = false, min(d.Exponent, 0)
	}
	return load(d.Append(nil, 'f'))
}

// parseNumber reads a number in any spelling, and respells those that JSON lacks, such as .5 and +1.
func parseNumber(text string) any {
	if _, ok := decimal.Parse([]byte(text)); !ok {
		panic("number() needs the text of a number")
	}
	if _, err := new(rawjson.Scanner).Compact([]byte(text), 0); err == nil {
		return load([]byte(text))
	}
	n, _ := decimal.Parse([]byte(text))
	if n.Point > maxDigits || n.Scale > maxDigits {
		panic(errTooLong)
	}
	return load(n.AppendFixed(nil, max(n.Scale, 0)))
}

// divide keeps at least as many digits as its operands have together, so a whole part is never rounded.
// Dividing by zero gives an infinity or NaN as in Expr, which can be compared but not written.
func divide(a, b any) any {
	x, y := toDecimal(a), toDecimal(b)
	if x == nil || y == nil {
		return runtime.Divide(open(a), open(b))
	}
	if y.IsZero() {
		return float64(x.Sign()) * math.Inf(1)
	}
	rounding := apd.BaseContext.WithPrecision(uint32(max(quotientDigits, int(x.NumDigits()+y.NumDigits()), wholeDigits(x)-wholeDigits(y)+1)))
	rounding.Rounding = apd.RoundHalfEven
	places := max(y.Exponent-x.Exponent, 0)
	must(rounding.Quo(x, x, y))
	// 10.00 / 4 is 2.50: the zeros go, but for those that the dividend had.
	if x.Reduce(x); x.Exponent > -places {
		must(unrounded.Quantize(x, x, -places))
	}
	return fromDecimal(x)
}

func remainder(a, b any) any {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok && y != 0 {
			return x % y
		}
	}
	x, y := toDecimal(a), toDecimal(b)
	if x == nil || y == nil {
		return runtime.Modulo(open(a), open(b))
	}
	if y.IsZero() {
		panic("the remainder of a division by zero")
	}
	must(unrounded.Rem(x, x, y))
	return fromDecimal(x)
}

// power is exact for a whole exponent, if the result is short enough. Otherwise it works in floats.
func power(a, b any) any {
	exponent, whole := open(b).(int)
	x := toDecimal(a)
	if times := max(exponent, -exponent); x != nil && whole && uint(times) <= maxDigits && times*max(int(x.NumDigits()), int(-x.Exponent)) <= maxDigits {
		var result any = 1
		for range times {
			result = multiply(result, a)
		}
		if exponent < 0 {
			return divide(1, result)
		}
		return result
	}
	return runtime.Exponent(open(a), open(b))
}

// negate and abs change only the sign, so they take a number of any length.
func negate(a any) any {
	text := appendNumber([]byte{'-'}, a)
	n, ok := decimal.Parse(text[1:])
	switch {
	case !ok:
		return runtime.Negate(open(a))
	case n.Negative:
		return load(text[2:])
	case n.Sign() == 0:
		return a
	}
	return load(text)
}

func abs(a any) any {
	if less(a, 0) {
		return negate(a)
	}
	return a
}

// roundTo rounds to that many places after the point, or before it if they are negative.
func roundTo(a any, places int, mode apd.Rounder) any {
	x := toDecimal(a)
	if f, ok := a.(float64); ok && x == nil {
		return f
	} else if x == nil {
		panic("cannot round " + describe(a))
	}
	if places > maxDigits || places < -maxDigits {
		panic(errTooLong)
	}
	// Quantize takes a number that is far below the last place for zero, whatever the mode. Any number
	// up to a tenth of that place rounds the same way, so the tenth stands in for them.
	rounding := *unrounded
	rounding.Rounding = mode
	if sign := x.Sign(); sign != 0 && wholeDigits(x) < -places {
		x.SetFinite(int64(sign), int32(-places-1))
	}
	must(rounding.Quantize(x, x, int32(-places)))
	return fromDecimal(x)
}

func toFloat(n number) float64 {
	f, err := strconv.ParseFloat(string(n), 64)
	if err != nil {
		panic("the number is too large for a float")
	}
	return f
}
