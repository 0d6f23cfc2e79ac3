package expression

import (
	"maps"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"

	"github.com/holdfast-sink/holdfast/connectors"
)

type schema = connectors.Schema

var anySchema = &schema{Type: connectors.TypeAny, Optional: true}

// Schema returns a schema that every result fits, for records whose key and value have these
// schemas, which may be nil. What cannot be told from the expression alone is of type any.
// Arithmetic is exact whatever the types, so the caller must round a float and pad a decimal.
func (e *Expression) Schema(key, value *connectors.Schema) *connectors.Schema {
	text, flag := &schema{Type: connectors.TypeString}, &schema{Type: connectors.TypeBool}
	record := &schema{Type: connectors.TypeStruct}
	t := typer{names: map[string]*schema{}, source: e.source}
	for i, field := range []*schema{
		optional(key), optional(value), {Type: connectors.TypeMap, Items: optional(text)}, text, text,
		{Type: connectors.TypeInt32}, {Type: connectors.TypeInt64}, {Type: connectors.TypeTimestamp, Scale: 3, Optional: true}, flag,
	} {
		t.names[recordFields[i]], record.Fields = field, append(record.Fields, connectors.Field{Name: recordFields[i], Schema: field})
	}
	if e.usage.overGroup {
		t.names = map[string]*schema{"records": listOf(record), "closed_by": text, "partial": flag}
	}
	return finished(t.of(e.tree))
}

func listOf(element *schema) *schema {
	return &schema{Type: connectors.TypeArray, Items: finished(element)}
}

func elementOf(list *schema) *schema {
	if list.Type != connectors.TypeArray || list.Items == nil {
		return anySchema
	}
	return list.Items
}

func optional(s *schema) *schema {
	if s == nil {
		return anySchema
	}
	return withOptional(s, true)
}

func withOptional(s *schema, optional bool) *schema {
	if s.Optional == optional || s.Type == connectors.TypeAny {
		return s
	}
	changed := *s
	changed.Optional = optional
	return &changed
}

// typer works out the schema of a syntax tree. Each rule must hold for every result that is not an error.
type typer struct {
	names  map[string]*schema
	source []rune
}

// with returns a typer that knows one more name. # is a predicate's element.
func (t typer) with(name string, s *schema) typer {
	t.names = maps.Clone(t.names)
	t.names[name] = s
	return t
}

func (t typer) of(node ast.Node) *schema {
	switch n := node.(type) {
	case *ast.StringNode:
		return &schema{Type: connectors.TypeString}
	case *ast.BoolNode:
		return &schema{Type: connectors.TypeBool}
	case *ast.IntegerNode:
		return &schema{Type: connectors.TypeInt64, Precision: len(strconv.Itoa(n.Value))}
	case *ast.FloatNode:
		return floatLiteral(spelling(t.source, n))
	case *ast.IdentifierNode:
		if known := t.names[n.Value]; known != nil {
			return known
		}
	case *ast.PointerNode:
		if known := t.names["#"+n.Name]; known != nil {
			return known
		}
	case *ast.VariableDeclaratorNode:
		return t.with(n.Name, t.of(n.Value)).of(n.Expr)
	case *ast.ChainNode:
		return optional(t.of(n.Node))
	case *ast.MemberNode:
		return t.member(n)
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			return t.signed(n)
		}
		return &schema{Type: connectors.TypeBool}
	case *ast.BinaryNode:
		return t.binary(n)
	case *ast.ConditionalNode:
		return t.either(n.Exp1, n.Exp2)
	case *ast.MapNode:
		return t.object(n)
	case *ast.BuiltinNode:
		return t.builtin(n)
	}
	return anySchema
}

func (t typer) member(n *ast.MemberNode) *schema {
	owner := t.of(n.Node)
	name, fixed := n.Property.(*ast.StringNode)
	at := slices.IndexFunc(owner.Fields, func(f connectors.Field) bool { return fixed && f.Name == name.Value })
	switch {
	case at >= 0:
		return owner.Fields[at].Schema
	case owner.Type == connectors.TypeMap:
		return optional(owner.Items)
	}
	return elementOf(owner)
}

