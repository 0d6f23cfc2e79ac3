package parquet

import (
	"bytes"
	"cmp"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
)

// boundLength is the most characters or bytes in a bound, as under Iceberg's default, truncate(16).
const boundLength = 16

// Stats describe a closed file of a [Table].
type Stats struct {
	Rows, Size int64
	// SplitOffsets are where the row groups start.
	SplitOffsets []int64
	Columns      []ColumnStats
}

// ColumnStats describe one leaf of a table's columns.
type ColumnStats struct {
	ID int
	// Size is as stored. Values includes the nulls and NaNs.
	Size, Values, Nulls, NaNs int64
	// Float says that the type has NaNs to count.
	Float bool
	// Lower and Upper are in Iceberg's serialization of single values. They are nil
	// if there is no bound, as for a leaf inside an array or a map.
	Lower, Upper []byte
}

// Stats is for a table's writer, after Close.
func (w *Writer) Stats() Stats {
	if w.file == nil {
		return Stats{}
	}
	metadata := w.file.File().Metadata()
	stats := Stats{Rows: metadata.NumRows, Size: w.out.size}
	for i := range w.bounds {
		stats.Columns = append(stats.Columns, w.bounds[i].stats())
	}
	for _, group := range metadata.RowGroups {
		stats.SplitOffsets = append(stats.SplitOffsets, group.FileOffset)
		for i := range stats.Columns {
			column, chunk := &stats.Columns[i], &group.Columns[i].MetaData
			column.Size += chunk.TotalCompressedSize
			column.Values += chunk.NumValues
			column.Nulls += chunk.Statistics.NullCount
		}
	}
	return stats
}

// bounds follows one leaf's values. The file's own statistics do not count NaNs,
// and do not put -0 below 0 as Iceberg does.
type bounds struct {
	field        *Field
	repeated     bool
	nans         int64
	lower, upper parquet.Value
	// A bound of bytes points into its space, which is reused.
	lowerSpace, upperSpace []byte
}

// observe takes some of the leaf's values. For the commonest kinds it picks out the extremes first, which is much cheaper.
func (b *bounds) observe(values []parquet.Value) {
	for len(values) > 0 && values[0].IsNull() {
		values = values[1:]
	}
	if len(values) == 0 {
		return
	}
	switch values[0].Kind() {
	case parquet.Int64:
		b.observeInt64s(values)
	case parquet.Double:
		b.observeDoubles(values)
	case parquet.ByteArray:
		b.observeByteArrays(values)
	default:
		for _, value := range values {
			b.include(value)
		}
	}
}

// observeInt64s needs a first value that is not null.
func (b *bounds) observeInt64s(values []parquet.Value) {
	lower, upper := values[0].Int64(), values[0].Int64()
	for i := range values {
		if n := values[i].Int64(); !values[i].IsNull() {
			lower, upper = min(lower, n), max(upper, n)
		}
	}
	b.include(parquet.Int64Value(lower))
	b.include(parquet.Int64Value(upper))
}

func (b *bounds) observeDoubles(values []parquet.Value) {
	lower, upper := math.Inf(1), math.Inf(-1)
	for i := range values {
		switch x := values[i].Double(); {
		case values[i].IsNull():
		case math.IsNaN(x):
			b.nans++
		default:
			lower, upper = min(lower, x), max(upper, x) // these put -0 below 0
		}
	}
	if lower <= upper {
		b.include(parquet.DoubleValue(lower))
		b.include(parquet.DoubleValue(upper))
	}
}

// observeByteArrays needs a first value that is not null.
func (b *bounds) observeByteArrays(values []parquet.Value) {
	if b.repeated {
		return
	}
	lower, upper := values[0].ByteArray(), values[0].ByteArray()
	for i := range values {
		if values[i].IsNull() {
			continue
		}
		if text := values[i].ByteArray(); bytes.Compare(text, upper) > 0 {
			upper = text
		} else if bytes.Compare(text, lower) < 0 {
			lower = text
		}
	}
	b.include(parquet.ByteArrayValue(lower))
	b.include(parquet.ByteArrayValue(upper))
}

