package delivery_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const holdFor = 15 * time.Minute

func holding(c *delivery.Config) { c.Policy.HoldFor = holdFor }

// destination judges each record as it comes, and stores the ones that it takes.
type destination struct {
	// marks says that it names the records that it rejects, and stores the rest.
	marks          bool
	judge          func(offset int64) wire.Outcome
	stored         []int64
	writes, probes int
}

var (
	taken     = wire.Outcome{Verdict: wire.Delivered}
	goAway    = wire.Outcome{Verdict: wire.Rejected, Message: "HTTP 400: the certificate has expired"}
	badRecord = wire.Outcome{Verdict: wire.Rejected, Message: "no such customer"}
)

func forEvery(outcome wire.Outcome) func(int64) wire.Outcome {
	return func(int64) wire.Outcome { return outcome }
}

func badBetween(first, end int64) func(int64) wire.Outcome {
	return func(offset int64) wire.Outcome {
		if first <= offset && offset < end {
			return badRecord
		}
		return taken
	}
}

func (d *destination) write(w *delivery.Write) wire.Result {
	result, kept := wire.Result{Outcome: taken}, []int64{}
	for i, offset := range offsetsIn(w.Frame) {
		switch outcome := d.judge(offset); {
		case outcome.Verdict == wire.Delivered:
			kept = append(kept, offset)
		case !d.marks:
			result.Outcome = outcome
		default:
			result.Marks = append(result.Marks, wire.Mark{Index: i, Outcome: outcome})
		}
	}
	if d.writes++; w.Probe {
		d.probes++
	} else if result.Verdict == wire.Delivered {
		d.stored = append(d.stored, kept...)
	}
	return result
}

// serve answers writes for that long, each after a millisecond.
func (d *destination) serve(r *rig, length time.Duration) {
	for end := r.now.Add(length); r.now.Before(end); {
		r.post()
		r.commit()
		writes := r.writes()
		r.wait(ms)
		for _, w := range writes {
			r.Finish(r.now, w, d.write(w))
		}
		if due, ok := r.Deadline(); len(writes) == 0 && !r.WantsCommit() && !r.HasPosts() {
			if r.now = end; ok && due.Before(end) {
				r.now = due
			}
		}
	}
}

// withWitness returns a partition whose first thousand records are delivered.
func withWitness(t *testing.T, marks bool, options ...option) (*rig, *part, *destination) {
	r, d := newRig(t, append([]option{holding, batchesOf(1000)}, options...)...), &destination{marks: marks, judge: forEvery(taken)}
	p := r.assign(0, 0)
	r.admitMany(p, 1000)
	d.serve(r, time.Second)
	return r, p, d
}

func byBatchAndByRecord(t *testing.T, test func(t *testing.T, marks bool)) {
	t.Run("by batch", func(t *testing.T) { test(t, false) })
	t.Run("by record", func(t *testing.T) { test(t, true) })
}

func TestRejectingEverythingIsAnOutage(t *testing.T) {
	for name, setting := range map[string]option{
		"by partition": atLeastOnce, "by key": ordered(delivery.ByKey), "unordered": ordered(delivery.Unordered),
		"exactly once": exactlyOnce, "without isolation": withoutIsolation,
	} {
		t.Run(name, func(t *testing.T) {
			byBatchAndByRecord(t, func(t *testing.T, marks bool) {
				r, p, d := withWitness(t, marks, setting)
				d.judge = forEvery(goAway)
				r.admitMany(p, 5000)
				d.serve(r, time.Minute)
				mentions(t, r.Outage(r.now).Cause, "certificate")
				mentions(t, r.status(p).Hold.Advice, "skip --held")

				d.judge = forEvery(taken)
				d.serve(r, time.Minute)
				atLeast(t, "the limit on letters", hold.Believed, len(r.letters))
				equal(t, "stored once or in the DLQ", len(d.stored)+len(r.letters), 6000)
				equal(t, "outage", r.Outage(r.now), nil)
			})
		})
	}
}

