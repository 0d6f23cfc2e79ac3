package delivery_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func always(verdict wire.Verdict) func([]int64) wire.Verdict {
	return func([]int64) wire.Verdict { return verdict }
}

func TestTwoBadRecordsInAThousand(t *testing.T) {
	r := newRig(t, batchesOf(1000))
	p := r.assign(0, 0)
	r.admitMany(p, 1000)
	equal(t, "delivered", len(r.run(0, answersFor(wire.Rejected, 17, 640))), 998)
	equal(t, "dead letters", fmt.Sprint(r.letters, r.kinds), "[17 640] [holdfast.Rejected holdfast.Rejected]")
	r.expectCommit(p, 1000)
}

func TestWithoutIsolationARejectedBatchGoesWhole(t *testing.T) {
	r := newRig(t, withoutIsolation)
	r.admitMany(r.assign(0, 0), 5)
	r.run(0, answersFor(wire.Rejected, 2))
	equal(t, "dead letters", fmt.Sprint(r.letters), "[0 1 2 3 4]")
}

func TestAReplacedRecordSharesItsSurvivorsFate(t *testing.T) {
	r := newRig(t, latestPerKey)
	p := r.assign(0, 0)
	r.admit(p, "a b a b c")
	w := r.expect("[2 3 4]")[0]
	r.expectCommit(p, 0)
	r.answer(w, wire.Delivered, mark(1, wire.Rejected))
	r.post()
	equal(t, "dead letters", fmt.Sprint(r.letters), "[1 3]")
	equal(t, "replaced", r.totals.Replaced, 1)
	r.expectCommit(p, 5)
}

func TestAnOutageOrACrashOnEverythingDrainsNothing(t *testing.T) {
	for _, verdict := range []wire.Verdict{wire.Retry, wire.Crashed} {
		r := newRig(t)
		p := r.assign(0, 0)
		r.admitMany(p, 25)
		r.answer(r.writes()[0], wire.Delivered)
		r.run(10*time.Minute, always(verdict))
		r.expectCommit(p, 5)
		equal(t, "delivered afterwards", len(r.run(time.Minute, takesAll)), 20)
		equal(t, "dead letters", len(r.letters), 0)
	}
}

func TestGivingUpSendsTheWholeBatch(t *testing.T) {
	r := newRig(t, giveUpAfter(time.Minute))
	r.admitMany(r.assign(0, 0), 5)
	r.run(time.Minute-ms, always(wire.Retry))
	equal(t, "dead letters", len(r.letters), 0)
	r.run(backoff, always(wire.Retry))
	equal(t, "dead letters", fmt.Sprint(r.letters, r.kinds), "[0 1 2 3 4] [holdfast.GaveUp]")
}

func TestTheSinksDelayIsHonoured(t *testing.T) {
	r := newRig(t, batchesOf(1))
	r.admit(r.assign(0, 0), "a")
	r.Finish(r.now, r.writes()[0], wire.Result{Outcome: wire.Outcome{Verdict: wire.Retry, Delay: time.Minute}})
	r.wait(time.Minute - ms)
	r.expect("")
	r.wait(ms)
	r.expect("[0]")
}

func TestAStopHoldsTheOffsetThroughShutdown(t *testing.T) {
	for words, result := range map[string]wire.Result{
		"there is no DLQ":     {Outcome: wire.Outcome{Verdict: wire.Rejected}},
		"no such table":       {Outcome: wire.Outcome{Verdict: wire.Fatal, Message: "no such table"}},
		"a bug in the plugin": {Outcome: wire.Outcome{Verdict: wire.Delivered}, Marks: []wire.Mark{mark(1, wire.Rejected)}},
	} {
		r := newRig(t, withoutDLQ, batchesOf(1))
		p := r.assign(0, 7)
		r.admit(p, "a b")
		r.Finish(r.now, r.writes()[0], result)
		r.expectFailure(words)
		r.Drain(r.now, p.Partition)
		r.Halt(r.now, p.Partition)
		equal(t, "drained", r.Drained(p.Partition), true)
		r.expectCommit(p, 7)
	}
}

