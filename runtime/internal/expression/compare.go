package expression

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// comparisons take the place of Expr's, which compare an integer with a float by rounding it.
var comparisons = map[string]func(a, b any) bool{
	"==": equal,
	"!=": func(a, b any) bool { return !equal(a, b) },
	"<":  less,
	"<=": ordering(runtime.LessOrEqual, -1, 0),
	">":  ordering(runtime.More, 1, 1),
	">=": ordering(runtime.MoreOrEqual, 0, 1),
	"in": func(needle, haystack any) bool {
		if list, ok := haystack.([]any); ok {
			return slices.ContainsFunc(list, func(item any) bool { return equal(needle, item) })
		}
		return runtime.In(open(needle), open(haystack))
	},
}

var less = ordering(runtime.Less, -1, -1)

func inRange(needle, from, to any) bool {
	least, most := runtime.ToInt(open(from)), runtime.ToInt(open(to))
	n, err := decimal.ParseInt(appendNumber(nil, needle), strconv.IntSize)
	return err == nil && least <= int(n) && int(n) <= most
}

func equal(a, b any) bool {
	if text, ok := a.(string); ok {
		return text == b
	}
	if a == nil || b == nil {
		return runtime.Equal(a, b)
	}
	if order, ok := compareNumbers(a, b); ok {
		return order == 0
	}
	a, b = open(a), open(b)
	if x, ok := elements(a); ok {
		if y, ok := elements(b); ok {
			return slices.EqualFunc(x, y, equal)
		}
	}
	if x, ok := a.(map[string]any); ok {
		if y, ok := b.(map[string]any); ok {
			return maps.EqualFunc(x, y, equal)
		}
	}
	return runtime.Equal(openDeep(a, 0), openDeep(b, 0))
}

// ordering returns an operator that is true if compareNumbers gives a result from least to most.
func ordering(otherwise func(a, b any) bool, least, most int) func(a, b any) bool {
	return func(a, b any) bool {
		if order, ok := compareNumbers(a, b); ok {
			return least <= order && order <= most
		}
		return otherwise(open(a), open(b))
	}
}

func compareNumbers(a, b any) (order int, ok bool) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), true
		}
	}
	if x, ok := toSmall(a); ok {
		if y, ok := toSmall(b); ok {
			if difference, ok := x.minus(y); ok {
				return cmp.Compare(difference.units, 0), true
			}
		}
	}
	var bufA, bufB [32]byte
	x, okA := decimal.Parse(appendNumber(bufA[:0], a))
	y, okB := decimal.Parse(appendNumber(bufB[:0], b))
	return x.Compare(&y), okA && okB
}

// appendNumber appends nothing for what is not a finite number. A float counts as the decimal that it prints as.
func appendNumber(dst []byte, value any) []byte {
	switch n := value.(type) {
	case int:
		return strconv.AppendInt(dst, int64(n), 10)
	case int64:
		return strconv.AppendInt(dst, n, 10)
	case number:
		return append(dst, n...)
	case float64:
		if size := math.Abs(n); size == 0 || 1e-6 <= size && size < 1e21 {
			return strconv.AppendFloat(dst, n, 'f', -1, 64)
		} else if size <= math.MaxFloat64 {
			return strconv.AppendFloat(dst, n, 'e', -1, 64)
		}
	}
	return dst
}

// exactFloat returns the float64 that prints as the number in text, if any.
func exactFloat(text []byte) (float64, bool) {
	d, ok := decimal.Parse(text)
	f, err := strconv.ParseFloat(string(text), 64)
	return f, ok && err == nil && d.IsShortest(f, 64)
}
