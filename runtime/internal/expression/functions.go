package expression

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"
	_ "time/tzdata" // for timezone() on a machine without the zone files

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/builtin"

	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// function panics to fail, as Expr's own do. Expr's checker has counted its arguments.
type function = func(args ...any) any

// builtins take the place of Expr's functions that round numbers, list a map in random order or look
// at the machine's time zone.
var builtins = map[string]function{
	"abs":   func(args ...any) any { return abs(args[0]) },
	"ceil":  func(args ...any) any { return roundTo(args[0], 0, apd.RoundCeiling) },
	"floor": func(args ...any) any { return roundTo(args[0], 0, apd.RoundFloor) },
	"round": round, "int": toInt, "fromJSON": fromJSON,
	"float": func(args ...any) any {
		if n, ok := args[0].(number); ok {
			return toFloat(n)
		}
		return builtin.Float(open(args[0]))
	},
	"sum": sum, "mean": mean, "median": median, "sort": sortList, "uniq": uniq,
	"min":     extreme(less),
	"max":     extreme(func(a, b any) bool { return less(b, a) }),
	"keys":    listing(func(e entry) any { return e.key }),
	"values":  listing(func(e entry) any { return e.value }),
	"toPairs": listing(func(e entry) any { return []any{e.key, e.value} }),
	"date":    inUTC("date"), "now": inUTC("now"),
}

// helpers are what the rewriter calls for the rest of the language.
var helpers = map[string]function{
	"in range": func(args ...any) any { return inRange(args[0], args[1], args[2]) },
	"+":        plus, "sortBy": sortPairs, "string": toString, "toJSON": toJSON,
	"literal": func(args ...any) any {
		last := len(args) - 1
		return literal{&members{args[last].([]string), slices.Clone(args[:last])}}
	},
}

func functions() []expr.Option {
	var options []expr.Option
	declare := func(name string, f function) {
		options = append(options, expr.Function(name, func(args ...any) (any, error) { return f(args...), nil }, f))
	}
	for _, table := range []map[string]function{builtins, helpers} {
		for name, f := range table {
			declare("exact "+name, f)
		}
	}
	return slices.Clip(append(options, expr.Function("number", toNumber, new(func(any) any))))
}

func toNumber(args ...any) (any, error) {
	if text, ok := args[0].(string); ok {
		return parseNumber(text), nil
	}
	return parseNumber(string(appendNumber(nil, args[0]))), nil
}

// grow counts the bytes that an expression adds to strings, which Expr no longer sees.
func (ev *Evaluator) grow(bytes int) {
	if ev.joined += bytes; ev.joined > SizeLimit(ev.input) {
		panic(errTooLarge(SizeLimit(ev.input)))
	}
}

func plus(args ...any) any {
	a, okA := args[0].(string)
	b, okB := args[1].(string)
	if !okA || !okB {
		return add(args[0], args[1])
	}
	if decimal.IsNonFinite([]byte(a)) && decimal.IsNonFinite([]byte(b)) { // two floats, which JSON has as strings
		panic(errNotFinite)
	}
	args[2].(env).grow(min(len(a), len(b)))
	return a + b
}

func toString(args ...any) any {
	if text, ok := args[0].(string); ok {
		return text
	}
	e := args[1].(env)
	return e.keep(appendText(nil, args[0], SizeLimit(e.input)))
}

func toJSON(args ...any) any {
	e := args[1].(env)
	return e.keep(write(nil, args[0], SizeLimit(e.input), false))
}

func (ev *Evaluator) keep(text []byte, err error) string {
	if err != nil {
		panic(err)
	}
	ev.grow(len(text))
	return string(text)
}

// fromJSON leaves to Expr the text that a decoder would refuse, as Expr takes some of it: a name twice, say.
func fromJSON(args ...any) any {
	if json, err := new(rawjson.Scanner).Compact([]byte(args[0].(string)), maxDepth); err == nil {
		return load(json)
	}
	return original("fromJSON", args...)
}

func original(name string, args ...any) any {
	result, err := builtin.Builtins[builtin.Index[name]].Func(args...)
	if err != nil {
		panic(err)
	}
	return result
}

// inUTC makes a builtin use UTC instead of the machine's zone. expr.Timezone does the same, but fails
// on date(x).Unix().
func inUTC(name string) function {
	return func(args ...any) any { return original(name, append([]any{time.UTC}, args...)...) }
}

func round(args ...any) any {
	places, whole := 0, true
	if len(args) > 1 {
		places, whole = open(args[1]).(int)
	}
	if !whole {
		panic("round needs a whole number of places")
	}
	return roundTo(args[0], places, apd.RoundHalfUp)
}

// toInt fails where Expr's would wrap round.
func toInt(args ...any) any {
	switch n := args[0].(type) {
	case number, float64:
		whole, ok := open(roundTo(n, 0, apd.RoundDown)).(int)
		if !ok {
			panic("the number does not fit an int; use floor or round")
		}
		return whole
	}
	return builtin.Int(open(args[0]))
}

type entry struct{ key, value any }

// entries returns the fields of an object of any type, sorted by their names.
func entries(value any) ([]entry, bool) {
	fields := reflect.ValueOf(open(value))
	if fields.Kind() != reflect.Map {
		return nil, false
	}
	list := make([]entry, 0, fields.Len())
	for key, value := range fields.Seq2() {
		list = append(list, entry{key.Interface(), value.Interface()})
	}
	label := func(key any) string {
		if name, ok := key.(string); ok && fields.Type().Key().Kind() == reflect.String {
			return name
		}
		return fmt.Sprintf("%v\x00%[1]T", key)
	}
	slices.SortFunc(list, func(a, b entry) int { return cmp.Compare(label(a.key), label(b.key)) })
	return list, true
}

func listing(element func(entry) any) function {
	return func(args ...any) any {
		fields, ok := entries(args[0])
		if !ok {
			panic("cannot list the fields of " + describe(args[0]))
		}
		list := make([]any, len(fields))
		for i, field := range fields {
			list[i] = element(field)
		}
		return list
	}
}

// openDeep opens a value and all that is in it.
func openDeep(value any, depth int) any {
	if depth > maxDepth {
		panic(errTooDeep)
	}
	value = open(value)
	if list, ok := value.([]any); ok {
		opened := make([]any, len(list))
		for i, element := range list {
			opened[i] = openDeep(element, depth+1)
		}
		return opened
	}
	fields := reflect.ValueOf(value)
	if fields.Kind() != reflect.Map {
		return value
	}
	opened := reflect.MakeMap(fields.Type())
	for key, field := range fields.Seq2() {
		if inner := openDeep(field.Interface(), depth+1); inner != nil {
			field = reflect.ValueOf(inner)
		}
		opened.SetMapIndex(key, field)
	}
	return opened.Interface()
}
