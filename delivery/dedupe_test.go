package delivery_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func deduping(c *delivery.Config) { c.DedupeWindow = time.Hour }

func TestABacklogKeepsRecordsThatWereWrittenAWindowApart(t *testing.T) {
	r := newRig(t, deduping, batchesOf(1))
	p := r.assign(0, 0)
	for _, minutes := range []int64{0, 59, 61, 62} {
		r.stamp = time.Unix(minutes*60, 0)
		r.admit(p, "a#x")
	}
	equal(t, "delivered", fmt.Sprint(r.run(time.Second, takesAll)), "[0 2]")
	r.stamp = time.Unix(200*60, 0)
	r.admit(p, "a#x")
	equal(t, "delivered later", fmt.Sprint(r.run(time.Second, takesAll)), "[4]")
}

func TestIDsTakeAQuarterOfTheMemoryAndTheOldestAreForgotten(t *testing.T) {
	const limit = 1 << 20
	r := newRig(t, deduping, memory(limit))
	p := r.assign(0, 0)
	for id := range 10_000 {
		r.admit(p, fmt.Sprint("a#", id))
		r.run(0, takesAll)
	}
	if used, _ := r.Usage(); used > limit/4 || used < limit/5 || r.totals.IDsForgotten < 5000 {
		t.Fatalf("%d bytes, with %d ids forgotten", used, r.totals.IDsForgotten)
	}
	r.admit(p, "a#0 a#9999")
	equal(t, "delivered", fmt.Sprint(r.run(time.Minute, takesAll)), "[10000]")
}

func TestARevokedPartitionDoesNotWaitForTheBufferThatItsRepeatFollows(t *testing.T) {
	r := newRig(t, deduping)
	staying, leaving := r.assign(0, 0), r.assign(1, 100)
	r.admit(staying, "a#x")
	r.admit(leaving, "a#x")
	r.Drain(r.now, leaving.Partition)
	r.answer(r.expect("[0]")[0], wire.Delivered)
	equal(t, "drained", r.Drained(leaving.Partition), true)
	r.expectCommit(leaving, 101)
}

func TestDedupeIsRefusedUnderExactlyOnce(t *testing.T) {
	newRig(t, deduping, exactlyOnce).expectFailure("cannot be dropped under exactly-once")
}
