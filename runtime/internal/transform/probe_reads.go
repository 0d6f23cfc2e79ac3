package transform

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// reads watches the fields and headers that an expression names.
func (p *prober) reads(source string, at ...string) {
	tree, err := expression.Parse(source)
	if err != nil {
		return
	}
	for _, read := range pathsRead(tree.Node) {
		switch root := side(read[0]); root {
		case keySide, valueSide:
			p.field(root, read[1:], intoArrays, at...)
		case "headers":
			p.header(read[1], at...)
		}
	}
}

type visitor func(ast.Node)

func (v visitor) Visit(node *ast.Node) { v(*node) }

func walk(root ast.Node, visit visitor) { ast.Walk(&root, visit) }

// pathsRead returns the longest chains of fixed names in an expression, such as value.address.zip.
func pathsRead(root ast.Node) (paths []path) {
	lists := listsOf(root)
	methods := map[ast.Node]bool{}
	walk(root, func(node ast.Node) {
		if call, ok := node.(*ast.CallNode); ok {
			methods[call.Callee] = true
		}
	})
	walk(root, func(node ast.Node) {
		read := lists.pathOf(node)
		isWithin := func(other path) bool { return startsWith(other, read) }
		if len(read) > 1 && !methods[node] && !slices.ContainsFunc(paths, isWithin) {
			paths = append(slices.DeleteFunc(paths, func(other path) bool { return startsWith(read, other) }), read)
		}
	})
	return paths
}

func startsWith(p, prefix path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// elementLists gives the list whose element each # or leading dot stands for, as in all(value.items, .price > 0).
type elementLists map[ast.Node]ast.Node

func listsOf(root ast.Node) elementLists {
	lists := elementLists{}
	// The walk comes to an inner call first, so each element gets the nearest list.
	walk(root, func(node ast.Node) {
		call, ok := node.(*ast.BuiltinNode)
		if !ok || len(call.Arguments) < 2 {
			return
		}
		if body, ok := call.Arguments[1].(*ast.PredicateNode); ok {
			walk(body, func(inner ast.Node) {
				if element, ok := inner.(*ast.PointerNode); ok && element.Name == "" && lists[element] == nil {
					lists[element] = call.Arguments[0]
				}
			})
		}
	})
	return lists
}

// pathOf returns the names that lead to a node's value, passing through arrays. It is nil if they are not fixed.
func (lists elementLists) pathOf(node ast.Node) path {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return path{n.Value}
	case *ast.ChainNode:
		return lists.pathOf(n.Node)
	case *ast.BinaryNode:
		if n.Operator == "??" {
			return lists.pathOf(n.Left)
		}
	case *ast.BuiltinNode:
		if len(n.Arguments) > 0 && slices.Contains([]string{"first", "last", "find", "findLast", "filter", "sortBy", "reverse"}, n.Name) {
			return lists.pathOf(n.Arguments[0]) // it gives elements of that list
		}
	case *ast.PointerNode:
		return lists.pathOf(lists[n])
	case *ast.MemberNode:
		owner := lists.pathOf(n.Node)
		if name, ok := n.Property.(*ast.StringNode); ok && owner != nil {
			return append(owner, name.Value)
		}
		if _, ok := n.Property.(*ast.IntegerNode); ok {
			return owner
		}
	}
	return nil
}
