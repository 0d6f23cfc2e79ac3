package transform

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for timezone() on a machine without the zone files

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// Expr compares an integer with a float by rounding it, has no number beyond 64 bits, lists a map in
// random order and looks at the machine's time zone. This file corrects all four.

// longNumber is the text of a number that no int or float64 holds.
type longNumber string

// MarshalJSON keeps it a number in toJSON.
func (n longNumber) MarshalJSON() ([]byte, error) { return []byte(n), nil }

func nativeNumber(text []byte) any {
	if n, err := decimal.ParseInt(text, strconv.IntSize); err == nil {
		return int(n)
	}
	if f, ok := exactFloat(text); ok {
		return f
	}
	return longNumber(text)
}

// quoteLongNumbers rewrites the literals that Expr would refuse or round.
func quoteLongNumbers(source string) string {
	tokens, err := lexer.Lex(file.NewSource(source))
	if err != nil {
		return source // the parser reports it
	}
	runes := []rune(source)
	for _, token := range slices.Backward(tokens) {
		text := strings.ReplaceAll(token.Value, "_", "")
		if _, ok := decimal.Parse([]byte(text)); !ok || token.Kind != lexer.Number {
			continue
		}
		_, exact := exactFloat([]byte(text))
		_, err := strconv.Atoi(text)
		if err != nil && (!exact || !strings.ContainsAny(text, ".eE")) {
			runes = slices.Replace(runes, token.From, token.To, []rune(`number("`+text+`")`)...)
		}
	}
	return string(runes)
}

// exactOperators rewrites operators in the syntax tree as calls to exactFunctions.
type exactOperators struct{}

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

func (exactOperators) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		// A range is left alone, so that the optimizer can test it without building its elements.
		right, _ := n.Right.(*ast.BinaryNode)
		if comparisons[n.Operator] != nil && (right == nil || right.Operator != "..") {
			ast.Patch(node, call("exact "+n.Operator, n.Left, n.Right))
		}
	case *ast.UnaryNode:
		if n.Operator == "-" && !isNumberLiteral(n.Node) {
			ast.Patch(node, call("exact -", n.Node))
		}
	case *ast.BuiltinNode:
		switch n.Name {
		case "float":
			n.Arguments[0] = call("exact text", n.Arguments[0])
		case "keys", "values", "toPairs":
			ast.Patch(node, call("sorted "+n.Name, n.Arguments...))
		case "date", "now":
			ast.Patch(node, call("utc "+n.Name, n.Arguments...))
		}
	}
}

func isNumberLiteral(node ast.Node) bool {
	switch node.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return true
	}
	return false
}

var comparisons = map[string]func(a, b any) bool{
	"==": equal,
	"!=": func(a, b any) bool { return !equal(a, b) },
	"<":  ordering(runtime.Less, -1, -1),
	"<=": ordering(runtime.LessOrEqual, -1, 0),
	">":  ordering(runtime.More, 1, 1),
	">=": ordering(runtime.MoreOrEqual, 0, 1),
	"in": func(needle, haystack any) bool {
		if list, ok := haystack.([]any); ok {
			return slices.ContainsFunc(list, func(item any) bool { return equal(needle, item) })
		}
		return runtime.In(needle, haystack)
	},
}

func exactFunctions() []expr.Option {
	functions := []expr.Option{
		unary("number", func(text any) any {
			if _, ok := decimal.Parse([]byte(text.(string))); !ok {
				panic("number() needs the text of a number") // Expr's way to fail
			}
			return nativeNumber([]byte(text.(string)))
		}),
		unary("exact -", func(a any) any {
			if n, ok := a.(longNumber); ok {
				return nativeNumber([]byte(strings.TrimPrefix("-"+string(n), "--")))
			}
			return runtime.Negate(a)
		}),
		unary("exact text", func(a any) any {
			if n, ok := a.(longNumber); ok {
				return string(n)
			}
			return a
		}),
		inUTC("date"), inUTC("now"),
		listing("sorted keys", func(key, _ any) any { return key }),
		listing("sorted values", func(_, value any) any { return value }),
		listing("sorted toPairs", func(key, value any) any { return []any{key, value} }),
	}
	for operator, compare := range comparisons {
		functions = append(functions, expr.Function("exact "+operator,
			func(args ...any) (any, error) { return compare(args[0], args[1]), nil }, new(func(any, any) bool)))
	}
	return functions
}

func unary(name string, f func(any) any) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) { return f(args[0]), nil }, f)
}

// inUTC makes a builtin use UTC instead of the machine's zone. expr.Timezone does the same, but fails
// on date(x).Unix().
func inUTC(name string) expr.Option {
	original := builtin.Builtins[builtin.Index[name]].Func
	return expr.Function("utc "+name, func(args ...any) (any, error) {
		return original(append([]any{time.UTC}, args...)...)
	}, new(func(...any) time.Time))
}

func listing(name string, entry func(key, value any) any) expr.Option {
	return unary(name, func(object any) any {
		entries := reflect.ValueOf(object)
		keys := entries.MapKeys()
		label := func(key reflect.Value) string { return fmt.Sprintf("%v\x00%[1]T", key.Interface()) }
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(label(a), label(b)) })
		list := make([]any, len(keys))
		for i, key := range keys {
			list[i] = entry(key.Interface(), entries.MapIndex(key).Interface())
		}
		return list
	})
}

func equal(a, b any) bool {
	if order, ok := compareNumbers(a, b); ok {
		return order == 0
	}
	switch a := a.(type) {
	case []any:
		if b, ok := b.([]any); ok {
			return slices.EqualFunc(a, b, equal)
		}
	case map[string]any:
		if b, ok := b.(map[string]any); ok {
			return maps.EqualFunc(a, b, equal)
		}
	}
	return runtime.Equal(a, b)
}

// ordering returns an operator that is true if compareNumbers gives a result from least to most.
func ordering(otherwise func(a, b any) bool, least, most int) func(a, b any) bool {
	return func(a, b any) bool {
		if order, ok := compareNumbers(a, b); ok {
			return least <= order && order <= most
		}
		return otherwise(a, b)
	}
}

// compareNumbers treats a float as the decimal that it prints as, so 0.1 in a record equals 0.1 in an
// expression.
func compareNumbers(a, b any) (order int, ok bool) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), true
		}
	}
	var bufA, bufB [32]byte
	x, okA := decimal.Parse(appendNative(bufA[:0], a))
	y, okB := decimal.Parse(appendNative(bufB[:0], b))
	return x.Compare(&y), okA && okB
}

// appendNative appends nothing for what is not a finite number.
func appendNative(dst []byte, value any) []byte {
	switch n := value.(type) {
	case int:
		return strconv.AppendInt(dst, int64(n), 10)
	case int64:
		return strconv.AppendInt(dst, n, 10)
	case longNumber:
		return append(dst, n...)
	case float64:
		if !math.IsNaN(n) && !math.IsInf(n, 0) {
			return strconv.AppendFloat(dst, n, 'e', -1, 64)
		}
	}
	return dst
}
