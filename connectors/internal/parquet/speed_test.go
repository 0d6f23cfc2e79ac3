package parquet

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// BenchmarkRow reports the time for a row, without compression.
func BenchmarkRow(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		name, columns string
		row           func(id int) string
	}{
		{"plain", "id:int64 customer:string trace:string country:string cents:int32 paid:bool note:string", func(id int) string {
			return fmt.Sprintf(`{"id":%d,"customer":"c%d","trace":"%x","country":"DE","cents":%d,"paid":%v,"note":"%s"}`,
				id, random.IntN(1e5), random.Uint64(), random.IntN(1e5), random.IntN(2) == 0, "leave it with the neighbours, or behind the shed"[random.IntN(36):])
		}},
		{"typed", "at:timestamp(3) day:date total:decimal(12,2) weight:float64 score:float64", func(id int) string {
			at := time.UnixMilli(1.7e12 + 7*int64(id)).UTC()
			return fmt.Sprintf(`{"at":"%s","day":"%s","total":%.2f,"weight":%.3f,"score":%v}`,
				at.Format("2006-01-02T15:04:05.000Z"), at.Format(time.DateOnly), 1000*random.Float64(), 50*random.Float64(), random.Float64())
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			values := make([]string, 10_000)
			for id := range values {
				values[id] = c.row(id)
			}
			batch := fixture.Batch(values...)
			encoder, err := New(Config{Columns: columnsOf(c.columns)}, "none", "")
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				writer := encoder.NewWriter(io.Discard)
				if kept, err := writer.Add(batch, fixture.Indexes(batch)); len(kept) < len(values) || writer.Close() != nil {
					b.Fatal(err, batch.Marks())
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(values)), "ns/row")
		})
	}
}
