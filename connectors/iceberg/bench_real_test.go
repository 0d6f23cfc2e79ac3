//go:build real

package iceberg

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func BenchmarkRealWrite(b *testing.B) {
	values := make([]string, 100_000)
	for i := range values {
		at := time.Unix(1_700_000_000+int64(i), 0).UTC().Format(time.RFC3339)
		values[i] = fmt.Sprintf(`{"id":%d,"at":%q,"customer":"customer-%d","total":%d.25,"paid":true,"note":"order %x is on its way"}`, i, at, i*7919%10_000, i%500, i*2654435761)
	}
	batch := fixture.Batch(values...)
	for i := range batch.Records {
		batch.Records[i].ValueJSON = true
	}
	for name, terms := range map[string]string{"whole": `[]`, "by_day": `["day(at)"]`, "in_64_buckets": `["bucket(64, customer)"]`} {
		b.Run(name, func(b *testing.B) {
			lake := testenv.LocalLake(b)
			s := fixture.Open(b, Plugin(), fmt.Sprintf(`{"catalog":{"url":%q},"table":"%s.t","create_tables":true,"partition_by":%s}`, lake.URL, lake.Namespace, terms))
			write := func() {
				if err := s.Write(b.Context(), batch); err != nil || len(batch.Marks()) > 0 {
					b.Fatal(err, len(batch.Marks()))
				}
			}
			write() // makes the table
			b.ReportAllocs()
			for b.Loop() {
				write()
			}
			b.ReportMetric(float64(b.N*len(values))/b.Elapsed().Seconds(), "records/s")
		})
	}
}
