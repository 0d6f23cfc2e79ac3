package avro

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
)

// plan is how the values of one schema are written.
type plan struct {
	// value is the whole JSON value: a struct, or else the one field "value".
	value    *column
	metadata []*column
	// schema is the file's, ready to be marshalled.
	schema any
	// kinds has what the file's schema does not show: how the JSON is read.
	kinds strings.Builder

	rules  columns.Rules
	leaves int
	// records are the full names that are taken.
	records map[string]bool
	err     error
}

// column is a node of the value's tree.
type column struct {
	path     string
	kind     connectors.Type
	optional bool
	scalar   columns.Scalar
	fields   []*column
	names    []string
	byName   map[string]int
	items    *column
}

type record struct {
	Type   string  `json:"type"`
	Name   string  `json:"name"`
	Fields []field `json:"fields"`
}

type field struct {
	Name    string `json:"name"`
	Type    any    `json:"type"`
	Default *any   `json:"default,omitempty"`
	// Original is the field's name in the records, if Avro does not allow that.
	Original string `json:"holdfast.name,omitempty"`
}

var anyJSON = &connectors.Schema{Type: connectors.TypeAny, Optional: true}

func newPlan(schema *connectors.Schema, config columns.Config) (*plan, error) {
	p := &plan{rules: config.Rules(), records: map[string]bool{}}
	own, name := schema.Fields, schema.Name
	isStruct := schema.Type == connectors.TypeStruct && len(own) > 0
	if !isStruct {
		own, name = []connectors.Field{{Name: "value", Schema: schema}}, ""
	}
	fields := own
	if config.Metadata {
		for _, field := range own {
			if slices.ContainsFunc(columns.MetadataFields, func(m connectors.Field) bool { return m.Name == field.Name }) {
				return nil, fmt.Errorf("the field %s has the name of a metadata column; rename it, or turn avro.metadata off", field.Name)
			}
		}
		fields = slices.Concat(own, columns.MetadataFields)
	}
	root := &column{kind: connectors.TypeStruct}
	if p.schema = p.buildRecord(root, fields, p.recordName(name, "holdfast.Record"), 0); p.err != nil {
		return nil, p.err
	}
	p.value, p.metadata = root, root.fields[len(own):]
	root.fields, root.names = root.fields[:len(own)], root.names[:len(own)]
	for _, c := range p.metadata {
		delete(root.byName, c.path)
	}
	if !isStruct {
		p.value = root.fields[0]
	}
	fmt.Fprint(&p.kinds, isStruct)
	return p, nil
}

// build returns a column and its Avro type. A record in it that has no usable name of its own gets the given one.
func (p *plan) build(schema *connectors.Schema, path, name string, depth int) (c *column, avroType any) {
	if schema == nil {
		schema = anyJSON
	}
	c = &column{path: path, optional: schema.Optional}
	if columns.IsJSON(schema, depth) {
		schema = anyJSON
	}
	c.kind = schema.Type
	p.kinds.WriteString(" " + string(c.kind))
	switch c.kind {
	case connectors.TypeStruct:
		avroType = p.buildRecord(c, schema.Fields, p.recordName(schema.Name, name), depth)
	case connectors.TypeArray:
		c.items, avroType = p.build(schema.Items, path+"[]", name, depth+1)
		avroType = map[string]any{"type": "array", "items": avroType}
	case connectors.TypeMap:
		c.items, avroType = p.build(schema.Items, path+"[]", name, depth+1)
		avroType = map[string]any{"type": "map", "values": avroType}
	default:
		p.leaves++
		c.scalar, avroType = scalarOf(schema, p.rules)
	}
	if c.optional {
		avroType = []any{"null", avroType}
	}
	return c, avroType
}

