package delivery_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestUnderBacklogEachPartitionHasItsOwnBatchInFlight(t *testing.T) {
	r := newRig(t, batchesOf(2))
	for partition := range int32(3) {
		r.admitMany(r.assign(partition, 100*int64(partition)), 6)
	}
	writes := r.expect("[0 1] [100 101] [200 201]")
	r.answer(writes[1], wire.Delivered)
	r.expect("[102 103]")
}

func TestAStuckKeyBlocksOnlyItsBatch(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(2), inFlight(1))
	p := r.assign(0, 0)
	r.admit(p, "stuck b c d stuck b c d e f")
	equal(t, "delivered", fmt.Sprint(r.run(time.Minute, answersFor(wire.Retry, 0))), "[2 3 8 9 6 7]")
	r.expectCommit(p, 0)
}

func TestAHotKeysWaitingRecordsTravelTogether(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(3))
	p := r.assign(0, 0)
	r.admit(p, "hot a b hot c hot d hot e hot")
	writes := r.expect("[0 1 2] [4 6 8]")
	equal(t, "hot keys", fmt.Sprint(r.HotKeys()), fmt.Sprint([]status.HotKey{{Topic: "t", Key: `"hot"`, Waiting: 4}}))
	r.answer(writes[0], wire.Delivered)
	r.expect("[3 5 7]")
}

func TestNullKeysAreUnordered(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(1))
	r.admit(r.assign(0, 0), "- - a a")
	r.expect("[0] [1] [2]")
}

func TestARetryTakesTheLaterRecordsOfItsKeyAlong(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey))
	r.admit(r.assign(0, 0), "a a b a b")
	r.answer(r.expect("[0 1 2 3 4]")[0], wire.Delivered, mark(1, wire.Retry))
	r.wait(backoff)
	r.expect("[1 3]")
}

func TestARejectedBatchTakesItsWrittenRecordsAlongInOrder(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(3))
	r.admit(r.assign(0, 0), "a bad a")
	r.answer(r.expect("[0 1 2]")[0], wire.Rejected, mark(2, wire.Delivered))
	equal(t, "delivered", fmt.Sprint(r.run(time.Minute, answersFor(wire.Rejected, 1))), "[0 2]")
}

func TestHalfFullBuffersNeverDeadlock(t *testing.T) {
	const budget = 256 << 10
	r := newRig(t, groupedByKey, batchesOf(1000), memory(budget))
	p := r.assign(0, 0)
	for p.next < 5000 { // the clock stands still, so max_wait is no help
		for r.Wants(p.Partition) {
			r.admitMany(p, 10)
		}
		if used, _ := r.Usage(); used > budget+10<<10 {
			t.Fatalf("%d bytes are held", used)
		}
		r.run(0, takesAll)
		equal(t, "resumed", r.NextResumed(), p.Partition)
	}
}

func TestAStuckPartitionStarvesNoOther(t *testing.T) {
	for _, ordering := range []delivery.Ordering{delivery.ByPartition, delivery.ByKey, delivery.Unordered} {
		for _, valueSize := range []int{1, 1000} {
			for _, batch := range []int{1, 100} {
				t.Run(fmt.Sprint(ordering, " ", valueSize, " ", batch), func(t *testing.T) {
					r := newRig(t, ordered(ordering), batchesOf(batch), memory(1<<20), func(c *delivery.Config) { c.SinglePartition = true })
					r.value = make([]byte, valueSize)
					stuck, healthy := r.assign(0, 0), r.assign(1, 1e6)
					sink := func(offsets []int64) wire.Verdict {
						if offsets[0] < 1e6 {
							return wire.Retry
						}
						return wire.Delivered
					}
					for r.Wants(stuck.Partition) {
						r.admitMany(stuck, 10)
						r.run(0, sink)
					}
					for range 10 {
						equal(t, "wants more", r.Wants(healthy.Partition), true)
						r.admitMany(healthy, 100)
						r.run(100*ms, sink)
					}
					equal(t, "delivered", r.totals.Delivered, 1000)
				})
			}
		}
	}
}

func TestKeysThatTimeOutLeaveSlotsForOthers(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(1), inFlight(4))
	p := r.assign(0, 0)
	r.admitMany(p, 20)
	for range 50 { // twenty stuck keys, each attempt far longer than its back-off
		writes := r.writes()
		r.wait(30 * time.Second)
		for _, w := range writes {
			r.answer(w, wire.Retry)
		}
	}
	r.admitMany(p, 1)
	r.wait(backoff)
	mentions(t, offsetsOf(r.writes()), "[20]")
}

func TestAnOutageMeetsNewBatchesOneAtATime(t *testing.T) {
	r := newRig(t, ordered(delivery.Unordered), batchesOf(1), inFlight(4), breakerAt(4))
	r.admitMany(r.assign(0, 0), 1000)
	attempts := 0
	r.run(500*ms, func([]int64) wire.Verdict {
		attempts++
		return wire.Retry
	})
	equal(t, "attempts", attempts, 4+6)
	equal(t, "delivered once it ends", len(r.run(2*backoff, takesAll)), 1000)
}

func TestBytesInFlightAreBounded(t *testing.T) {
	r := newRig(t, ordered(delivery.Unordered), batchesOf(1), memory(48<<20))
	r.value = make([]byte, 4<<20)
	p := r.assign(0, 0)
	r.admit(p, "a b c d e")
	r.answer(r.expect("[0] [1] [2]")[0], wire.Delivered)
	r.expect("[3]")
}
