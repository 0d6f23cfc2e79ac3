package iceberg

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

// formatVersion is the one that the sink writes. Version 1 has no sequence numbers, by
// which a commit's fate is learnt, and version 3 has default values and row ids to fill.
const formatVersion = 2

// layout is how records become the files of one version of a table. It is never changed.
type layout struct {
	key     layoutKey
	schema  *iceberg.Schema
	spec    iceberg.PartitionSpec
	files   *parquet.Table
	sources []partitionSource
}

// layoutKey is equal for versions of a table that take the same files.
type layoutKey struct {
	uuid, compression string
	schemaID, specID  int
}

func keyOf(m *catalog.Metadata) layoutKey {
	return layoutKey{m.UUID, m.Properties[compressionProperty], m.SchemaID, m.SpecID}
}

func checkVersion(m *catalog.Metadata) error {
	switch {
	case m.FormatVersion < formatVersion:
		return fmt.Errorf("it has format version %d; upgrade it by setting its property format-version to %d", m.FormatVersion, formatVersion)
	case m.FormatVersion > formatVersion:
		return fmt.Errorf("it has format version %d, and this sink writes only version %d; use a table of that version", m.FormatVersion, formatVersion)
	}
	return nil
}

func newLayout(m *catalog.Metadata, config *Config) (l *layout, err error) {
	l = &layout{key: keyOf(m)}
	if l.schema, err = m.Schema(); err != nil {
		return nil, err
	}
	if l.spec, err = m.Spec(); err != nil {
		return nil, err
	}
	if l.files, err = newFileFormat(l.schema.Fields(), m.Properties, config); err != nil {
		return nil, err
	}
	l.spec = withAvroNames(l.spec)
	l.sources, err = partitionSources(l.spec, l.schema, config)
	return l, err
}

func newFileFormat(columns []iceberg.NestedField, properties map[string]string, config *Config) (*parquet.Table, error) {
	fields, err := fileColumns(columns)
	if err != nil {
		return nil, err
	}
	compression, err := compressionOf(properties)
	if err != nil {
		return nil, err
	}
	return parquet.NewTable(fields, parquet.TableOptions{
		Compression: compression, Truncate: config.TruncateTimes, IgnoreUnknown: config.UnknownFields == policyIgnore,
		UnknownRemedy: "add one to the table, or set unknown_fields to add_column or ignore",
		DigitsRemedy:  "set truncate_times to drop the rest",
	})
}

const compressionProperty = "write.parquet.compression-codec"

func compressionOf(properties map[string]string) (string, error) {
	switch codec := strings.ToLower(cmp.Or(properties[compressionProperty], "zstd")); codec {
	case "zstd", "snappy", "gzip":
		return codec, nil
	case "uncompressed":
		return "none", nil
	default:
		return "", fmt.Errorf("%s is %q; set it to zstd, snappy, gzip or uncompressed", compressionProperty, codec)
	}
}

// describe returns a written file as a manifest lists it.
func (l *layout) describe(location string, partition map[int]any, stats parquet.Stats, properties map[string]string) (iceberg.DataFile, error) {
	builder, err := iceberg.NewDataFileBuilder(l.spec, iceberg.EntryContentData, location, iceberg.ParquetFile, partition, nil, nil, stats.Rows, stats.Size)
	if err != nil {
		return nil, err
	}
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, column := range stats.Columns {
		// A table's owner may keep a column's values out of the manifests.
		name, _ := l.schema.FindColumnName(column.ID)
		mode := strings.ToLower(cmp.Or(properties["write.metadata.metrics.column."+name], properties["write.metadata.metrics.default"]))
		if sizes[column.ID] = column.Size; mode == "none" {
			continue
		}
		if values[column.ID], nulls[column.ID] = column.Values, column.Nulls; column.Float {
			nans[column.ID] = column.NaNs
		}
		if column.Lower != nil && mode != "counts" {
			lower[column.ID] = column.Lower
		}
		if column.Upper != nil && mode != "counts" {
			upper[column.ID] = column.Upper
		}
	}
	return builder.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).
		LowerBoundValues(lower).UpperBoundValues(upper).SplitOffsets(stats.SplitOffsets).Build(), nil
}
