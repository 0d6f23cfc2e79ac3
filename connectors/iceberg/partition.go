package iceberg

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxPartitionValue bounds what one record can add to every manifest list.
const maxPartitionValue = 4096

// partitionSource finds one field of a record's partition.
type partitionSource struct {
	field  iceberg.PartitionField
	column iceberg.NestedField
	read   func(*connectors.Record) (any, error)
}

var avroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// withAvroNames renames the fields that a manifest cannot name. Readers go by their ids.
func withAvroNames(spec iceberg.PartitionSpec) iceberg.PartitionSpec {
	var fields []iceberg.PartitionField
	for _, field := range spec.Fields() {
		if !avroName.MatchString(field.Name) {
			field.Name = fmt.Sprintf("_field_%d", field.FieldID)
		}
		fields = append(fields, field)
	}
	return iceberg.NewPartitionSpecID(spec.ID(), fields...)
}

func partitionSources(spec iceberg.PartitionSpec, schema *iceberg.Schema, config *Config) (sources []partitionSource, err error) {
	for _, field := range spec.Fields() {
		source := partitionSource{field: field, read: func(*connectors.Record) (any, error) { return nil, nil }}
		if _, void := field.Transform.(iceberg.VoidTransform); !void {
			var path rawjson.Path
			path, source.column = findColumn(schema.Fields(), field.SourceID())
			if _, unknown := field.Transform.(iceberg.UnknownTransform); unknown || path == nil || !field.Transform.CanTransform(source.column.Type) {
				return nil, fmt.Errorf("this sink cannot compute the partition field %s", field.String())
			}
			source.read = readerOf(path, source.column, config)
		}
		sources = append(sources, source)
	}
	if err := checkNamedTypes(spec.PartitionType(schema).FieldList); err != nil {
		return nil, err
	}
	if _, err := iceberg.NewManifestWriter(formatVersion, io.Discard, spec, schema, 0); err != nil {
		return nil, fmt.Errorf("this sink cannot write manifests for its partition spec: %w", err)
	}
	return sources, nil
}

// checkNamedTypes refuses two partition fields whose Avro types iceberg-go would give one name.
// It cannot write the second if that is a decimal, and pyiceberg cannot read it otherwise.
func checkNamedTypes(fields []iceberg.NestedField) error {
	seen := map[string]bool{}
	for _, field := range fields {
		switch field.Type.(type) {
		case iceberg.DecimalType, iceberg.UUIDType, iceberg.FixedType:
			name, _, _ := strings.Cut(field.Type.String(), "(")
			if seen[name] {
				return fmt.Errorf("this sink can write only one partition field of type %s; partition by a bucket of the others", name)
			}
			seen[name] = true
		}
	}
	return nil
}

// findColumn returns a nil path unless the column is reached through structs alone.
func findColumn(columns []iceberg.NestedField, id int) (rawjson.Path, iceberg.NestedField) {
	for _, column := range columns {
		if column.ID == id {
			return rawjson.Path{column.Name}, column
		}
		if members, ok := column.Type.(*iceberg.StructType); ok {
			if path, found := findColumn(members.FieldList, id); path != nil {
				return slices.Insert(path, 0, column.Name), found
			}
		}
	}
	return nil, iceberg.NestedField{}
}

// readerOf gives a column's value as the Parquet writer stores it.
func readerOf(path rawjson.Path, column iceberg.NestedField, config *Config) func(*connectors.Record) (any, error) {
	if len(path) == 1 && isMetadata(column.Name) {
		return func(r *connectors.Record) (any, error) { return metadataOf(r, column), nil }
	}
	field, _ := fileColumn(column) // the table's columns have been checked
	convert := parquet.NewConverter(field, config.TruncateTimes)
	return func(r *connectors.Record) (any, error) { return convert(find(r.Value, path)) }
}

// find reads valid JSON as the writer does. [rawjson.Path.Find] would miss a field that follows whitespace.
func find(value []byte, path rawjson.Path) []byte {
	in := rawjson.NewCursor(value)
	var space []byte
	for _, name := range path {
		found := false
		for isObject := in.Peek() == '{'; isObject && !found && in.More(); {
			if found = string(in.Name(&space)) == name; !found {
				in.Value()
			}
		}
		if !found {
			return nil
		}
	}
	return in.Value()
}

