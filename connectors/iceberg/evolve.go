package iceberg

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxColumns stops an object that is used as a map from adding a column for each of its keys.
const maxColumns = 2000

// proposal is the schema that a table would need to take the records that it was shown.
//
// A column that the table does not have yet has the id 0, and the type unknown
// while all its values were null. Types are copied when they change, never edited.
type proposal struct {
	sink *sink
	// current is nil if the table does not exist.
	current *version
	root    *iceberg.StructType
	checker *parquet.Checker
	changed bool
}

func newProposal(s *sink, current *version) *proposal {
	p := &proposal{sink: s, current: current, root: &iceberg.StructType{}}
	if current != nil {
		p.root.FieldList = current.layout.schema.Fields()
	}
	return p
}

// consider returns nil if the record fits the proposal, which it may change. A record that
// does not fit changes nothing, so that a bad one leaves no columns behind. Its value must be a valid object.
func (p *proposal) consider(r *connectors.Record) (err error) {
	root, checker := p.growStruct(p.root, r.Value, r.ValueSchema, "", 0), p.checker
	if root != p.root || checker == nil {
		if checker, err = p.checkerOf(root); err != nil {
			return err
		}
	}
	if root == p.root {
		p.checker = checker
	}
	if err := checker.Check(r); err != nil {
		return err
	}
	p.root, p.checker, p.changed = root, checker, p.changed || root != p.root || p.current == nil
	return nil
}

func (p *proposal) checkerOf(root *iceberg.StructType) (*parquet.Checker, error) {
	columns := p.columns(root)
	if len(columns) == 0 {
		return nil, errors.New("the value has no field from which to make a table")
	}
	if root != p.root {
		if err := checkNames(columns, "", map[string]bool{}); err != nil {
			return nil, err
		}
	}
	files, err := newFileFormat(columns, nil, &p.sink.config)
	if err != nil {
		return nil, err
	}
	return files.NewChecker(), nil
}

