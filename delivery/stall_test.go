package delivery_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// deliverSlowly answers ten rounds of writes, which takes longer than a stall.
func (r *rig) deliverSlowly() {
	for range 10 {
		writes := r.writes()
		r.wait(10 * time.Second)
		for _, w := range writes {
			r.answer(w, wire.Delivered)
		}
	}
}

func TestWaitingBehindWritesThatSucceedIsNoStall(t *testing.T) {
	for _, fails := range []bool{false, true} {
		r := newRig(t, batchesOf(1), inFlight(1))
		first, last := r.assign(0, 0), r.assign(1, 100)
		r.admitMany(first, 10)
		r.wait(time.Second)
		r.admitMany(last, 1)
		for offset := range 10 {
			w := r.expect(fmt.Sprint([]int{offset}))[0]
			r.wait(30 * time.Second)
			equal(t, "stalled in the queue", r.status(last).Stalled, false)
			if offset == 9 {
				r.wait(30 * time.Second)
				equal(t, "stalled behind a write that hangs", r.status(last).Stalled, true)
			}
			r.answer(w, wire.Delivered)
		}
		if w := r.expect("[100]")[0]; fails {
			r.answer(w, wire.Retry)
		}
		r.wait(59 * time.Second)
		equal(t, "stalled soon after its turn came", r.status(last).Stalled, false)
		r.wait(time.Second)
		equal(t, "stalled later", r.status(last).Stalled, true)
	}
}

func TestAnOutageStallsAQueuedPartitionOnlyOnceItLasts(t *testing.T) {
	r := newRig(t, batchesOf(1), ordered(delivery.Unordered))
	first, last := r.assign(0, 0), r.assign(1, 1000)
	r.admitMany(first, 500)
	r.wait(time.Second)
	r.admitMany(last, 1)
	r.deliverSlowly()
	for _, w := range r.writes() {
		r.answer(w, wire.Retry)
	}
	mentions(t, r.status(last).Hold.WaitingFor, "the sink to recover")
	equal(t, "stalled at once", r.status(last).Stalled, false)
	r.wait(time.Minute)
	equal(t, "stalled later", r.status(last).Stalled, true)
}

func TestALaterHalfKeepsTheExcuseOfItsBatch(t *testing.T) {
	r := newRig(t, batchesOf(2), inFlight(1), ordered(delivery.Unordered))
	first, earlier, later := r.assign(0, 0), r.assign(1, 100), r.assign(2, 200)
	r.admitMany(first, 20)
	r.wait(time.Second)
	r.admitMany(earlier, 1)
	r.admitMany(later, 1)
	r.deliverSlowly()
	r.answer(r.expect("[100 200]")[0], wire.Rejected)
	r.expect("[100]")
	equal(t, "stalled at once", r.status(later).Stalled, false)
	r.wait(time.Minute)
	equal(t, "stalled later", r.status(later).Stalled, true)
}

func TestOthersSuccessHidesNoSealBehindAWriteThatHangs(t *testing.T) {
	r := newRig(t, exactlyOnce, groupedByKey, batchesOf(1000), ordered(delivery.Unordered))
	r.limit = 90
	hung, healthy := r.assign(0, 0), r.assign(1, 10000)
	r.admit(hung, strings.Repeat("a b ", 60)+"b!")
	r.commit()
	r.writes()
	for range 20 {
		r.wait(10 * time.Second)
		r.admit(healthy, "x!")
		for _, w := range r.sendable() {
			if offsetsIn(w.Frame)[0] >= 10000 {
				r.answer(w, wire.Delivered)
			}
		}
	}
	atLeast(t, "the healthy one's records", r.totals.Delivered, 10)
	mentions(t, r.status(hung).Hold.WaitingFor, "seal")
	equal(t, "stalled", r.status(hung).Stalled, true)
}

func TestOthersSuccessHidesNoBatchSharedWithAFailingPartition(t *testing.T) {
	r := pacedRig(t, batchesOf(2), inFlight(16))
	failing, sharing, healthy := r.assign(0, 0), r.assign(1, 10000), r.assign(2, 20000)
	r.admitMany(failing, 1001)
	r.admitMany(sharing, 1)
	for range 200 {
		r.wait(time.Second)
		r.admitMany(healthy, 2)
		for _, w := range r.writes() {
			if offsetsIn(w.Frame)[0] < 10000 {
				r.Finish(r.now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Retry, Delay: 10 * time.Second}})
			} else {
				r.answer(w, wire.Delivered)
			}
		}
	}
	equal(t, "the healthy one is stalled", r.status(healthy).Stalled, false)
	equal(t, "stalled", r.status(sharing).Stalled, true)
}
