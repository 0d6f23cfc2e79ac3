package parquet

import (
	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
)

var (
	plainNodes = map[connectors.Type]parquet.Node{
		connectors.TypeBool:    parquet.Leaf(parquet.BooleanType),
		connectors.TypeInt8:    parquet.Int(8),
		connectors.TypeInt16:   parquet.Int(16),
		connectors.TypeInt32:   parquet.Int(32),
		connectors.TypeInt64:   parquet.Int(64),
		connectors.TypeFloat32: parquet.Leaf(parquet.FloatType),
		connectors.TypeFloat64: parquet.Leaf(parquet.DoubleType),
		connectors.TypeString:  parquet.String(),
		connectors.TypeBytes:   parquet.Leaf(parquet.ByteArrayType),
		connectors.TypeUUID:    parquet.UUID(),
		connectors.TypeDate:    parquet.Date(),
		connectors.TypeAny:     parquet.JSON(),
	}
	units = map[int]parquet.TimeUnit{3: parquet.Millisecond, 6: parquet.Microsecond, 9: parquet.Nanosecond}
)

func nodeOf(scalar columns.Scalar) parquet.Node {
	switch scalar.Type {
	case connectors.TypeDecimal:
		physical := parquet.Int64Type
		if scalar.Size > 0 {
			physical = parquet.FixedLenByteArrayType(scalar.Size)
		} else if scalar.Precision <= 9 {
			physical = parquet.Int32Type
		}
		return parquet.Decimal(scalar.Scale, scalar.Precision, physical)
	case connectors.TypeTime:
		return parquet.TimeAdjusted(units[scalar.Scale], false)
	case connectors.TypeTimestamp, connectors.TypeLocalTimestamp:
		return parquet.TimestampAdjusted(units[scalar.Scale], scalar.Type == connectors.TypeTimestamp)
	}
	return shortIndexed(plainNodes[scalar.Type])
}
