// Package expression compiles and runs expressions in the Expr language, over one record or a group.
//
// Expr parses them, checks them and runs their loops. This package replaces its numbers with exact
// ones, and its maps with views of the records' JSON, so that only what an expression names is
// parsed and what it passes on keeps its bytes. docs/expressions.md is the manual.
package expression

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

// Kind says what an expression is over, and what it must give.
type Kind int

// The kinds of expression.
const (
	Value     Kind = iota // over a record
	Condition             // over a record, and true or false
	Merge                 // over a group
)

// recordNames and groupNames tell Expr's checker the names and their types. They hold no values.
type recordNames struct {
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

type groupNames struct {
	Records  []recordNames `expr:"records"`
	ClosedBy string        `expr:"closed_by"`
	Partial  bool          `expr:"partial"`
}

var (
	recordFields = namesOf[recordNames]()
	groupFields  = namesOf[groupNames]()
)

func namesOf[T any]() (names []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		names = append(names, field.Tag.Get("expr"))
	}
	return names
}

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	program *vm.Program
	source  []rune
	tree    ast.Node // as it was written
	usage   usage
	masker  *strings.Replacer
	// direct is set if the expression is only a path, which can be followed without running anything.
	direct path
}

// Parse returns the syntax tree of an expression.
func Parse(source string) (*parser.Tree, error) { return parser.Parse(respell(source)) }

// Compile checks an expression and compiles it.
func Compile(source string, kind Kind) (*Expression, error) {
	e, err := build(source, kind)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, compileAdvice(err, kind))
	}
	return e, nil
}

func build(source string, kind Kind) (*Expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("is empty; write an expression")
	}
	source = respell(source)
	e := &Expression{source: []rune(source), masker: maskerFor(source)}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, e.oneLine(err)
	}
	e.tree, e.usage = tree.Node, usage{names: map[string]bool{}, owners: map[string]bool{}, overGroup: kind == Merge}
	ast.Walk(&tree.Node, &e.usage)

	// The exact operators take any type, so the types are checked without them first.
	checks := append(functions(), expr.Patch(widerOperators{}), expr.Env(&recordNames{}), expr.Optimize(false))
	exact := &rewriter{source: e.source, kind: kind, names: recordFields, fusable: chainEnds{}, paths: map[ast.Node]path{}, done: rewritten{}}
	switch kind {
	case Condition:
		checks = append(checks, expr.AsBool())
	case Merge:
		checks, exact.names = append(checks, expr.Env(&groupNames{})), groupFields
	case Value:
	}
	if _, err := expr.Compile(source, checks...); err != nil {
		return nil, e.oneLine(err)
	}
	if e.program, err = expr.Compile(source, append(functions(), expr.Patch(exact.fusable), expr.Patch(exact))...); err != nil {
		return nil, e.oneLine(err)
	}
	e.direct = exact.directPath(e.program.Node())
	return e, nil
}

// ReadsClock reports whether a replay of the same records could give another result.
func (e *Expression) ReadsClock() bool { return e.usage.clock }

// Reads reports whether the expression uses a name, such as key or value.
func (e *Expression) Reads(name string) bool { return e.usage.names[name] || e.usage.names["$env"] }

// ReadsFieldsOf reports whether it takes a field from key or value, which raw bytes do not have.
func (e *Expression) ReadsFieldsOf(name string) bool { return e.usage.owners[name] }

// plainTypes words this package's types, where Expr names them in an error.
var plainTypes = strings.NewReplacer(
	"expression.number", "number", "expression.object", "object", "expression.literal", "object",
	"expression.recordNames", "record", "expression.record", "record",
)

// oneLine keeps an error to one short line, for a header or a log.
func (e *Expression) oneLine(err error) error {
	message, line, column := err.Error(), 1, 0
	if located, ok := errors.AsType[*file.Error](err); ok {
		message, line, column = located.Message, max(located.Line, 1), located.Column
	}
	message = failedAssertion.ReplaceAllString(message, "got $1 where $2 is needed")
	message = plainTypes.Replace(e.masker.Replace(message))
	return fmt.Errorf("%.200s (line %d, column %d of the expression)", message, line, column+1)
}

// usage is what an expression reads.
type usage struct {
	names  map[string]bool
	owners map[string]bool // the names that a field is taken from
	clock  bool

	overGroup bool
}

func (u *usage) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		u.names[n.Value] = true
	case *ast.MemberNode:
		if _, fixed := n.Property.(*ast.StringNode); fixed {
			u.owners[ownerName(n.Node)] = true
			if u.overGroup { // where a value is named as in .value
				u.owners[fieldName(n.Node)] = true
			}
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

func ownerName(node ast.Node) string {
	if name, ok := node.(*ast.IdentifierNode); ok {
		return name.Value
	}
	return ""
}

func fieldName(node ast.Node) string {
	if member, ok := node.(*ast.MemberNode); ok && isFixed(member) {
		if _, ofElement := member.Node.(*ast.PointerNode); ofElement {
			return member.Property.(*ast.StringNode).Value
		}
	}
	return ""
}

func mayBeLocal(node ast.Node) bool {
	name, fixed := node.(*ast.StringNode)
	return !fixed || strings.HasPrefix(strings.ToLower(name.Value), "local")
}