func metadataOf(r *connectors.Record, column iceberg.NestedField) any {
	switch name := column.Name; {
	case name == "_topic":
		return r.SourceTopic
	case name == "_kafka_partition" && column.Type == iceberg.Int32Type{}:
		return r.Partition
	case name == "_kafka_partition":
		return int64(r.Partition)
	case name == "_offset":
		return r.Offset
	case name == "_timestamp" && !r.Timestamp.IsZero():
		return r.Timestamp.UnixMicro()
	case name == "_key" && r.Key != nil && (!r.KeyJSON || string(r.Key) != "null"):
		return append([]byte{}, r.Key...)
	}
	return nil
}

func literalOf(value any, kind iceberg.Type) iceberg.Literal {
	switch t := kind.(type) {
	case iceberg.BooleanType:
		return iceberg.BoolLiteral(value.(bool))
	case iceberg.Int32Type:
		return iceberg.Int32Literal(value.(int32))
	case iceberg.Int64Type:
		return iceberg.Int64Literal(value.(int64))
	case iceberg.Float32Type:
		return iceberg.Float32Literal(value.(float32))
	case iceberg.Float64Type:
		return iceberg.Float64Literal(value.(float64))
	case iceberg.DateType:
		return iceberg.DateLiteral(value.(int32))
	case iceberg.TimeType:
		return iceberg.TimeLiteral(value.(int64))
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.TimestampLiteral(value.(int64))
	case iceberg.StringType:
		return iceberg.StringLiteral(value.(string))
	case iceberg.UUIDType:
		return iceberg.UUIDLiteral(value.([]byte))
	case iceberg.DecimalType:
		return iceberg.DecimalLiteral{Val: decimal128.FromBigInt(value.(*big.Int)), Scale: t.Scale()}
	}
	return iceberg.BinaryLiteral(value.([]byte))
}

// valueOf returns nil for a null. The record's value must be valid JSON.
func (s *partitionSource) valueOf(r *connectors.Record) (iceberg.Literal, error) {
	value, err := s.read(r)
	if value == nil || err != nil {
		return nil, err
	}
	result := s.field.Transform.Apply(iceberg.Optional[iceberg.Literal]{Val: literalOf(value, s.column.Type), Valid: true}).Val
	if number, ok := result.(iceberg.DecimalLiteral); ok && !number.Val.FitsInPrecision(int32(s.column.Type.(iceberg.DecimalType).Precision())) {
		return nil, fmt.Errorf("once truncated, it does not fit %s", s.column.Type)
	}
	return result, nil
}

// appendPartition adds bytes that are equal for the records of one partition, and
// fills values, which has a place for each of the layout's sources.
func (l *layout) appendPartition(key []byte, values []iceberg.Literal, r *connectors.Record) (_ []byte, err error) {
	for i := range l.sources {
		var data []byte
		source := &l.sources[i]
		if values[i], err = source.valueOf(r); values[i] != nil {
			data, err = values[i].MarshalBinary()
		}
		switch {
		case err != nil:
			return key, fmt.Errorf("the field %s gives no partition: %w", source.column.Name, err)
		case len(data) > maxPartitionValue:
			return key, fmt.Errorf("the field %s has more than %d bytes, too many for a partition; shorten it, or partition by bucket or truncate", source.column.Name, maxPartitionValue)
		case values[i] == nil:
			key = append(key, 0)
		default:
			key = append(binary.AppendUvarint(key, uint64(len(data))+1), data...)
		}
	}
	return key, nil
}

// partitionOf returns the values by field id, as a manifest takes them.
func (l *layout) partitionOf(values []iceberg.Literal) map[int]any {
	partition := map[int]any{}
	for i, value := range values {
		id := l.sources[i].field.FieldID
		if partition[id] = nil; value != nil {
			partition[id] = value.Any()
		}
	}
	return partition
}