func TestARunOfBadRecordsIsNotHeld(t *testing.T) {
	byBatchAndByRecord(t, func(t *testing.T, marks bool) {
		r, p, d := withWitness(t, marks)
		d.judge = badBetween(1500, 2500)
		r.admitMany(p, 3000)
		d.serve(r, 5*time.Second)
		equal(t, "letters", len(r.letters), 1000)
		equal(t, "stored", len(d.stored), 3000)
		atLeast(t, "the limit on repeats", 5, d.probes)
	})
}

func TestScatteredBadRecordsCostNoMoreWrites(t *testing.T) {
	byBatchAndByRecord(t, func(t *testing.T, marks bool) {
		var writes []int
		for _, length := range []time.Duration{0, holdFor} {
			r, p, d := withWitness(t, marks, func(c *delivery.Config) { c.Policy.HoldFor = length })
			d.judge = func(offset int64) wire.Outcome { return badBetween(0, 3)(offset % 10) }
			r.admitMany(p, 2000)
			d.serve(r, 5*time.Second)
			equal(t, "letters", len(r.letters), 600)
			writes = append(writes, d.writes)
		}
		equal(t, "writes", writes[1], writes[0])
	})
}

func TestAProvedOutageOutlastsHoldForUntilItIsReleased(t *testing.T) {
	r, p, d := withWitness(t, true)
	d.judge = forEvery(goAway)
	r.admitMany(p, 3000)
	d.serve(r, 2*holdFor)
	equal(t, "letters", len(r.letters), 0)
	equal(t, "time left", r.Outage(r.now).SecondsLeft, nil)

	equal(t, "released", r.ReleaseHeld(r.now), true)
	d.serve(r, time.Second)
	equal(t, "letters", len(r.letters), 3000)
	equal(t, "released again", r.ReleaseHeld(r.now), false)
}

func TestWithoutAWitnessTheHoldRunsOutOnceForEachCause(t *testing.T) {
	byBatchAndByRecord(t, func(t *testing.T, marks bool) {
		r, p, d := withWitness(t, marks, exactlyOnce)
		d.judge = badBetween(1000, 2000)
		r.admitMany(p, 2000)
		d.serve(r, holdFor-time.Second)
		atLeast(t, "the limit on letters", hold.Believed, len(r.letters))
		mentions(t, r.status(p).Hold.WaitingFor, "dlq.hold_for")
		d.serve(r, 10*time.Second)
		equal(t, "letters", len(r.letters), 1000)

		d.judge = badBetween(3000, 4000)
		r.admitMany(p, 2000)
		d.serve(r, 10*time.Second)
		equal(t, "letters of the same cause", len(r.letters), 2000)

		d.judge = forEvery(goAway)
		r.admitMany(p, 1000)
		d.serve(r, time.Minute)
		atLeast(t, "the limit with another cause", 2000+hold.Believed, len(r.letters))
	})
}

func TestAWitnessThatIsRefusedAsARepeatShowsThatTheSinkWorks(t *testing.T) {
	r, p, d := withWitness(t, true)
	d.judge = func(offset int64) wire.Outcome {
		return wire.Outcome{Verdict: wire.Rejected, Message: "refused", Duplicate: offset < 1000}
	}
	r.admitMany(p, 1000)
	d.serve(r, time.Second)
	equal(t, "letters", len(r.letters), 1000)
}

func TestAnOutageMayBeginAndEndWithinAWrite(t *testing.T) {
	r, p, d := withWitness(t, true)
	requests := 0
	d.judge = func(int64) wire.Outcome {
		if requests++; 100 < requests && requests < 2500 {
			return goAway
		}
		return taken
	}
	r.admitMany(p, 1000)
	d.serve(r, time.Minute)
	equal(t, "letters", len(r.letters), 0)
	equal(t, "last stored", d.stored[len(d.stored)-1], 1999)
	equal(t, "stored", len(slices.Compact(slices.Sorted(slices.Values(d.stored)))), 2000)
}

