package iceberg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

const (
	maxPrecision = 38
	// maxDepth is where a new column's nesting stops; anything deeper is JSON text.
	maxDepth = 16
)

// primitives pairs each Iceberg type that has no parameters with the type of its JSON.
var primitives = map[iceberg.Type]connectors.Type{
	iceberg.BooleanType{}:     connectors.TypeBool,
	iceberg.Int32Type{}:       connectors.TypeInt32,
	iceberg.Int64Type{}:       connectors.TypeInt64,
	iceberg.Float32Type{}:     connectors.TypeFloat32,
	iceberg.Float64Type{}:     connectors.TypeFloat64,
	iceberg.StringType{}:      connectors.TypeString,
	iceberg.BinaryType{}:      connectors.TypeBytes,
	iceberg.UUIDType{}:        connectors.TypeUUID,
	iceberg.DateType{}:        connectors.TypeDate,
	iceberg.TimeType{}:        connectors.TypeTime,
	iceberg.TimestampTzType{}: connectors.TypeTimestamp,
	iceberg.TimestampType{}:   connectors.TypeLocalTimestamp,
}

// metadataColumns are filled from the record and not its value, in any table that has them.
var metadataColumns = []iceberg.NestedField{
	{Name: "_topic", Type: iceberg.StringType{}},
	{Name: "_kafka_partition", Type: iceberg.Int32Type{}},
	{Name: "_offset", Type: iceberg.Int64Type{}},
	{Name: "_timestamp", Type: iceberg.TimestampTzType{}},
	{Name: "_key", Type: iceberg.BinaryType{}},
}

// reservedNames are columns that engines add to every table. Spark cannot read a table's own column of such a name.
var reservedNames = []string{
	"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number",
	"_change_type", "_change_ordinal", "_commit_snapshot_id",
}

func isMetadata(name string) bool {
	return slices.ContainsFunc(metadataColumns, func(c iceberg.NestedField) bool { return c.Name == name })
}

// fileColumns describes a table's columns to the Parquet writer.
func fileColumns(columns []iceberg.NestedField) ([]parquet.Field, error) {
	root, err := fileColumn(iceberg.NestedField{Type: &iceberg.StructType{FieldList: columns}})
	for i := range root.Fields {
		field := &root.Fields[i]
		if field.Metadata = isMetadata(field.Name); field.Name == "_kafka_partition" {
			field.Name = "_partition" // the writer's name for it; readers go by its id
		}
	}
	return root.Fields, err
}

func fileColumn(column iceberg.NestedField) (field parquet.Field, err error) {
	field = parquet.Field{Name: column.Name, ID: column.ID, Optional: !column.Required}
	var children []parquet.Field
	if nested, ok := column.Type.(iceberg.NestedType); ok {
		for _, member := range nested.Fields() {
			child, err := fileColumn(member)
			if err != nil {
				return field, err
			}
			children = append(children, child)
		}
	}
	switch t := column.Type.(type) {
	case *iceberg.StructType:
		field.Type, field.Fields = connectors.TypeStruct, children
	case *iceberg.ListType:
		field.Type, field.Items = connectors.TypeArray, &children[0]
	case *iceberg.MapType:
		field.Type, field.Key, field.Items = connectors.TypeMap, &children[0], &children[1]
	case iceberg.DecimalType:
		field.Type, field.Precision, field.Scale = connectors.TypeDecimal, t.Precision(), t.Scale()
	case iceberg.FixedType:
		field.Type, field.Length = connectors.TypeBytes, t.Len()
	default:
		// Iceberg has no type for JSON, so a string column takes any value.
		if field.Type, field.Lenient = primitives[t], true; field.Type == "" {
			return field, fmt.Errorf("the column %q has the type %s, which this sink cannot write", column.Name, t)
		}
	}
	return field, nil
}

// declaredType returns the type of a new column for values that have a schema. Its ids are all 0.
func declaredType(schema *connectors.Schema, depth int) iceberg.Type {
	switch {
	case schema == nil || depth >= maxDepth:
	case schema.Type == connectors.TypeInt8 || schema.Type == connectors.TypeInt16:
		return iceberg.Int32Type{}
	case schema.Type == connectors.TypeDecimal:
		if precision := cmp.Or(schema.Precision, maxPrecision); precision > 0 && precision <= maxPrecision && schema.Scale >= 0 && schema.Scale <= precision {
			return iceberg.DecimalTypeOf(precision, schema.Scale)
		}
	case schema.Type == connectors.TypeArray:
		return &iceberg.ListType{Element: declaredType(schema.Items, depth+1)}
	case schema.Type == connectors.TypeMap:
		return &iceberg.MapType{KeyType: iceberg.StringType{}, ValueType: declaredType(schema.Items, depth+1)}
	case schema.Type == connectors.TypeStruct && len(schema.Fields) > 0:
		members := &iceberg.StructType{}
		for _, field := range schema.Fields {
			members.FieldList = append(members.FieldList, iceberg.NestedField{Name: field.Name, Type: declaredType(field.Schema, depth+1)})
		}
		return members
	default:
		for column, kind := range primitives {
			if kind == schema.Type {
				return column
			}
		}
	}
	return iceberg.StringType{}
}
