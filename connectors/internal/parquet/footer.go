package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxBound is the longest minimum or maximum that a column's statistics keep.
	maxBound = 4096
	magic    = "PAR1"
)

// dropLongBounds removes statistics that would copy a huge value, uncompressed,
// into the footer that every query reads. The library's own SkipPageBounds will
// not do: it leaves empty bounds in the page index, by which readers skip rows.
func dropLongBounds(file []byte) ([]byte, error) {
	end := len(file) - len(magic) - 4
	start := end - int(binary.LittleEndian.Uint32(file[end:]))
	if end-start <= maxBound {
		return file, nil
	}
	var metadata format.FileMetaData
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), file[start:end], &metadata); err != nil {
		return nil, err
	}
	dropped := false
	for _, group := range metadata.RowGroups {
		for i := range group.Columns {
			if stats := &group.Columns[i].MetaData.Statistics; max(len(stats.MinValue), len(stats.MaxValue)) > maxBound {
				stats.Min, stats.Max, stats.MinValue, stats.MaxValue, dropped = nil, nil, nil, nil, true
			}
		}
	}
	if !dropped {
		return file, nil
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &metadata)
	if err != nil {
		return nil, err
	}
	file = binary.LittleEndian.AppendUint32(append(file[:start], footer...), uint32(len(footer)))
	return append(file, magic...), nil
}
