package parquet

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

var logColumns = Config{Metadata: true, Columns: []Column{
	{Name: "id", Type: "int64", Required: true}, {Name: "text", Type: "string"}, {Name: "counts", Type: "array<int32>"}}}

// logBatch has records with up to textSize random bytes, of which every 97th does not fit.
func logBatch(records, textSize int) *connectors.Batch {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	values := make([]string, records)
	for i := range values {
		text := make([]byte, random.IntN(textSize))
		_, _ = source.Read(text)
		values[i] = fmt.Sprintf(`{"text":"\t%s","counts":[%s0],"id":%d}`, base64.StdEncoding.EncodeToString(text), strings.Repeat("7,", random.IntN(90)), i)
		if i%97 == 5 {
			values[i] = strings.Replace(values[i], `"id":`, `"id":0.5,"x":`, 1)
		}
	}
	batch := fixture.Batch(values...)
	for i := range batch.Records {
		batch.Records[i].Key = fmt.Append(nil, "key", i)
	}
	return batch
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func open(t testing.TB, data []byte) *parquet.File {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// The digests are of what release a9e263b wrote for these records.
func TestFilesOfTheFirstRelease(t *testing.T) {
	if got := digest(write(t, logColumns, "snappy", logBatch(9000, 300))); got != "d5026ba15099924a911a5baa355175a1d8c6878247a386f926a70677924a3e25" {
		t.Errorf("a file of one row group has changed: %s", got)
	}
	batch := logBatch(100, 200_000)
	if groups := len(open(t, write(t, logColumns, "none", batch)).RowGroups()); groups != 2 {
		t.Fatalf("got %d row groups", groups)
	}
	encoder, _ := New(logColumns, "none", "")
	data, _, err := encoder.Former().Encode(nil, batch, fixture.Indexes(batch))
	if got := digest(data); err != nil || got != "95039fcbd71cfa134999dc839cd0b0a30268750a46679c69f9f11e5039f86daa" {
		t.Errorf("the former encoding has changed: %s, %v", got, err)
	}
}

func TestSettingsThatTheFirstReleaseLacksHaveOneEncoding(t *testing.T) {
	for _, config := range []Config{{Types: "portable"}, {TruncateTimes: true}, {Columns: logColumns.Columns, UnknownFields: "keep"}} {
		if encoder, _ := New(config, "", ""); encoder.Former() != nil {
			t.Errorf("%+v has a former encoding", config)
		}
	}
}

func TestBytesDoNotDependOnCuts(t *testing.T) {
	small := fileFormat{config: logColumns, settings: settings{codec: codecs["snappy"], rowGroupSize: 200 << 10}}
	encoder, _ := columns.NewEncoder(small, nil, logColumns, "")
	batch := logBatch(2000, 300)
	for i := 0; i < len(batch.Records); i += 2 {
		// A string with no escape is read where it lies.
		batch.Records[i].Value = bytes.Replace(batch.Records[i].Value, []byte(`\t`), nil, 1)
	}
	want, _, err := encoder.Encode(nil, batch, fixture.Indexes(batch))
	file := open(t, want)
	if err != nil || len(file.RowGroups()) < 3 || file.NumRows() != int64(2000-len(batch.Marks())) {
		t.Fatalf("got %d rows in %d row groups: %v", file.NumRows(), len(file.RowGroups()), err)
	}
	for _, most := range []int{1, 70, 1500} {
		if got := fixture.Stream(t, encoder, batch, most); !bytes.Equal(got, want) {
			t.Errorf("pieces of up to %d records give other bytes", most)
		}
	}
}

// heapWatcher notes the live heap whenever a row group comes out, which is when a writer is fullest.
type heapWatcher struct{ written, next, peak uint64 }

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only ages the pools
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (h *heapWatcher) Write(data []byte) (int, error) {
	if h.written += uint64(len(data)); h.written > h.next {
		h.peak, h.next = max(h.peak, liveHeap()), h.written+4<<20
	}
	return len(data), nil
}

// BenchmarkWriter writes 128 MiB that do not compress, and reports the most that the writer held.
func BenchmarkWriter(b *testing.B) {
	for _, shape := range []struct{ columns, valueSize int }{{10, 30}, {100, 30}, {1000, 30}, {3, 100_000}} {
		b.Run(fmt.Sprintf("%d columns of %d bytes", shape.columns, shape.valueSize), func(b *testing.B) {
			var config Config
			for i := range shape.columns {
				config.Columns = append(config.Columns, Column{Name: fmt.Sprint("c", i), Type: "string"})
			}
			encoder, _ := New(config, "", "")
			source, text, piece := rand.NewChaCha8([32]byte{}), make([]byte, shape.valueSize), fixture.Batch("")
			for b.Loop() {
				before, out := liveHeap(), new(heapWatcher)
				writer := encoder.NewWriter(out)
				for out.written < 128<<20 {
					value := piece.Records[0].Value[:0]
					for _, column := range config.Columns {
						_, _ = source.Read(text)
						value = append(base64.StdEncoding.AppendEncode(append(append(append(value, `,"`...), column.Name...), `":"`...), text), '"')
					}
					piece.Records[0].Value = append(value, '}')
					piece.Records[0].Value[0] = '{'
					if kept, err := writer.Add(piece, []int{0}); len(kept) != 1 {
						b.Fatal(err, piece.Marks())
					}
				}
				if err := writer.Close(); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(out.peak-before)/(1<<20), "MiB-held")
			}
		})
	}
}
