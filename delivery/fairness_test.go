package delivery_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// read gives a partition slabs, as the runtime does, until it wants no more or reaches end.
func (r *rig) read(p *part, end int64) {
	for p.next < end && r.Wants(p.Partition) {
		in, room := delivery.Intake{Fetched: r.now}, min(r.Room(p.Partition), 64<<10)
		for p.next < end && int64(len(in.Frame)) < room {
			in.Frame = r.pack(in.Frame, p, "-")
		}
		in.Position = p.next
		r.Admit(r.now, p.Partition, &in)
	}
}

func hasStuck(w *delivery.Write, stuck int) bool {
	for frame := w.Frame; len(frame) > 0; {
		var record wire.Record
		if record, frame = wire.Next(frame); int(record.Partition()) < stuck {
			return true
		}
	}
	return false
}

func TestStuckPartitionsStarveNoOthers(t *testing.T) {
	const budget = 12 << 20
	for _, c := range []struct{ partitions, stuck, size int }{{12, 5, 8 << 10}, {12, 11, 8 << 10}, {12, 11, 200 << 10}, {300, 299, 2 << 10}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			r := newRig(t, batchesOf(1000), memory(budget))
			r.value = make([]byte, c.size)
			for partition := range c.partitions {
				r.assign(int32(partition), 0)
			}
			healthy := r.parts[c.partitions-1]
			for round := 0; r.status(healthy).Held < 100; round++ {
				atLeast(t, "rounds left", 2000, round)
				for i, p := range r.parts {
					if i < c.stuck {
						r.read(p, 1<<20)
					} else if round > 20 { // the stuck ones have taken all that they can
						r.read(p, 100)
					}
				}
				for _, w := range r.writes() {
					if hasStuck(w, c.stuck) {
						r.answer(w, wire.Retry)
					} else {
						r.answer(w, wire.Delivered)
					}
				}
				used, _ := r.Usage()
				atLeast(t, "the budget and one batch", budget+4<<20, used)
				r.wait(200 * ms)
			}
		})
	}
}

func TestAStuckPartitionLetsGoOfThoseThatShareItsBatch(t *testing.T) {
	r := newRig(t, batchesOf(2))
	stuck, healthy := r.assign(0, 0), r.assign(1, 100)
	r.admit(stuck, "a")
	r.admit(healthy, "b")
	equal(t, "delivered", fmt.Sprint(r.run(10*time.Second, answersFor(wire.Retry, 0))), "[100]")
}

func TestRetriesThatHangLeaveRoomForFirstAttempts(t *testing.T) {
	for _, size := range []int{1, 5 << 20} {
		r := newRig(t, batchesOf(1), inFlight(4), memory(32<<20), ordered(delivery.Unordered))
		p := r.assign(0, 0)
		r.value = make([]byte, size)
		for range 4 {
			r.admit(p, "a")
			r.answer(r.writes()[0], wire.Retry)
		}
		r.wait(backoff)
		atLeast(t, "retries", len(r.writes()), 1)
		r.admit(p, "b")
		r.expect("[4]")
	}
}

func TestADLQThatIsDownIsTriedWithOnePostAtATime(t *testing.T) {
	r := newRig(t)
	p, posts := r.assign(0, 0), 0
	for range 1000 {
		refused := r.pack(nil, p, "-")
		r.Admit(r.now, p.Partition, &delivery.Intake{Refused: refused, Cause: dlq.Cause{Kind: dlq.KindUndecodable}, Position: p.next, Fetched: r.now})
	}
	for end := r.now.Add(10 * time.Second); r.now.Before(end); r.now, _ = r.Deadline() {
		for post := r.NextPost(r.now); post != nil; post = r.NextPost(r.now) {
			r.Posted(r.now, post, []error{errors.New("no such topic")})
			posts++
		}
	}
	atLeast(t, "the limit on posts", 60, posts)
	r.run(2*backoff, takesAll)
	equal(t, "letters", len(r.letters), 1000)
}

func TestAHangingSinkStaysStalled(t *testing.T) {
	r := newRig(t, batchesOf(1))
	p := r.assign(0, 0)
	r.admit(p, "a")
	for range 3 {
		w := r.writes()[0]
		r.wait(time.Minute)
		equal(t, "stalled while it hangs", r.status(p).Stalled, true)
		r.answer(w, wire.Retry)
		equal(t, "stalled after the time-out", r.status(p).Stalled, true)
		r.wait(backoff)
	}
}

func TestEachBatchSaysWhyItClosed(t *testing.T) {
	for want, c := range map[status.CloseReason]struct {
		setting option
		then    func(*rig, *part)
	}{
		status.ClosedMaxRecords: {batchesOf(2), func(r *rig, p *part) { r.admit(p, "b") }},
		status.ClosedMaxBytes:   {func(c *delivery.Config) { c.Limits.MaxBytes = 8 }, func(r *rig, p *part) { r.admit(p, "b") }},
		status.ClosedMaxWait:    {atLeastOnce, func(r *rig, _ *part) { r.wait(maxWait) }},
		status.ClosedMemory:     {memory(100), func(*rig, *part) {}},
		status.ClosedDrain:      {atLeastOnce, func(r *rig, p *part) { r.Drain(r.now, p.Partition) }},
	} {
		r := newRig(t, c.setting)
		p := r.assign(0, 0)
		r.admit(p, "a")
		c.then(r, p)
		r.writes()
		equal(t, "reason", r.status(p).Hold.ClosedBy, want)
		equal(t, "counts", fmt.Sprint(r.totals.BatchesClosed), fmt.Sprint(map[status.CloseReason]int64{want: 1}))
	}
}
