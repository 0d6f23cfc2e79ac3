package pipeline

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// randomCommit has an engine settle some of 20 records, and returns its commit
// and the offset after the last record that is settled or sealed.
func randomCommit(random *rand.Rand, exactlyOnce bool) (a delivery.Assignment, end int64) {
	now := time.Now()
	engine := delivery.New(delivery.Config{
		Limits: aggregation.Limits{MaxRecords: 1, MaxBytes: 1 << 20}, Strategy: aggregation.KeepAll{}, Ordering: delivery.Unordered,
		ExactlyOnce: exactlyOnce, MaxInFlight: 20, Memory: 1 << 30, Totals: status.NewTotals(),
	}, now)
	a = delivery.Assignment{TopicPartition: connectors.TopicPartition{Topic: "t", Partition: 3}, Offset: random.Int64N(1 << 40)}
	part, in := engine.Assign(now, a), delivery.Intake{Position: a.Offset}
	gap := 1 + random.Int64N(2)*1000 // dense sets are bitmaps, and sparse ones runs
	for range 20 {
		in.Frame = wire.Append(in.Frame, &connectors.Record{Topic: "t", Partition: 3, Offset: in.Position + gap - 1}, 0, 0)
		in.Position += gap
	}
	engine.Admit(now, part, &in)
	commit := func() {
		for _, c := range engine.Checkpoints(now) {
			engine.Committed(now, c)
			a.Offset, a.Metadata = c.Offset, c.Metadata
		}
	}
	commit()
	for w := engine.NextWrite(now); w != nil; w = engine.NextWrite(now) {
		record, _ := wire.Next(w.Frame)
		if settle := random.IntN(2) == 0; settle {
			engine.Finish(now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Delivered}})
			// The gap that follows it is settled too.
			end = max(end, min(record.Offset()+gap, in.Position))
		} else if exactlyOnce {
			end = max(end, record.Offset()+1)
		}
	}
	commit()
	return a, max(end, a.Offset)
}

func TestReachAgreesWithTheEngine(t *testing.T) {
	for seed := range uint64(400) {
		a, want := randomCommit(rand.New(rand.NewPCG(seed, 0)), seed%2 == 0)
		if end, ours := reach(a); end != want || !ours {
			t.Fatalf("seed %d: %+v reaches %d (ours: %t), want %d", seed, a, end, ours, want)
		}
	}
}

func TestReachIgnoresMetadataThatTheEngineDoes(t *testing.T) {
	for name, spoil := range map[string]func(*delivery.Assignment){
		"empty":             func(a *delivery.Assignment) { a.Metadata = "" },
		"cut short":         func(a *delivery.Assignment) { a.Metadata = a.Metadata[:12] },
		"another partition": func(a *delivery.Assignment) { a.Partition++ },
		"before a reset":    func(a *delivery.Assignment) { a.Offset-- },
	} {
		a, _ := randomCommit(rand.New(rand.NewPCG(1, 0)), true)
		spoil(&a)
		if end, ours := reach(a); end != a.Offset || ours {
			t.Errorf("%s: reaches %d from %d (ours: %t)", name, end, a.Offset, ours)
		}
	}
}