func TestARecordThatCrashesThePluginIsIsolated(t *testing.T) {
	for _, ordering := range []delivery.Ordering{delivery.ByPartition, delivery.ByKey, delivery.Unordered} {
		for _, poison := range [][]int64{{0}, {19}, {7, 8}, {0, 1, 19}} {
			t.Run(fmt.Sprint(ordering, poison), func(t *testing.T) {
				r := newRig(t, ordered(ordering), batchesOf(10))
				p := r.assign(0, 0)
				r.admitMany(p, 20)
				equal(t, "delivered", len(r.run(time.Minute, answersFor(wire.Crashed, poison...))), 20-len(poison))
				equal(t, "dead letters", len(r.letters), len(poison))
				equal(t, "kind", r.kinds[0], "holdfast.CrashedPlugin")
				r.expectCommit(p, 20)
			})
		}
	}
}

func TestBatchesThatKeepCrashingThePluginStarveNoOthers(t *testing.T) {
	r := newRig(t, exactlyOnce, ordered(delivery.Unordered), batchesOf(1))
	p := r.assign(0, 0)
	r.admitMany(p, 3)
	r.run(time.Minute, always(wire.Crashed))
	r.admitMany(p, 1)
	r.commit()
	for range 2 { // each crash takes so long that another suspect is always due
		r.wait(2 * backoff)
		for _, w := range r.writes() {
			r.answer(w, answersFor(wire.Crashed, 0, 1, 2)(offsetsIn(w.Frame)))
		}
	}
	equal(t, "delivered", r.totals.Delivered, 1)
}

func TestACrashOnTheOnlyRecordProvesNothing(t *testing.T) {
	r := newRig(t, batchesOf(1))
	p := r.assign(0, 0)
	r.admit(p, "a")
	r.run(time.Minute, answersFor(wire.Crashed, 0))
	equal(t, "dead letters", len(r.letters), 0)

	r.admit(p, "b")
	r.run(time.Minute, answersFor(wire.Crashed, 0))
	equal(t, "dead letters", fmt.Sprint(r.letters), "[0]")
}

func TestWhatIsLeftOfABatchRejectedWholeNeverGoesAgain(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig, *part){
		"halted":  func(r *rig, p *part) { r.Halt(r.now, p.Partition) },
		"skipped": func(r *rig, p *part) { _, _ = r.Skip(r.now, p.Partition, 0, false) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withoutIsolation, batchesOf(3))
			p := r.assign(0, 0)
			r.admit(p, "a a a")
			w := r.expect("[0 1 2]")[0]
			meanwhile(r, p)
			r.answer(w, wire.Rejected, mark(2, wire.Delivered))
			r.expect("")
			r.post()
			equal(t, "dead letters", fmt.Sprint(r.letters), "[0 1]")
			r.expectCommit(p, 3)
		})
	}
}

func TestADroppedPartitionLeavesLettersThatAreOutOfOffsetOrder(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), withoutIsolation, batchesOf(3))
	p, other := r.assign(0, 0), r.assign(1, 100)
	r.admit(other, "a a a")
	first := r.expect("[100 101 102]")[0]
	r.admit(p, "a b")
	r.admit(other, "c")
	r.answer(first, wire.Delivered)
	mixed := r.expect("[1 103 0]")[0]
	r.Drop(r.now, other.Partition)
	r.answer(mixed, wire.Rejected)
	r.post()
	equal(t, "dead letters", fmt.Sprint(r.letters), "[1 0]")
	r.expectCommit(p, 2)
}

func TestABatchThatKeepsMovingIsNotGivenUp(t *testing.T) {
	r := newRig(t, ordered(delivery.Unordered), giveUpAfter(2*backoff))
	p := r.assign(0, 0)
	r.admitMany(p, 5)
	for range 5 {
		r.answer(r.writes()[0], wire.Retry, mark(0, wire.Delivered))
		r.wait(backoff)
	}
	r.post()
	equal(t, "letters", len(r.letters), 0)
	r.expectCommit(p, 5)
}
