package decode

import "github.com/holdfast-sink/holdfast/connectors"

// A typed schema is a tree, so it grows exponentially if a type is used twice at each level. Past
// these limits the rest is typed as any.
const (
	maxTypedNodes = 50_000
	maxTypedDepth = 100
)

var anySchema = connectors.Schema{Type: connectors.TypeAny, Optional: true}

// typer unfolds a graph of types, whose nodes are N, into a tree.
type typer[N comparable] struct {
	open  map[N]bool
	nodes int
}

// enter reports whether to unfold a node, after which leave must be called.
func (t *typer[N]) enter(node N) bool {
	if t.open == nil {
		t.open = make(map[N]bool)
	}
	if t.open[node] || len(t.open) >= maxTypedDepth || t.nodes >= maxTypedNodes {
		return false
	}
	t.open[node] = true
	return true
}

// leave counts the node's fields, which are in the tree even if typed as any.
func (t *typer[N]) leave(node N, fields int) {
	delete(t.open, node)
	t.nodes += max(fields, 1)
}

func field(name string, schema connectors.Schema) connectors.Field {
	return connectors.Field{Name: name, Schema: &schema}
}
