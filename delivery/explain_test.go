package delivery_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestAHeldOffsetExplainsItself(t *testing.T) {
	one := []option{batchesOf(1)}
	// fail makes the first write of p's one record meet the verdict.
	fail := func(verdict wire.Verdict) func(*rig, *part) {
		return func(r *rig, p *part) {
			r.admit(p, "a")
			r.answer(r.writes()[0], verdict)
		}
	}
	behindAnother := func(r *rig, p *part) {
		r.admit(r.assign(1, 0), "a")
		r.admit(p, "a")
		r.writes()
	}
	for _, c := range []struct {
		stage      status.Stage
		waitingFor string
		options    []option
		reach      func(*rig, *part)
	}{
		{status.StageBuffer, "a buffer at 4 of 5 records, with 12s left", nil, func(r *rig, p *part) { r.admitMany(p, 4) }},
		{status.StageOrdering, "an earlier record of its key", []option{batchesOf(1), ordered(delivery.ByKey)}, behindAnother},
		{status.StageSlot, "a free slot, with 1 of 1 in use", []option{batchesOf(1), inFlight(1)}, behindAnother},
		{status.StageIntake, "room in the memory budget", []option{memory(100)}, func(r *rig, p *part) {
			r.admit(r.assign(1, 0), "a")
			r.admit(r.assign(2, 0), "b") // this one takes the reserve
			r.Wants(p.Partition)
		}},
		{status.StageOrdering, "the earlier half of its batch", []option{batchesOf(2)}, func(r *rig, p *part) {
			r.admit(r.assign(1, 0), "a")
			r.admit(p, "b")
			r.answer(r.writes()[0], wire.Rejected)
		}},
		{status.StageSeal, "the commit of its batch's seal", []option{batchesOf(1), exactlyOnce}, func(r *rig, p *part) { r.admit(p, "a") }},
		{status.StageSink, "the sink's answer to attempt 1", one, func(r *rig, p *part) {
			r.admit(p, "a")
			r.writes()
		}},
		{status.StageSink, "the sink's answer to attempt 2, after: HTTP 503", one, func(r *rig, p *part) {
			fail(wire.Retry)(r, p)
			r.wait(backoff)
			r.writes()
		}},
		{status.StageBackoff, "attempt 2 in ", one, fail(wire.Retry)},
		{status.StageBackoff, "a restart, after: HTTP 503", one, fail(wire.Fatal)},
		{status.StageSlot, "to be sent alone", one, func(r *rig, p *part) {
			fail(wire.Crashed)(r, p)
			behindAnother(r, p)
			r.wait(backoff)
			r.answer(r.writes()[0], wire.Crashed)
			r.wait(backoff)
			r.expect("")
		}},
		{status.StageSlot, "the sink to recover, after 2 failed writes in a row", []option{batchesOf(1), breakerAt(1)}, func(r *rig, p *part) {
			fail(wire.Retry)(r, r.assign(1, 0))
			fail(wire.Retry)(r, r.assign(2, 0))
			r.admit(p, "a")
			r.expect("")
		}},
		{status.StageSlot, "a batch that crashed the plugin", one, func(r *rig, p *part) {
			r.admit(r.assign(1, 0), "a")
			r.run(backoff, always(wire.Crashed))
			r.wait(backoff)
			r.expect("[0]")
			r.admit(p, "a")
		}},
		{status.StageDLQ, "the DLQ's acknowledgement", one, fail(wire.Rejected)},
		{status.StageDLQ, "a DLQ to go to", []option{batchesOf(1), withoutDLQ}, fail(wire.Rejected)},
		{status.StageDLQ, "the DLQ, after: forbidden", one, func(r *rig, p *part) {
			fail(wire.Rejected)(r, p)
			r.Posted(r.now, r.NextPost(r.now), []error{errors.New("forbidden")})
		}},
		{status.StageIntake, "the partition's next owner", nil, func(r *rig, p *part) {
			r.admit(p, "a")
			r.Halt(r.now, p.Partition)
		}},
	} {
		t.Run(c.waitingFor, func(t *testing.T) {
			r := newRig(t, c.options...)
			p := r.assign(0, 10)
			c.reach(r, p)
			hold := r.status(p).Hold
			mentions(t, hold.WaitingFor, c.waitingFor)
			equal(t, "stage", hold.Stage, c.stage)
			equal(t, "offset", hold.Offset, 10)
			equal(t, "has advice", hold.Advice != "", true)
		})
	}
}

