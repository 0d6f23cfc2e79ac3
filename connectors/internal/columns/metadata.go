package columns

import (
	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
)

// MetadataFields are the columns that are filled from a record, and not from its value.
var MetadataFields = []connectors.Field{
	{Name: "_topic", Schema: &connectors.Schema{Type: connectors.TypeString}},
	{Name: "_partition", Schema: &connectors.Schema{Type: connectors.TypeInt32}},
	{Name: "_offset", Schema: &connectors.Schema{Type: connectors.TypeInt64}},
	{Name: "_timestamp", Schema: &connectors.Schema{Type: connectors.TypeTimestamp, Scale: 3, Optional: true}},
	{Name: "_key", Schema: &connectors.Schema{Type: connectors.TypeBytes, Optional: true}},
}

// Metadata returns the value of one of the [MetadataFields], for a column of that kind and scale.
func Metadata(r *connectors.Record, name string, kind connectors.Type, scale int, arena *Arena) parquet.Value {
	switch {
	case name == "_topic":
		return parquet.ByteArrayValue(arena.Keep(append(*arena, r.SourceTopic...)))
	case name == "_partition" && kind == connectors.TypeInt64:
		return parquet.Int64Value(int64(r.Partition))
	case name == "_partition":
		return parquet.Int32Value(r.Partition)
	case name == "_offset":
		return parquet.Int64Value(r.Offset)
	case name == "_timestamp" && !r.Timestamp.IsZero() && scale == 3:
		return parquet.Int64Value(r.Timestamp.UnixMilli())
	case name == "_timestamp" && !r.Timestamp.IsZero():
		return parquet.Int64Value(r.Timestamp.UnixMicro())
	case name == "_key" && r.Key != nil && !HasEncodedNullKey(r):
		return parquet.ByteArrayValue(arena.Keep(append(*arena, r.Key...)))
	}
	return parquet.NullValue()
}

// HasEncodedNullKey reports whether the key was decoded, and turned out to be null.
func HasEncodedNullKey(r *connectors.Record) bool { return r.KeyJSON && string(r.Key) == "null" }