func (t typer) binary(n *ast.BinaryNode) *schema {
	left, right := t.of(n.Left), t.of(n.Right)
	switch n.Operator {
	case "??":
		return union(withOptional(left, false), right)
	case "+", "-", "*", "/", "%", "**", "^":
		if n.Operator == "+" && (left.Type == connectors.TypeString || right.Type == connectors.TypeString) {
			return &schema{Type: connectors.TypeString}
		}
		return arithmetic(n.Operator, left, right)
	case "&&", "and", "||", "or": // which give their last operand, whatever it is
		return union(&schema{Type: connectors.TypeBool}, right)
	case "..":
		return anySchema
	}
	return &schema{Type: connectors.TypeBool}
}

func (t typer) signed(n *ast.UnaryNode) *schema {
	if n.Operator == "+" {
		return t.of(n.Node)
	}
	return magnitudeOf(t.of(n.Node))
}

func (t typer) either(a, b ast.Node) *schema {
	if _, isNil := a.(*ast.NilNode); isNil {
		a, b = b, a
	}
	if _, isNil := b.(*ast.NilNode); isNil {
		return optional(t.of(a))
	}
	return union(t.of(a), t.of(b))
}

func (t typer) object(n *ast.MapNode) *schema {
	names, values, ok := fixedPairs(n)
	if !ok {
		return anySchema
	}
	object := &schema{Type: connectors.TypeStruct}
	for i, name := range names {
		object.Fields = append(object.Fields, connectors.Field{Name: name, Schema: finished(t.of(values[i]))})
	}
	return object
}

func (t typer) builtin(n *ast.BuiltinNode) *schema {
	switch n.Name {
	case "string", "trim", "trimPrefix", "trimSuffix", "upper", "lower", "replace", "repeat", "join", "type", "toJSON", "toBase64", "fromBase64":
		return &schema{Type: connectors.TypeString}
	case "all", "any", "none", "one", "hasPrefix", "hasSuffix":
		return &schema{Type: connectors.TypeBool}
	case "len", "count", "indexOf", "lastIndexOf":
		return &schema{Type: connectors.TypeInt64, Precision: 10}
	case "split", "splitAfter":
		return &schema{Type: connectors.TypeArray, Items: &schema{Type: connectors.TypeString}}
	case "float":
		return &schema{Type: connectors.TypeFloat64}
	case "int":
		return &schema{Type: connectors.TypeInt64}
	case "date", "now":
		return &schema{Type: connectors.TypeTimestamp, Scale: 9}
	case "abs":
		return magnitudeOf(t.of(n.Arguments[0]))
	case "floor", "ceil", "round":
		return t.rounded(n.Arguments)
	}
	return t.overList(n)
}

// overList types the functions whose first argument is a list.
func (t typer) overList(n *ast.BuiltinNode) *schema {
	if len(n.Arguments) == 0 {
		return anySchema
	}
	element := elementOf(t.of(n.Arguments[0]))
	mapped := element
	if predicate, ok := n.Arguments[len(n.Arguments)-1].(*ast.PredicateNode); ok {
		mapped = t.with("#", element).of(predicate.Node)
	}
	switch n.Name {
	case "map":
		return listOf(mapped)
	case "filter", "sort", "sortBy", "uniq", "reverse", "take":
		return listOf(element)
	case "first", "last", "find", "findLast":
		return optional(element)
	case "sum":
		return arithmetic("*", mapped, &schema{Type: connectors.TypeInt64, Precision: 8}) // no list has 10^8 elements
	case "mean", "median":
		if isFloat(element) && len(n.Arguments) == 1 {
			return &schema{Type: connectors.TypeFloat64}
		}
		return numeric(unbounded, unbounded, false)
	case "min", "max":
		if len(n.Arguments) == 2 {
			return extremeOf(t.either(n.Arguments[0], n.Arguments[1]))
		} else if len(n.Arguments) == 1 {
			return optional(extremeOf(element))
		}
	}
	return anySchema
}

// extremeOf allows for min and max looking into lists.
func extremeOf(s *schema) *schema {
	if s.Type == connectors.TypeArray {
		return anySchema
	}
	return s
}

func (t typer) rounded(arguments []ast.Node) *schema {
	places := 0
	if len(arguments) > 1 {
		written, fixed := arguments[1].(*ast.IntegerNode)
		if !fixed {
			return numeric(unbounded, unbounded, false)
		}
		places = written.Value
	}
	if whole, _, ok := digitsOf(t.of(arguments[0])); ok {
		return numeric(whole+1, places, places == 0)
	}
	return numeric(unbounded, places, false)
}
