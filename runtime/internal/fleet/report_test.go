package fleet

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestAReportOfTenThousandStuckPartitionsFitsInAMegabyte(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), status.Connector{Name: "c"}
	for i := range int32(10_000) {
		held, behind, lag := random.Int64N(1e10), random.Int64N(5000), 5000+random.Int64N(1e6)
		c.Partitions = append(c.Partitions, status.Partition{
			Topic: fmt.Sprint("shop.orders.region-", i/100), Partition: i % 100, Committed: held, Held: held, Position: held + behind, End: held + lag,
			Lag: lag, LagAgeSeconds: new(float64(random.IntN(1e9)) / 1e9), InFlight: 500, Buffered: behind, Stalled: true, Paused: "memory",
			Hold: &status.Hold{
				Offset: held, BatchID: fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), BatchRecords: 500, ClosedBy: status.ClosedMaxRecords,
				Stage: status.StageBackoff, Attempts: random.IntN(30), Seconds: float64(random.IntN(1e12)) / 1e9, Behind: behind,
				WaitingFor: fmt.Sprintf("attempt %d in %.1fs, after: 503 Service Unavailable", random.IntN(30), 30*random.Float64()),
				Advice:     "mend the destination, or send the batch to the DLQ with holdfast skip --batch",
			},
		})
	}
	value := (&Fleet{}).message(reportKind, "a", report{Status: withoutContent(status.Worker{Connectors: []status.Connector{c}}, "a")}).Value
	encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(2<<20))
	size := len(encoder.EncodeAll(value, nil))
	if t.Logf("%d bytes, of %d", size, len(value)); size > 1e6 {
		t.Error("it is too large")
	}
}