func (p *plan) buildRecord(c *column, fields []connectors.Field, name string, depth int) record {
	built := record{Type: "record", Name: name}
	c.byName = make(map[string]int, len(fields))
	for i, legal := range fieldNames(fields) {
		original := fields[i].Name
		if p.leaves >= columns.MaxLeaves {
			p.err = fmt.Errorf("the schema has more than %d columns; choose some with avro.columns", columns.MaxLeaves)
			break
		}
		if _, taken := c.byName[original]; taken || original == "" {
			p.err = fmt.Errorf("the field %q has no name, or the same as another; rename it", columns.Join(c.path, original))
		}
		// The suffix keeps a field such as "long" from naming a type as Avro names its own.
		child, avroType := p.build(fields[i].Schema, columns.Join(c.path, original), name+"."+legal+"_record", depth+1)
		c.fields, c.names, c.byName[original] = append(c.fields, child), append(c.names, original), i
		next := field{Name: legal, Type: avroType}
		if child.optional {
			next.Default = new(any)
		}
		if legal != original {
			next.Original = original
		}
		built.Fields = append(built.Fields, next)
	}
	return built
}

var (
	legalName     = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	legalFullName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)
	illegalChar   = regexp.MustCompile(`\W`)
	typeNames     = strings.Fields("null boolean int long float double bytes string record enum array map fixed union error request")
)

// recordName prefers the name that the records' own schema gave. Avro lets a name be defined only once.
func (p *plan) recordName(own, otherwise string) string {
	if !legalFullName.MatchString(own) || p.records[own] || slices.Contains(typeNames, own[strings.LastIndexByte(own, '.')+1:]) {
		own = otherwise
	}
	// A name with no dot would take the namespace of the record around it.
	if len(p.records) > 0 && !strings.Contains(own, ".") {
		own = otherwise
	}
	return unique(own, p.records)
}

// fieldNames returns names that Avro allows. One that it allows already is never changed.
func fieldNames(fields []connectors.Field) []string {
	names, taken := make([]string, len(fields)), map[string]bool{}
	for i, field := range fields {
		if legalName.MatchString(field.Name) {
			names[i], taken[field.Name] = field.Name, true
		}
	}
	for i, field := range fields {
		if names[i] != "" {
			continue
		}
		name := illegalChar.ReplaceAllStringFunc(field.Name, func(char string) string { return fmt.Sprintf("_x%X", []rune(char)[0]) })
		if !legalName.MatchString(name) {
			name = "_" + name
		}
		names[i] = unique(name, taken)
	}
	return names
}

func unique(name string, taken map[string]bool) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	taken[free] = true
	return free
}

var (
	plainTypes = map[connectors.Type]any{
		connectors.TypeBool: "boolean", connectors.TypeInt8: "int", connectors.TypeInt16: "int", connectors.TypeInt32: "int", connectors.TypeInt64: "long",
		connectors.TypeFloat32: "float", connectors.TypeFloat64: "double", connectors.TypeString: "string", connectors.TypeAny: "string",
		connectors.TypeBytes: "bytes", connectors.TypeDate: logical("int", "date"),
	}
	units = map[int]string{3: "millis", 6: "micros", 9: "nanos"}
)

func logical(base, name string) map[string]any {
	return map[string]any{"type": base, "logicalType": name}
}

func scalarOf(schema *connectors.Schema, rules columns.Rules) (columns.Scalar, any) {
	scalar, asText := columns.ScalarOf(schema, rules), columns.Rules{Portable: true, Truncate: rules.Truncate}
	switch kind := scalar.Type; {
	case kind == connectors.TypeUUID:
		return columns.ScalarOf(schema, asText), logical("string", "uuid")
	case kind == connectors.TypeTime && scalar.Scale == 9: // Avro has no such type
		return columns.ScalarOf(schema, asText), "string"
	case kind == connectors.TypeTime && scalar.Scale == 3:
		return scalar, logical("int", "time-millis")
	case kind == connectors.TypeTime:
		return scalar, logical("long", "time-micros")
	case kind == connectors.TypeTimestamp:
		return scalar, logical("long", "timestamp-"+units[scalar.Scale])
	case kind == connectors.TypeLocalTimestamp:
		return scalar, logical("long", "local-timestamp-"+units[scalar.Scale])
	case kind == connectors.TypeDecimal:
		return scalar, map[string]any{"type": "bytes", "logicalType": "decimal", "precision": scalar.Precision, "scale": scalar.Scale}
	}
	return scalar, plainTypes[scalar.Type]
}
