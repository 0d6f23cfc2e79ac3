package expression

import "github.com/expr-lang/expr/ast"

// Parts returns the expressions that this one puts together: in a list or an object, with +,
// or as text. A nil among them leaves a result that is not nil, and that others share.
func (e *Expression) Parts() (parts []*Expression) {
	for _, node := range partsOf(e.tree) {
		if node == e.tree {
			break
		}
		if part, err := Compile(node.String(), Value); err == nil {
			parts = append(parts, part)
		}
	}
	return parts
}

func partsOf(node ast.Node) (parts []ast.Node) {
	var inner []ast.Node
	switch n := node.(type) {
	case *ast.StringNode, *ast.IntegerNode:
		return nil
	case *ast.ArrayNode:
		inner = n.Nodes
	case *ast.MapNode:
		inner = n.Pairs
	case *ast.PairNode:
		inner = []ast.Node{n.Value}
	case *ast.BinaryNode:
		if n.Operator == "+" {
			inner = []ast.Node{n.Left, n.Right}
		}
	case *ast.BuiltinNode:
		if n.Name == "string" || n.Name == "toJSON" || n.Name == "join" || n.Name == "lower" || n.Name == "upper" {
			inner = n.Arguments
		}
	}
	if inner == nil {
		return []ast.Node{node}
	}
	for _, child := range inner {
		parts = append(parts, partsOf(child)...)
	}
	return parts
}
