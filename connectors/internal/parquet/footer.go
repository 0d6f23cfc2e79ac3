package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxBound is the longest minimum or maximum that a column's statistics keep.
	maxBound = 4096
	magic    = "PAR1"
)

// shortIndexed makes a column's page index forget the end of a long bound. The library
// writes only its start, but would keep all of it in memory until the file is closed.
func shortIndexed(leaf parquet.Node) parquet.Node {
	if leaf.Type().Kind() != parquet.ByteArray {
		return leaf
	}
	return parquet.Leaf(shortIndexType{leaf.Type()})
}

type shortIndexType struct{ parquet.Type }

func (t shortIndexType) NewColumnIndexer(sizeLimit int) parquet.ColumnIndexer {
	// The extra byte tells the library that the bound is cut.
	return shortIndexer{t.Type.NewColumnIndexer(sizeLimit), sizeLimit + 1}
}

type shortIndexer struct {
	parquet.ColumnIndexer
	keep int
}

func (i shortIndexer) IndexPage(values, nulls int64, lower, upper parquet.Value) {
	i.ColumnIndexer.IndexPage(values, nulls, i.cut(lower), i.cut(upper))
}

func (i shortIndexer) cut(bound parquet.Value) parquet.Value {
	if text := bound.ByteArray(); len(text) > i.keep {
		return parquet.ByteArrayValue(text[:i.keep])
	}
	return bound
}

// dropLongBounds takes the end of a file, footer and all. It removes statistics that
// would copy a huge value, uncompressed, into the footer that every query reads. The library's own
// SkipPageBounds will not do: it leaves empty bounds in the page index, by which readers skip rows.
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
