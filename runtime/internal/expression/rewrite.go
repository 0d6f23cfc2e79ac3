package expression

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// call calls one of this package's functions. The space keeps an expression from naming it.
func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: "exact " + name}, Arguments: arguments}
}

// apply calls a function of one or two values. Unlike call, it costs Expr no list of arguments.
func apply(function any, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.ConstantNode{Value: function}, Arguments: arguments}
}

func envNode() ast.Node { return &ast.IdentifierNode{Value: "$env"} }

// widerOperators hides from Expr's checker the two forms that only this package allows.
type widerOperators struct{}

func (widerOperators) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		if n.Operator == "%" {
			ast.Patch(node, apply(remainder, n.Left, n.Right))
		}
	case *ast.BuiltinNode:
		if n.Name == "round" && len(n.Arguments) == 2 {
			ast.Patch(node, call("round", n.Arguments...))
		}
	}
}

// chainEnds finds the fields with fixed names that end a chain such as a?.b.c. Only there can a
// path stand for ?., as it cannot skip what follows it.
type chainEnds map[*ast.MemberNode]bool

func (ends chainEnds) Visit(node *ast.Node) {
	if chain, ok := (*node).(*ast.ChainNode); ok {
		for m, ok := chain.Node.(*ast.MemberNode); ok && isFixed(m); m, ok = m.Node.(*ast.MemberNode) {
			ends[m] = true
		}
	}
}

func isFixed(m *ast.MemberNode) bool {
	_, fixed := m.Property.(*ast.StringNode)
	return fixed && !m.Method
}

// rewriter turns operators, fields and functions into calls to this package, and opens the values
// that go to those left to Expr. It sees each node after the nodes below it.
type rewriter struct {
	source  []rune
	kind    Kind
	names   []string
	fusable chainEnds
	paths   map[ast.Node]path
	done    rewritten
}

func (r *rewriter) Visit(node *ast.Node) {
	written := *node
	if r.done[written] == nil {
		if replacement := r.rewrite(written); replacement != nil {
			ast.Patch(node, replacement)
		}
		ast.Walk(node, r.done)
		r.done[written] = *node
	}
	*node = r.done[written]
}

// rewritten has what each node has become. The parser puts the b of a < b < c in the tree twice,
// so the rewriter meets its own work.
type rewritten map[ast.Node]ast.Node

func (done rewritten) Visit(node *ast.Node) { done[*node] = *node }

func (r *rewriter) rewrite(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == "$env" {
			return r.pathNode(envNode(), path{})
		} else if slices.Contains(r.names, n.Value) {
			return r.pathNode(envNode(), path{{name: n.Value}})
		}
	case *ast.FloatNode:
		return &ast.ConstantNode{Value: parseNumber(spelling(r.source, n))}
	case *ast.MemberNode:
		return r.member(n)
	case *ast.UnaryNode:
		switch n.Operator {
		case "-":
			return apply(negate, n.Node)
		case "+":
			return n.Node
		}
	case *ast.BinaryNode:
		return binary(n)
	case *ast.MapNode:
		if names, values, ok := fixedPairs(n); ok {
			return call("literal", append(values, &ast.ConstantNode{Value: names})...)
		}
	case *ast.SliceNode:
		n.From, n.To = opened(n.From), opened(n.To)
	case *ast.CallNode:
		if ownerName(n.Callee) != "number" {
			openAll(n.Arguments)
		}
	case *ast.BuiltinNode:
		return r.builtin(n)
	}
	return nil
}

func (r *rewriter) member(n *ast.MemberNode) ast.Node {
	switch {
	case n.Method || n.Optional && !r.fusable[n]:
		n.Node, n.Property = opened(n.Node), opened(n.Property)
		return nil
	case !isFixed(n):
		return apply(index, n.Node, n.Property)
	}
	from, before := r.splitPath(n.Node)
	return r.pathNode(from, append(slices.Clone(before), stepTo(n.Property.(*ast.StringNode).Value, n.Optional)))
}