// checkNames refuses columns that engines could not tell apart, and too many of them.
func checkNames(columns []iceberg.NestedField, prefix string, seen map[string]bool) error {
	for _, column := range columns {
		path := prefix + column.Name
		switch folded := strings.ToLower(path); {
		case column.Name == "" || len(column.Name) > maxName:
			return fmt.Errorf("a column's name must have 1 to %d bytes, unlike that of the field %.80q; rename it with a transform", maxName, path)
		case slices.Contains(reservedNames, path):
			return fmt.Errorf("the field %s has a name that Iceberg reserves; rename it with a transform", path)
		case seen[folded]:
			return fmt.Errorf("the field %.200q differs from another column only by case or nesting; rename it with a transform", path)
		case len(seen) >= maxColumns:
			return fmt.Errorf("the record would take the table past %d columns; drop fields with a transform, or give the table a map or a string column for them", maxColumns)
		default:
			seen[folded] = true
		}
		if nested, ok := column.Type.(iceberg.NestedType); ok {
			if err := checkNames(nested.Fields(), path+".", seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// grow returns a type that also holds the value if it may, and otherwise the column's own.
func (p *proposal) grow(column iceberg.NestedField, raw []byte, declared *connectors.Schema, path string, depth int) iceberg.Type {
	if rawjson.IsNull(raw) {
		return column.Type
	}
	var items *connectors.Schema
	if declared != nil {
		items = declared.Items
	}
	switch t := column.Type.(type) {
	case iceberg.UnknownType:
		column.Type = p.infer(raw, path, depth)
		return p.grow(column, raw, nil, path, depth)
	case *iceberg.StructType:
		return p.growStruct(t, raw, declared, path+".", depth)
	case *iceberg.ListType:
		if element := p.growItems(t.ElementField(), raw, items, depth); element != t.Element {
			return &iceberg.ListType{ElementID: t.ElementID, ElementRequired: t.ElementRequired, Element: element}
		}
	case *iceberg.MapType:
		if value := p.growItems(t.ValueField(), raw, items, depth); value != t.ValueType {
			changed := *t
			changed.ValueType = value
			return &changed
		}
	default:
		return p.widen(column, raw, declared)
	}
	return column.Type
}

func (p *proposal) growItems(item iceberg.NestedField, raw []byte, declared *connectors.Schema, depth int) iceberg.Type {
	for entries := rawjson.Iterate(raw); entries.Next(); {
		item.Type = p.grow(item, entries.Value(), declared, "", depth+1)
	}
	return item.Type
}

func (p *proposal) growStruct(t *iceberg.StructType, raw []byte, declared *connectors.Schema, prefix string, depth int) *iceberg.StructType {
	if !rawjson.IsObject(raw) {
		return t
	}
	grown := t
	own := func() {
		if grown == t {
			grown = &iceberg.StructType{FieldList: slices.Clone(t.FieldList)}
		}
	}
	// place returns -1 for a field that has no column and gets none.
	place := func(name string, kind func() iceberg.Type) int {
		at := slices.IndexFunc(grown.FieldList, func(f iceberg.NestedField) bool { return f.Name == name })
		if at >= 0 || p.current != nil && p.sink.config.UnknownFields != policyAddColumn || depth == 0 && isMetadata(name) || len(grown.FieldList) > maxColumns {
			return at
		}
		own()
		grown.FieldList = append(grown.FieldList, iceberg.NestedField{Name: name, Type: kind()})
		return len(grown.FieldList) - 1
	}
	schemas := map[string]*connectors.Schema{}
	for i := 0; declared != nil && i < len(declared.Fields); i++ {
		field := declared.Fields[i]
		schemas[field.Name] = field.Schema
		place(field.Name, func() iceberg.Type { return declaredType(field.Schema, depth+1) })
	}
	for members := rawjson.Iterate(raw); members.Next(); {
		name := string(members.Name())
		if at := place(name, func() iceberg.Type { return iceberg.UnknownType{} }); at >= 0 {
			if kind := p.grow(grown.FieldList[at], members.Value(), schemas[name], prefix+name, depth+1); kind != grown.FieldList[at].Type {
				own()
				grown.FieldList[at].Type = kind
			}
		}
	}
	return grown
}

// infer returns the narrowest type for a value that is not null. What it holds is left unknown.
func (p *proposal) infer(raw []byte, path string, depth int) iceberg.Type {
	switch first := raw[0]; {
	case first == '{' && depth < maxDepth:
		return &iceberg.StructType{}
	case first == '[' && depth < maxDepth:
		return &iceberg.ListType{Element: iceberg.UnknownType{}}
	case first == 't' || first == 'f':
		return iceberg.BooleanType{}
	case first == '"' && slices.ContainsFunc(p.sink.terms, func(t partitionTerm) bool { return t.column == path && t.isTime() }):
		return p.firstThatHolds(raw, iceberg.TimestampTzType{}, iceberg.TimestampType{}, iceberg.DateType{})
	case first == '"' || first == '{' || first == '[':
		return iceberg.StringType{}
	case bytes.ContainsAny(raw, ".eE"):
		return p.firstThatHolds(raw, iceberg.Float64Type{}, iceberg.StringType{})
	}
	return p.firstThatHolds(raw, iceberg.Int64Type{}, iceberg.DecimalTypeOf(maxPrecision, 0), iceberg.StringType{})
}

// firstThatHolds falls back on the first type.
func (p *proposal) firstThatHolds(raw []byte, kinds ...iceberg.Type) iceberg.Type {
	for _, kind := range kinds {
		field, _ := fileColumn(iceberg.NestedField{Type: kind}) // each is a type that the sink writes
		if _, err := parquet.NewConverter(field, p.sink.config.TruncateTimes)(raw); err == nil {
			return kind
		}
	}
	return kinds[0]
}

// widen keeps to the promotions that Iceberg allows, but for a column that the table does not have yet.
func (p *proposal) widen(column iceberg.NestedField, raw []byte, declared *connectors.Schema) iceberg.Type {
	isNew := column.ID == 0
	if !isNew && !p.sink.config.WidenColumns {
		return column.Type
	}
	kinds := []iceberg.Type{column.Type}
	switch t := column.Type.(type) {
	case iceberg.Int32Type:
		kinds = append(kinds, iceberg.Int64Type{})
	case iceberg.Float32Type:
		kinds = append(kinds, iceberg.Float64Type{})
	case iceberg.Int64Type:
		if isNew && declared == nil {
			kinds = append(kinds, iceberg.DecimalTypeOf(maxPrecision, 0), iceberg.Float64Type{})
		}
	case iceberg.DecimalType:
		if declared != nil && declared.Precision > t.Precision() && declared.Precision < maxPrecision {
			kinds = append(kinds, iceberg.DecimalTypeOf(declared.Precision, t.Scale()))
		}
		kinds = append(kinds, iceberg.DecimalTypeOf(maxPrecision, t.Scale()))
	}
	if len(kinds) == 1 {
		return column.Type
	}
	return p.firstThatHolds(raw, kinds...)
}

// columns returns the table's columns as they would be, with ids for the new ones.
func (p *proposal) columns(root *iceberg.StructType) []iceberg.NestedField {
	// A field that was always null can wait for a value, if its column may be added then.
	n := numbering{dropUnknown: p.sink.config.UnknownFields == policyAddColumn}
	columns := root.FieldList
	if p.current != nil {
		n.last = p.current.LastColumnID
	} else if p.sink.config.Metadata {
		columns = slices.Concat(columns, metadataColumns)
	}
	return n.members(columns)
}

// numbering gives new columns their ids, and settles the types that are still unknown.
type numbering struct {
	last        int
	dropUnknown bool
}

func (n *numbering) id(id int) int {
	if id == 0 {
		n.last++
		return n.last
	}
	return id
}

func (n *numbering) members(columns []iceberg.NestedField) (settled []iceberg.NestedField) {
	for _, column := range columns {
		if column.Type != (iceberg.UnknownType{}) || !n.dropUnknown {
			column.ID = n.id(column.ID)
			column.Type = n.settle(column.Type)
			settled = append(settled, column)
		}
	}
	return settled
}

func (n *numbering) settle(kind iceberg.Type) iceberg.Type {
	switch t := kind.(type) {
	case iceberg.UnknownType:
		return iceberg.StringType{}
	case *iceberg.StructType:
		if members := n.members(t.FieldList); len(members) > 0 {
			return &iceberg.StructType{FieldList: members}
		}
		return iceberg.StringType{} // Parquet has no struct without fields
	case *iceberg.ListType:
		return &iceberg.ListType{ElementID: n.id(t.ElementID), ElementRequired: t.ElementRequired, Element: n.settle(t.Element)}
	case *iceberg.MapType:
		return &iceberg.MapType{KeyID: n.id(t.KeyID), KeyType: t.KeyType, ValueID: n.id(t.ValueID), ValueRequired: t.ValueRequired, ValueType: n.settle(t.ValueType)}
	}
	return kind
}
