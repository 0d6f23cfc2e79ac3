package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// scope is the names that an expression can use.
type scope struct {
	Key         any            `expr:"key"`
	Value       any            `expr:"value"`
	Headers     map[string]any `expr:"headers"`
	Topic       string         `expr:"topic"`
	SourceTopic string         `expr:"source_topic"`
	Partition   int            `expr:"partition"`
	Offset      int            `expr:"offset"`
	Timestamp   any            `expr:"timestamp"`
	Tombstone   bool           `expr:"tombstone"`
}

func (b *builder) expression(source string, at ...string) predicate {
	source = quoteLongNumbers(source)
	tree, err := parser.Parse(source)
	if err != nil {
		b.fail(expressionError(err), at...)
		return nil
	}
	needs := &usage{mentions: map[string]int{}, fields: map[string][]string{}}
	ast.Walk(&tree.Node, needs)
	b.chain.readsClock = b.chain.readsClock || needs.clock
	for _, s := range []side{keySide, valueSide} {
		if len(needs.fields[string(s)]) > 0 && !b.decoded.has(s) {
			b.fail(s.errRaw(), at...)
		}
	}
	// The exact operators take any type, so the types are checked without them first.
	settings := append(exactFunctions(), expr.Env(&scope{}))
	if _, err := expr.Compile(source, append(settings, expr.AsBool())...); err != nil {
		b.fail(expressionError(err), at...)
		return nil
	}
	program, err := expr.Compile(source, append(settings, expr.Patch(exactOperators{}))...)
	if err != nil {
		b.fail(expressionError(err), at...)
		return nil
	}
	load := needs.loader()
	return func(r *Runner, rec *connectors.Record) (bool, error) {
		load(&r.scope, rec)
		result, err := r.machine.Run(program, &r.scope)
		if err != nil {
			return false, fmt.Errorf("the expression failed: %w; allow for tombstones and absent fields with tombstone, ?. and ??", expressionError(err))
		}
		holds, ok := result.(bool)
		if !ok {
			return false, fmt.Errorf("the expression gave %T, not true or false; compare it with something", result)
		}
		return holds, nil
	}
}

// expressionError keeps an error to one short line, for a header or a log.
func expressionError(err error) error {
	var located *file.Error
	if errors.As(err, &located) && located.Snippet != "" {
		return fmt.Errorf("%.200s (line %d, column %d of the expression)", located.Message, located.Line, located.Column+1)
	}
	return fmt.Errorf("%.200s", err.Error())
}

// usage is what an expression reads, so that nothing else is decoded for it.
type usage struct {
	mentions map[string]int      // of each name
	fields   map[string][]string // the field of each mention in the form name.field
	clock    bool
}

func (u *usage) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		u.mentions[n.Value]++
	case *ast.MemberNode:
		owner, named := n.Node.(*ast.IdentifierNode)
		if field, fixed := n.Property.(*ast.StringNode); named && fixed {
			u.fields[owner.Value] = append(u.fields[owner.Value], field.Value)
		}
	case *ast.CallNode:
		// A call may be to a time's Local method, unless the expression names another method.
		method, ok := n.Callee.(*ast.MemberNode)
		if name, plain := n.Callee.(*ast.IdentifierNode); !plain || name.Value != "number" {
			u.clock = u.clock || !ok || mayBeLocal(method.Property)
		}
	case *ast.BuiltinNode:
		takesZone := n.Name == "timezone" && len(n.Arguments) == 1 || n.Name == "date" && len(n.Arguments) >= 3
		u.clock = u.clock || n.Name == "now" || takesZone && mayBeLocal(n.Arguments[len(n.Arguments)-1])
	}
}

func mayBeLocal(node ast.Node) bool {
	name, fixed := node.(*ast.StringNode)
	return !fixed || strings.HasPrefix(strings.ToLower(name.Value), "local")
}

// of reports whether a name is used. If only some of its fields are, it lists them.
func (u *usage) of(name string) (used bool, only []string) {
	if u.mentions["$env"] > 0 || u.mentions[name] > len(u.fields[name]) {
		return true, nil
	}
	return u.mentions[name] > 0, u.fields[name]
}

func (u *usage) loader() func(*scope, *connectors.Record) {
	usesKey, keyFields := u.of("key")
	usesValue, valueFields := u.of("value")
	usesHeaders, headerNames := u.of("headers")
	usesTimestamp, _ := u.of("timestamp")
	return func(s *scope, rec *connectors.Record) {
		*s = scope{
			Topic: rec.Topic, SourceTopic: rec.SourceTopic,
			Partition: int(rec.Partition), Offset: int(rec.Offset), Tombstone: isTombstone(rec),
		}
		if usesKey {
			s.Key = sideValue(rec.Key, rec.KeyJSON, keyFields)
		}
		if usesValue {
			s.Value = sideValue(rec.Value, rec.ValueJSON, valueFields)
		}
		if usesTimestamp && !rec.Timestamp.IsZero() {
			s.Timestamp = rec.Timestamp.UTC()
		}
		if usesHeaders {
			s.Headers = map[string]any{}
			for _, header := range rec.Headers {
				if headerNames == nil || slices.Contains(headerNames, header.Key) {
					s.Headers[header.Key] = sideValue(header.Value, false, nil)
				}
			}
		}
	}
}

func sideValue(data []byte, decoded bool, only []string) any {
	switch {
	case data == nil:
		return nil
	case decoded:
		return nativeValue(data, only)
	}
	return string(data)
}

// nativeValue turns JSON into Expr's values. Of an object it takes only the
// fields listed, if any are.
func nativeValue(json []byte, only []string) any {
	switch rawjson.KindOf(json) {
	case rawjson.Null:
		return nil
	case rawjson.Boolean:
		return json[0] == 't'
	case rawjson.String:
		return string(textOf(json))
	case rawjson.Array:
		list := []any{}
		e := rawjson.Iterate(json)
		for e.Next() {
			list = append(list, nativeValue(e.Value(), nil))
		}
		return list
	case rawjson.Object:
		object := map[string]any{}
		m := rawjson.Iterate(json)
		for m.Next() {
			if only == nil {
				object[string(m.Name())] = nativeValue(m.Value(), nil)
			} else if at := slices.Index(only, string(m.Name())); at >= 0 {
				object[only[at]] = nativeValue(m.Value(), nil)
			}
		}
		return object
	}
	return nativeNumber(json)
}