func (b *bounds) include(value parquet.Value) {
	switch kind := value.Kind(); {
	case value.IsNull():
		return
	case kind == parquet.Double && math.IsNaN(value.Double()), kind == parquet.Float && math.IsNaN(float64(value.Float())):
		b.nans++
		return
	case b.repeated:
		return
	case kind == parquet.ByteArray:
		// This much holds more than boundLength characters, so the cut still shows.
		text := value.ByteArray()
		value = parquet.ByteArrayValue(text[:min(len(text), boundLength*utf8.UTFMax+1)])
	}
	if b.lower.IsNull() || b.compare(value, b.lower) < 0 {
		b.lower = copyInto(&b.lowerSpace, value)
	}
	if b.upper.IsNull() || b.compare(value, b.upper) > 0 {
		b.upper = copyInto(&b.upperSpace, value)
	}
}

func copyInto(space *[]byte, value parquet.Value) parquet.Value {
	if kind := value.Kind(); kind == parquet.ByteArray || kind == parquet.FixedLenByteArray {
		*space = append((*space)[:0], value.ByteArray()...)
		return kind.Value(*space)
	}
	return value
}

func (b *bounds) compare(x, y parquet.Value) int {
	switch x.Kind() {
	case parquet.Boolean, parquet.Int32:
		return cmp.Compare(x.Int32(), y.Int32())
	case parquet.Int64:
		return cmp.Compare(x.Int64(), y.Int64())
	case parquet.Float:
		return compareFloats(float64(x.Float()), float64(y.Float()))
	case parquet.Double:
		return compareFloats(x.Double(), y.Double())
	case parquet.FixedLenByteArray:
		if left, right := x.ByteArray()[0], y.ByteArray()[0]; left != right && b.field.Type == connectors.TypeDecimal {
			return cmp.Compare(int8(left), int8(right))
		}
	}
	return bytes.Compare(x.ByteArray(), y.ByteArray())
}

func compareFloats(x, y float64) int {
	if x == 0 && y == 0 {
		x, y = math.Copysign(1, x), math.Copysign(1, y)
	}
	return cmp.Compare(x, y)
}

func (b *bounds) stats() ColumnStats {
	kind := b.field.Type
	stats := ColumnStats{ID: b.field.ID, NaNs: b.nans, Float: kind == connectors.TypeFloat32 || kind == connectors.TypeFloat64}
	if b.lower.IsNull() {
		return stats
	}
	lower, upper := b.lower.AppendBytes([]byte{}), b.upper.AppendBytes([]byte{})
	switch {
	case kind == connectors.TypeDecimal:
		lower, upper = columns.AppendUnscaled(nil, b.lower), columns.AppendUnscaled(nil, b.upper)
	case kind == connectors.TypeString || kind == connectors.TypeAny:
		lower, upper = cutText(lower), textAbove(upper)
	case b.lower.Kind() == parquet.ByteArray:
		lower, upper = lower[:min(len(lower), boundLength)], bytesAbove(upper)
	}
	stats.Lower, stats.Upper = lower, upper
	return stats
}

func cutText(text []byte) []byte {
	end := 0
	for range boundLength {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// textAbove returns a short text that is not below the given one, or nil if there is none.
func textAbove(text []byte) []byte {
	cut := cutText(text)
	if len(cut) == len(text) {
		return text
	}
	for len(cut) > 0 {
		last, size := utf8.DecodeLastRune(cut)
		if cut = cut[:len(cut)-size]; utf8.ValidRune(last + 1) {
			return utf8.AppendRune(cut, last+1)
		}
	}
	return nil
}

func bytesAbove(data []byte) []byte {
	if len(data) <= boundLength {
		return data
	}
	for end := boundLength; end > 0; end-- {
		if data[end-1]++; data[end-1] != 0 {
			return data[:end]
		}
	}
	return nil
}