func (r *rewriter) pathNode(from ast.Node, p path) ast.Node {
	node := apply(p.follow, from)
	r.paths[node] = p
	return node
}

// splitPath undoes pathNode. Any other node has an empty path.
func (r *rewriter) splitPath(node ast.Node) (from ast.Node, p path) {
	if p, ok := r.paths[node]; ok {
		return node.(*ast.CallNode).Arguments[0], p
	}
	return node, nil
}

// directPath returns the path that is all of a rewritten expression, if it is one.
func (r *rewriter) directPath(root ast.Node) path {
	if chain, ok := root.(*ast.ChainNode); ok {
		root = chain.Node
	}
	if from, p := r.splitPath(root); ownerName(from) == "$env" {
		return p
	}
	return nil
}

func binary(n *ast.BinaryNode) ast.Node {
	if right, ok := n.Right.(*ast.BinaryNode); ok && n.Operator == "in" && right.Operator == ".." {
		return call("in range", n.Left, right.Left, right.Right) // which spares building its elements
	}
	switch {
	case n.Operator == "+":
		return call("+", n.Left, n.Right, envNode())
	case comparisons[n.Operator] != nil:
		return apply(comparisons[n.Operator], n.Left, n.Right)
	case operators[n.Operator] != nil:
		return apply(operators[n.Operator], n.Left, n.Right)
	case n.Operator == "..":
		n.Left, n.Right = opened(n.Left), opened(n.Right)
	}
	return nil
}

// spelling returns a number as it is written, with the trailing zeros that the parser drops.
func spelling(source []rune, n *ast.FloatNode) string {
	return strings.ReplaceAll(string(source[n.Location().From:n.Location().To]), "_", "")
}

// fixedPairs returns the fields of a map, if its keys are written out and differ.
func fixedPairs(n *ast.MapNode) (names []string, values []ast.Node, ok bool) {
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		name, fixed := pair.Key.(*ast.StringNode)
		if !fixed || slices.Contains(names, name.Value) {
			return nil, nil, false
		}
		names, values = append(names, name.Value), append(values, pair.Value)
	}
	return names, values, true
}

func (r *rewriter) builtin(n *ast.BuiltinNode) ast.Node {
	arguments := n.Arguments
	var predicate *ast.PredicateNode
	if len(arguments) > 1 {
		predicate, _ = arguments[1].(*ast.PredicateNode)
	}
	mapped := func() ast.Node {
		loop := &ast.BuiltinNode{Name: "map", Arguments: arguments[:2:2]}
		loop.SetLocation(n.Location())
		return loop
	}
	switch {
	case n.Name == "sum" && predicate != nil:
		return call("sum", mapped())
	case n.Name == "sortBy":
		predicate.Node = &ast.ArrayNode{Nodes: []ast.Node{predicate.Node, &ast.PointerNode{}}}
		return call("sortBy", append([]ast.Node{mapped()}, arguments[2:]...)...)
	case n.Name == "groupBy":
		predicate.Node = opened(predicate.Node)
	case n.Name == "string" || n.Name == "toJSON":
		// A condition sees the text that Expr makes, which drops a number's trailing zeros.
		if r.kind != Condition {
			return call(n.Name, arguments[0], envNode())
		}
		arguments[0] = apply(func(value any) any { return openDeep(value, 0) }, arguments[0])
	case builtins[n.Name] != nil:
		return call(n.Name, arguments...)
	case predicate == nil:
		openAll(arguments)
	}
	return nil
}

func openAll(nodes []ast.Node) {
	for i := range nodes {
		nodes[i] = opened(nodes[i])
	}
}

func opened(node ast.Node) ast.Node {
	switch node.(type) {
	case nil, *ast.StringNode, *ast.IntegerNode:
		return node
	}
	wrapped := apply(open, node)
	wrapped.SetLocation(node.Location())
	return wrapped
}