func TestAHalfReadSealExplainsItself(t *testing.T) {
	r, p, _ := sealedByTheClock(t)
	p = r.crash(p)
	r.admit(p, "a")
	mentions(t, r.status(p).Hold.WaitingFor, "the rest of a sealed batch")
}

func TestAFailingBatchThatFillsTheMetadataIsNamedAndCanBeSkipped(t *testing.T) {
	r := newRig(t, exactlyOnce, groupedByKey, batchesOf(2))
	r.limit = 50
	p := r.assign(0, 0)
	r.admit(p, "a b b")
	r.run(time.Minute, answersFor(wire.Crashed, 1))
	mentions(t, r.status(p).Hold.WaitingFor, "room in the commit's metadata, held by the batch at offset 1")
	r.skip(p, 1, true)
	r.run(time.Minute, takesAll)
	r.expectCommit(p, 3)
}

func TestAStuckRecordStallsItsPartitionWhileOthersSettle(t *testing.T) {
	r, p := stuckAtThree(t)
	r.run(2*backoff, answersFor(wire.Retry, 3))
	r.admit(p, "3 3")
	s := r.status(p)
	equal(t, "stalled", s.Stalled, true)
	equal(t, "settled, in flight, buffered, behind", fmt.Sprint(s.Settled, s.InFlight, s.Buffered, s.Hold.Behind), "1996 1 2 2")
	equal(t, "batch id", len(s.Hold.BatchID), 32)
	atLeast(t, "seconds", s.Hold.Seconds, 60)
}

func TestTimeIsCountedWhereItWent(t *testing.T) {
	r := newRig(t)
	r.admit(r.assign(0, 0), "a b")
	r.wait(maxWait)
	w := r.writes()[0]
	r.wait(time.Second)
	r.answer(w, wire.Retry)
	r.wait(2 * backoff)
	r.answer(r.writes()[0], wire.Delivered)
	r.Usage()
	spent := r.totals.StageSeconds
	equal(t, "buffer, sink, back-off", fmt.Sprint(spent[status.StageBuffer], spent[status.StageSink], spent[status.StageBackoff]), "24 2 4")
	equal(t, "residence", r.totals.ResidenceSeconds.Sum, 30)
}

func (r *rig) skip(p *part, offset int64, wholeBatch bool) status.Skipped {
	r.t.Helper()
	skipped, err := r.Skip(r.now, p.Partition, offset, wholeBatch)
	equal(r.t, "error", err, nil)
	return skipped
}

func TestSkippingARecordLetsItsBatchGoAtOnce(t *testing.T) {
	r := newRig(t)
	p := r.assign(0, 0)
	r.admitMany(p, 5)
	r.answer(r.writes()[0], wire.Retry)
	equal(t, "skipped", r.skip(p, 0, false), status.Skipped{Records: 1})
	r.answer(r.expect("[1 2 3 4]")[0], wire.Delivered)
	r.expectCommit(p, 0)
	r.post()
	equal(t, "dead letters", fmt.Sprint(r.letters, r.kinds), "[0] [holdfast.Skipped]")
	r.expectCommit(p, 5)
}

func TestABatchBeingWrittenIsSkippedOnlyIfItFails(t *testing.T) {
	for verdict, letters := range map[wire.Verdict]int{wire.Delivered: 0, wire.Retry: 5, wire.Crashed: 5} {
		r := newRig(t)
		p := r.assign(0, 0)
		r.admitMany(p, 5)
		w := r.writes()[0]
		for range 2 { // by then a crash would halve it
			r.answer(w, wire.Crashed)
			r.wait(backoff)
			w = r.writes()[0]
		}
		equal(t, "skipped", r.skip(p, 0, true), status.Skipped{Records: 5, Pending: true})
		r.answer(w, verdict)
		r.post()
		equal(t, "dead letters", len(r.letters), letters)
		r.expectCommit(p, 5)
	}
}

func TestSkipRefusesWhatItShouldNotTouch(t *testing.T) {
	r := newRig(t)
	p := r.assign(0, 0)
	refuses := func(offset int64, words string) {
		t.Helper()
		_, err := r.Skip(r.now, p.Partition, offset, false)
		mentions(t, fmt.Sprint(err), words)
	}
	refuses(0, "holds no record")
	r.admitMany(p, 4)
	refuses(0, "is not what blocks: it waits for a buffer")
	refuses(1, "is held at offset 0, not 1")
	r.admitMany(p, 1)
	r.answer(r.writes()[0], wire.Delivered, mark(0, wire.Rejected))
	refuses(0, "already on its way")
	p = r.crash(p, withoutDLQ)
	refuses(0, "has no DLQ")
}
