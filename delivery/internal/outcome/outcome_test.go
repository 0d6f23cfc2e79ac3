package outcome

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch/batchtest"
	"github.com/holdfast-sink/holdfast/delivery/internal/dispatch"
	"github.com/holdfast-sink/holdfast/delivery/internal/sealer"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// writing returns a handler, and a write of four records.
func writing(cfg Config) (*Handler, dispatch.Attempt) {
	s := batchtest.New()
	cfg.Store, cfg.Totals, cfg.HasDLQ, cfg.Fail = s.Store, s.Totals, true, func(error) {}
	cfg.Random, cfg.Backoff = rand.New(rand.NewPCG(1, 0)), backoff.Policy{Initial: time.Second, Max: time.Second}
	cfg.Dispatcher = dispatch.New(dispatch.Config{MaxInFlight: 1, BreakerThreshold: 9, Store: s.Store, Budget: s.Budget})
	cfg.Sealer = sealer.New(sealer.Config{Store: s.Store, Ready: cfg.Dispatcher.Add})
	cfg.Dispatcher.Add(s.Batch(batch.Open, new(batch.Partition), 4))
	a, _ := cfg.Dispatcher.Next()
	cfg.Gate = new(hold.Gate)
	return New(cfg), a
}

func result(v wire.Verdict, marks ...wire.Verdict) wire.Result {
	r := wire.Result{Outcome: wire.Outcome{Verdict: v}}
	for i, verdict := range marks {
		r.Marks = append(r.Marks, wire.Mark{Index: i, Outcome: wire.Outcome{Verdict: verdict}})
	}
	return r
}

func TestWhereEachResultLeavesTheRecords(t *testing.T) {
	type loads = [batch.States]int64
	isolate := dlq.Policy{Isolate: true}
	for name, c := range map[string]struct {
		cfg    Config
		result wire.Result
		want   loads
	}{
		"delivered":         {Config{}, result(wire.Delivered), loads{}},
		"an outage":         {Config{Policy: isolate}, result(wire.Retry), loads{batch.Backoff: 4}},
		"rejected":          {Config{Policy: isolate}, result(wire.Rejected), loads{batch.Ready: 2, batch.LaterHalf: 2}},
		"without isolation": {Config{}, result(wire.Rejected), loads{batch.DeadLetter: 4}},
		"marks":             {Config{}, result(wire.Delivered, wire.Rejected, wire.Retry), loads{batch.DeadLetter: 1, batch.Backoff: 1}},
		"marks under seal":  {Config{Sealed: true}, result(wire.Delivered, wire.Rejected, wire.Retry), loads{batch.Backoff: 4}},
	} {
		h, a := writing(c.cfg)
		p := a.Batch.Partition()
		h.Finish(a, c.result)
		var got loads
		for state := range batch.States {
			got[state] = p.Load(state).Records
		}
		if got != c.want {
			t.Errorf("%s: the states hold %v, want %v", name, got, c.want)
		}
	}
}

func TestOnlyTheLettersThatTheDLQTookSettle(t *testing.T) {
	h, a := writing(Config{})
	h.Finish(a, result(wire.Rejected))
	h.Posted(h.NextLetters(), []error{nil, errors.New("too large"), nil, nil})
	if h.RetryDue(); h.NextLetters() != nil || h.Totals.DeadLettered != 3 {
		t.Fatalf("%d are counted, or the other goes again at once", h.Totals.DeadLettered)
	}
	h.Store.Advance(h.Deadline())
	h.RetryDue()
	if again := batchtest.Offsets(h.NextLetters()); !slices.Equal(again, []int64{1}) {
		t.Errorf("%v goes again, want [1]", again)
	}
}

func TestASkipOfAWriteWaitsForItToFail(t *testing.T) {
	for verdict, letters := range map[wire.Verdict]int64{wire.Delivered: 0, wire.Retry: 1} {
		h, a := writing(Config{})
		p := a.Batch.Partition()
		if skipped, err := h.Skip(a.Batch, Skip{Partition: p}); err != nil || !skipped.Pending {
			t.Fatal(skipped, err)
		}
		if h.Finish(a, result(verdict)); p.Load(batch.DeadLetter).Records != letters || len(h.skips) > 0 {
			t.Errorf("verdict %d left %d letters and %d orders", verdict, p.Load(batch.DeadLetter).Records, len(h.skips))
		}
	}
}
