package transform

import (
	"sync"

	"github.com/holdfast-sink/holdfast/connectors"
)

// maxCachedSchemas bounds the derived schemas that one step remembers.
const maxCachedSchemas = 1024

var anySchema = &connectors.Schema{Type: connectors.TypeAny, Optional: true}

// typeOf returns a schema's type, and TypeAny where there is no schema.
func typeOf(schema *connectors.Schema) connectors.Type {
	if schema == nil {
		return connectors.TypeAny
	}
	return schema.Type
}

// fieldSchema returns the schema of a field, or nil if there can be none.
func fieldSchema(parent *connectors.Schema, name string) *connectors.Schema {
	switch typeOf(parent) {
	case connectors.TypeStruct:
		for _, field := range parent.Fields {
			if field.Name == name {
				return field.Schema
			}
		}
	case connectors.TypeMap:
		return itemSchema(parent)
	case connectors.TypeAny:
		return anySchema
	}
	return nil
}

func itemSchema(parent *connectors.Schema) *connectors.Schema {
	if parent == nil || parent.Items == nil {
		return anySchema
	}
	return parent.Items
}

func optional(schema *connectors.Schema) *connectors.Schema {
	if schema.Optional {
		return schema
	}
	changed := *schema
	changed.Optional = true
	return &changed
}

// retyped returns a schema of another type for the values of old.
func retyped(old *connectors.Schema, to connectors.Type) *connectors.Schema {
	return &connectors.Schema{Type: to, Optional: old.Optional || old.Type == connectors.TypeAny}
}

func isTemporal(t connectors.Type) bool {
	return t == connectors.TypeDate || t == connectors.TypeTime || t == connectors.TypeTimestamp || t == connectors.TypeLocalTimestamp
}

func isFloat(t connectors.Type) bool {
	return t == connectors.TypeFloat32 || t == connectors.TypeFloat64
}

// bitsOf returns the width of an integer or float type, and otherwise 0.
func bitsOf(t connectors.Type) int {
	switch t {
	case connectors.TypeInt8:
		return 8
	case connectors.TypeInt16:
		return 16
	case connectors.TypeInt32, connectors.TypeFloat32:
		return 32
	case connectors.TypeInt64, connectors.TypeFloat64:
		return 64
	}
	return 0
}

// deriver returns a step's output schema for an input schema.
type deriver func(*connectors.Schema) (*connectors.Schema, error)

// schemaPair is what a step's output schema follows from. A step that needs only one schema has it as the value.
type schemaPair struct{ key, value *connectors.Schema }

// derivation is a step's result for one pair.
type derivation struct {
	done bool
	from schemaPair
	to   *connectors.Schema
	err  error
}

// schemaCache derives a step's output schema once for each input schema. The
// runners share it, so they all hand on the same pointer.
type schemaCache struct {
	derive func(schemaPair) (*connectors.Schema, error)
	slot   int // in Runner.recent

	mu    sync.Mutex
	known map[schemaPair]derivation
}

func (c *schemaCache) get(r *Runner, from *connectors.Schema) (*connectors.Schema, error) {
	if from == nil {
		return nil, nil
	}
	return c.getPair(r, schemaPair{value: from})
}

func (c *schemaCache) getPair(r *Runner, from schemaPair) (*connectors.Schema, error) {
	recent := &r.recent[c.slot]
	if recent.from != from || !recent.done {
		*recent = c.lookUp(from)
	}
	return recent.to, recent.err
}

func (c *schemaCache) lookUp(from schemaPair) derivation {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.known[from]
	if !ok {
		if c.known == nil || len(c.known) >= maxCachedSchemas {
			c.known = make(map[schemaPair]derivation)
		}
		found.done, found.from = true, from
		found.to, found.err = c.derive(from)
		c.known[from] = found
	}
	return found
}
