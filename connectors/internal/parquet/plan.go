package parquet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// plan is how the values of one schema are written.
type plan struct {
	// value is the whole JSON value: a struct, or else the one column "value".
	value  *column
	schema *parquet.Schema
	leaves int
	// metadata are the last leaves, which are filled from the record and not from its value.
	metadata []*column
	// err says why no record of this schema can be written.
	err error

	// fields holds what a [Table] says of a node beyond its schema.
	fields map[*connectors.Schema]*Field
	rules  columns.Rules
}

func (p *plan) isTable() bool { return p.fields != nil }

// column is a node of the value's tree, with its Dremel levels.
type column struct {
	path     string
	kind     connectors.Type
	scale    int
	optional bool
	// defined is the definition level of a value that is not null.
	defined int
	// repeated is the repetition level of an array's or a map's later entries.
	repeated int
	// The node's leaves are the file's columns from first up to end. A map's
	// first leaf holds its keys.
	first, end int

	fields []*column
	names  []string
	byName map[string]int
	// prefixes are what comes before each field's value in compact JSON, up to the first name that needs an escape.
	prefixes []string
	items    *column
	convert  columns.Converter
	// convertKey takes the text of a map's key, unless the keys are strings.
	convertKey columns.Converter
}

func newPlan(schema *connectors.Schema, config Config) *plan {
	p := &plan{rules: config.Rules()}
	root := &orderedGroup{Group: parquet.Group{}}
	required := *schema
	required.Optional = false
	if schema.Type == connectors.TypeStruct && len(schema.Fields) > 0 {
		var node parquet.Node
		p.value, node = p.build(&required, level{})
		root = node.(*orderedGroup)
	} else {
		var node parquet.Node
		p.value, node = p.build(schema, level{path: "value"})
		root.add("value", node)
	}
	if config.Metadata {
		p.addMetadata(root, columns.MetadataFields)
	}
	if p.err == nil {
		p.schema = parquet.NewSchema("record", root)
	}
	return p
}

func (p *plan) addMetadata(root *orderedGroup, fields []connectors.Field) {
	for _, field := range fields {
		c, node := p.build(field.Schema, level{path: field.Name})
		if p.metadata = append(p.metadata, c); !root.add(field.Name, node) {
			p.err = fmt.Errorf("the field %s has the name of a metadata column; rename it, or turn parquet.metadata off", field.Name)
		}
	}
}

var anyJSON = &connectors.Schema{Type: connectors.TypeAny, Optional: true}

// level is where in the tree a node stands.
type level struct {
	path                     string
	depth, defined, repeated int
}

func (p *plan) build(schema *connectors.Schema, at level) (*column, parquet.Node) {
	if schema == nil {
		schema = anyJSON
	}
	if schema.Optional {
		at.defined++
	}
	c := &column{path: at.path, kind: schema.Type, scale: schema.Scale, optional: schema.Optional, defined: at.defined, repeated: at.repeated + 1, first: p.leaves}
	field := p.fields[schema]
	if columns.IsJSON(schema, at.depth) {
		c.kind, schema = connectors.TypeAny, anyJSON
	}
	entry := level{path: at.path + "[]", depth: at.depth + 1, defined: at.defined + 1, repeated: at.repeated + 1}

	var node parquet.Node
	switch c.kind {
	case connectors.TypeStruct:
		node = p.buildStruct(c, schema.Fields, at)
	case connectors.TypeArray:
		c.items, node = p.build(schema.Items, entry)
		node = parquet.List(node)
	case connectors.TypeMap:
		key := shortIndexed(parquet.String())
		if field != nil {
			key, c.convertKey = field.Key.keyLeaf(p.rules)
		}
		p.leaves++
		c.items, node = p.build(schema.Items, entry)
		node = parquet.Map(key, node)
	default:
		p.leaves++
		if field != nil {
			node, c.convert = field.leaf(p.rules)
		} else {
			scalar := columns.ScalarOf(schema, p.rules)
			node, c.convert = nodeOf(scalar), scalar.Convert
		}
	}
	c.end = p.leaves
	if field != nil {
		node = parquet.FieldID(node, field.ID)
	}
	if c.optional {
		node = parquet.Optional(node)
	}
	return c, node
}

func (p *plan) buildStruct(c *column, fields []connectors.Field, at level) *orderedGroup {
	group := &orderedGroup{Group: parquet.Group{}}
	c.byName = make(map[string]int, len(fields))
	at.depth++
	for i, field := range fields {
		if p.leaves >= columns.MaxLeaves {
			p.err = fmt.Errorf("the schema has more than %d columns; choose some with parquet.columns", columns.MaxLeaves)
			break
		}
		at.path = strings.TrimPrefix(c.path+"."+field.Name, ".")
		child, node := p.build(field.Schema, at)
		if field.Name == "" || !group.add(field.Name, node) {
			p.err = fmt.Errorf("the field %q has no name, or the same as another; rename it", at.path)
		}
		c.fields, c.names, c.byName[field.Name] = append(c.fields, child), append(c.names, field.Name), i
	}
	c.prefixes = prefixesOf(c.names)
	return group
}

func prefixesOf(names []string) (prefixes []string) {
	separator := "{"
	for _, name := range names {
		key := rawjson.Key(name)
		if key != `"`+name+`":` {
			break
		}
		prefixes, separator = append(prefixes, separator+key), ","
	}
	return prefixes
}

// describe adds what the file's own schema does not show: how the JSON is read.
func (c *column) describe(into *strings.Builder) {
	fmt.Fprintf(into, "%s%q", c.kind, c.names)
	for _, field := range c.fields {
		field.describe(into)
	}
	if c.items != nil {
		c.items.describe(into)
	}
}

// orderedGroup keeps its fields' order, where the library's sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) Fields() []parquet.Field { return slices.Clone(g.fields) }

func (g *orderedGroup) add(name string, node parquet.Node) bool {
	if _, taken := g.Group[name]; taken {
		return false
	}
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()...)
	return true
}
