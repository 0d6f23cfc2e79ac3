package recordbatch

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/connectors"
)

const orderSize = 213

func orders(count int) []kmsg.Record {
	random := rand.New(rand.NewPCG(3, 4))
	records := make([]kmsg.Record, count)
	for i := range records {
		value := fmt.Appendf(nil, `{"id":%d,"customer":"customer-%05d","amount":%d.%02d,"currency":"EUR","status":"paid","trace":"%016x","note":"%s`,
			1e6+i, random.IntN(1e5), random.IntN(1000), random.IntN(100), random.Uint64(),
			"leave the parcel with the neighbour on the second floor if nobody answers the door, and please ring twice")
		records[i] = kmsg.Record{
			OffsetDelta: int32(i), TimestampDelta64: int64(i / 50),
			Key: fmt.Append(nil, "order-", i), Value: append(value[:orderSize-2], `"}`...),
		}
	}
	return records
}

func walk(c *Cursor, r *connectors.Record, data []byte) (count int) {
	for c.Reset(data, 0, nil, true); c.Next(r); {
		count++
	}
	return count
}

func TestNoAllocationPerRecord(t *testing.T) {
	records := orders(2000)
	for i := range records {
		records[i].Headers = []kmsg.Header{{Key: "source", Value: []byte("web")}}
	}
	var c Cursor
	var r connectors.Record
	for _, p := range packings {
		data, count := p.batch(0, records), 0
		// Not zero, because pools drop things at random under the race detector.
		if allocations := testing.AllocsPerRun(3, func() { count = walk(&c, &r, data) }); allocations > 100 || count != len(records) {
			t.Errorf("%s: %v allocations for %d records", p.name, allocations, count)
		}
	}
}

func BenchmarkCursor(b *testing.B) {
	for _, p := range packings {
		for _, perBatch := range []int{70, 4000} {
			b.Run(fmt.Sprint(p.name, "/", perBatch), func(b *testing.B) {
				data := p.batch(0, orders(perBatch))
				var c Cursor
				var r connectors.Record
				b.SetBytes(int64(perBatch) * orderSize)
				b.ReportAllocs()
				for b.Loop() {
					if walk(&c, &r, data) != perBatch {
						b.Fatal(c.Err())
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*perBatch), "ns/record")
			})
		}
	}
}
