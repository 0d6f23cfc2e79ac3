package dispatch

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch/batchtest"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

type rig struct {
	*Dispatcher
	t     *testing.T
	store *batchtest.Store
}

func newRig(t *testing.T, cfg Config) *rig {
	store := batchtest.New()
	cfg.Store, cfg.Budget, cfg.TrialInterval = store.Store, store.Budget, time.Second
	return &rig{New(cfg), t, store}
}

// add makes batches of one record that have had these failures.
func (r *rig) add(p *batch.Partition, count int, failures ...wire.Verdict) {
	for range count {
		b := r.store.Batch(batch.Open, p, 1)
		for _, verdict := range failures {
			b.History.Attempts++
			b.History.Fail(0, wire.Outcome{Verdict: verdict}, false, 0)
		}
		r.Add(b)
	}
}

func (r *rig) expect(want string) (attempts []Attempt) {
	r.t.Helper()
	got := ""
	for a, ok := r.Next(); ok; a, ok = r.Next() {
		attempts, got = append(attempts, a), got+fmt.Sprint(batchtest.Offsets(a.Batch))
	}
	if got != want {
		r.t.Fatalf("it started %s, want %s", got, want)
	}
	return attempts
}

func TestRetriesAndNewBatchesShareTheSlots(t *testing.T) {
	r, p := newRig(t, Config{MaxInFlight: 4, BreakerThreshold: 9}), new(batch.Partition)
	r.add(p, 5, wire.Retry)
	r.add(p, 5)
	r.expect("[0][5][1][6]")
}

func TestTheBreakerOpensAtItsOwnThresholdHoweverManySlotsThereAre(t *testing.T) {
	r, p := newRig(t, Config{MaxInFlight: 1000, BreakerThreshold: 2}), new(batch.Partition)
	r.add(p, 2)
	for _, a := range r.expect("[0][1]") {
		r.Done(a, wire.Outcome{}, false)
	}
	r.add(p, 4)
	r.expect("[2]")
	r.store.Advance(r.Deadline())
	r.Done(r.expect("[3]")[0], wire.Outcome{}, true)
	r.expect("[4][5]")
}

func TestAFailingPartitionsBreakerSlowsNoOther(t *testing.T) {
	r, failing, healthy := newRig(t, Config{MaxInFlight: 9, BreakerThreshold: 1}), new(batch.Partition), new(batch.Partition)
	healthy.Ledger.Advance(100)
	r.add(failing, 1)
	r.add(healthy, 1)
	for i, a := range r.expect("[0][100]") {
		r.Done(a, wire.Outcome{}, i == 1)
	}
	r.add(failing, 3)
	r.add(healthy, 2)
	r.expect("[1][101][102]")
}

func TestSuspectsGoAloneWithARoundOfOthersBetween(t *testing.T) {
	r, p := newRig(t, Config{MaxInFlight: 1000, BreakerThreshold: 9, CrashRound: 2}), new(batch.Partition)
	r.add(p, 2, wire.Crashed, wire.Crashed)
	r.add(p, 3)
	for _, want := range []string{"[0]", "[2][3]", "[1]", "[4]"} {
		for _, a := range r.expect(want) {
			r.Done(a, wire.Outcome{}, true)
		}
	}
}