func TestTombstonesDoNotHideAnOutage(t *testing.T) {
	for _, c := range []struct {
		setting option
		length  time.Duration
	}{{atLeastOnce, 2 * holdFor}, {ordered(delivery.ByKey), 2 * holdFor}, {exactlyOnce, time.Minute}} {
		r, p, d := withWitness(t, true, c.setting, retryEvery(30*time.Second))
		d.judge = func(offset int64) wire.Outcome {
			if offset >= 1000 && offset%100 == 99 {
				return taken
			}
			return goAway
		}
		for range 20 {
			r.value = []byte("value")
			r.admitMany(p, 99)
			r.value = nil
			r.admitMany(p, 1)
		}
		d.serve(r, c.length)
		equal(t, "letters", len(r.letters), 0)
	}
}

func retryEvery(wait time.Duration) option {
	return func(c *delivery.Config) { c.RetryInitial, c.RetryMax = wait, wait }
}

func TestADeletedRecordIsNoWitness(t *testing.T) {
	r, p, d := withWitness(t, true)
	r.value = nil
	r.admit(p, "999")
	d.serve(r, maxWait+time.Second)
	r.value, d.judge = []byte("value"), forEvery(goAway)
	r.admitMany(p, 1000)
	d.serve(r, time.Minute)
	equal(t, "witnesses", d.probes, 0)
}

func TestAHeldBatchInDoubtKeepsItsSeal(t *testing.T) {
	r := newRig(t, holding, exactlyOnce, func(c *delivery.Config) { c.HoldThreshold = 1 })
	p, d := r.assign(0, 0), &destination{marks: true, judge: forEvery(goAway)}
	r.admit(p, "a b")
	r.wait(maxWait)
	r.expect("")
	r.commit()
	first := r.writes()[0]
	r.answer(first, wire.Retry)
	d.serve(r, backoff+10*ms)
	r.commit()

	p = r.crash(p)
	r.admit(p, "a b c d e")
	equal(t, "id", r.expect("[0 1]")[0].ID, first.ID)
}

func TestAHoldCarriesOnInTheNextEngine(t *testing.T) {
	known := new(delivery.Rejections)
	r, p, d := withWitness(t, false, func(c *delivery.Config) { c.Rejections = known })
	d.judge = forEvery(goAway)
	for range 5 {
		r.admitMany(p, 1000)
		d.serve(r, time.Minute)
		p = r.crash(p)
	}
	equal(t, "letters", len(r.letters), hold.Believed)
}

func TestGiveUpAfterEndsAProvedHold(t *testing.T) {
	r, p, d := withWitness(t, false, giveUpAfter(time.Minute))
	d.judge = forEvery(goAway)
	r.admitMany(p, 1000)
	d.serve(r, 59*time.Second)
	equal(t, "letters", len(r.letters), hold.Believed)
	d.serve(r, 10*time.Second)
	equal(t, "letters", len(r.letters), 1000)
}

func TestWithoutIsolationOrAWitnessOneBadBatchIsNotHeld(t *testing.T) {
	r, p, d := withWitness(t, false, exactlyOnce, withoutIsolation)
	d.judge = badBetween(1500, 1501)
	r.admitMany(p, 2000)
	d.serve(r, time.Second)
	equal(t, "stored", len(d.stored), 2000)
}

func TestWhatASinkLeftUntriedOfASealedBatchGoesAgain(t *testing.T) {
	r := newRig(t, exactlyOnce, withoutIsolation)
	r.admitMany(r.assign(0, 0), 5)
	r.commit()
	r.answer(r.writes()[0], wire.Rejected, mark(0, wire.Delivered), mark(1, wire.Rejected))
	equal(t, "delivered", fmt.Sprint(r.run(time.Second, takesAll)), "[2 3 4]")
	equal(t, "letters", fmt.Sprint(r.letters), "[1]")
}

func TestASuccessFromBeforeTheOutageProvesNothing(t *testing.T) {
	r := newRig(t, holding, batchesOf(100), ordered(delivery.Unordered))
	r.admitMany(r.assign(0, 0), 200)
	slow, d := r.writes(), &destination{marks: true, judge: forEvery(goAway)}
	r.wait(ms)
	r.Finish(r.now, slow[1], d.write(slow[1]))
	r.answer(slow[0], wire.Delivered)
	d.serve(r, time.Minute)
	equal(t, "letters", len(r.letters), 0)
}
