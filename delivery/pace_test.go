package delivery_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const endless = math.MaxInt64

func limitedTo(limit delivery.RateLimit) option {
	return func(c *delivery.Config) { c.RateLimit = limit }
}

func TestARateLimitIsNeverPassedAndNearlyReached(t *testing.T) {
	for name, c := range map[string]struct {
		limit   delivery.RateLimit
		batch   int
		records float64 // in a second
	}{
		"writes":          {delivery.RateLimit{Writes: 10, Per: time.Second}, 1, 10},
		"records":         {delivery.RateLimit{Records: 500, Per: time.Second}, 50, 500},
		"uneven batches":  {delivery.RateLimit{Records: 500, Per: time.Second}, 70, 490},
		"bytes":           {delivery.RateLimit{Bytes: 201 * 1000, Per: 2 * time.Second}, 20, 500},
		"the tighter one": {delivery.RateLimit{Writes: 4, Records: 500, Per: time.Second}, 10, 40},
	} {
		r := pacedRig(t, batchesOf(c.batch), limitedTo(c.limit))
		all := r.drive(10*time.Second, endless, anyKey, flaky(.2, refusing(steady(1000), latency(1, 1))))
		var sent int
		for i, first := range all {
			var writes, records int64
			for _, a := range all[i:] {
				if a.start <= first.start+c.limit.Per {
					writes, records = writes+1, records+int64(a.records)
				}
			}
			if l := c.limit; l.Writes > 0 && writes > l.Writes || l.Records > 0 && records > l.Records || l.Bytes > 0 && 201*records > l.Bytes {
				t.Fatalf("%s: %d writes of %d records start within %s of %s", name, writes, records, l.Per, first.start)
			}
			if sent += first.records; i > 0 {
				atLeast(t, name+": the gap", (first.start - all[i-1].start).Seconds(), 0.97*float64(all[i-1].records)/c.records-c.limit.Per.Seconds()/100)
			}
		}
		atLeast(t, name+": records sent, with retries", float64(sent), 10*(0.98*c.records-float64(c.batch-1)/2))
	}
}

func TestALateTimerDoesNotLowerAHighRate(t *testing.T) {
	r := pacedRig(t, limitedTo(delivery.RateLimit{Writes: 5000, Per: time.Second}))
	r.admitMany(r.assign(0, 0), 6000)
	for range 1000 / 4 {
		for _, w := range r.writes() {
			r.answer(w, wire.Delivered)
		}
		r.wait(4 * ms)
	}
	if got := r.totals.Delivered; got < 4900 || got > 5000 {
		t.Errorf("%d writes in a second", got)
	}
}

func TestADailyLimitHasNoBurstAfterAQuietTime(t *testing.T) {
	r := pacedRig(t, limitedTo(delivery.RateLimit{Writes: 86400, Per: 24 * time.Hour}))
	p := r.assign(1, 0)
	r.admitMany(p, 2)
	r.answer(r.expect("[0]")[0], wire.Delivered)
	r.Drop(r.now, p.Partition) // while a batch waits for its turn
	r.expect("")
	equal(t, "rate limited with nothing to write", r.Pace(r.now).RateLimited, false)
	r.wait(time.Hour)
	r.admitMany(r.assign(0, 100), 10)
	r.expect("[100]")
}

func TestWaitingForTheRateIsNoStall(t *testing.T) {
	r := pacedRig(t, limitedTo(delivery.RateLimit{Writes: 1, Per: time.Hour}))
	p := r.assign(0, 0)
	r.admitMany(p, 3)
	r.answer(r.expect("[0]")[0], wire.Delivered)
	r.wait(30 * time.Minute)
	r.expect("")
	equal(t, "stalled", r.status(p).Stalled, false)
	mentions(t, r.status(p).Hold.WaitingFor, "delivery.rate_limit")

	r.wait(31 * time.Minute)
	second := r.expect("[1]")[0]
	equal(t, "stalled as its turn comes", r.Status(r.now, p.Partition, 5*time.Minute).Stalled, false)
	r.answer(second, wire.Retry)
	r.wait(30 * time.Minute)
	r.expect("")
	equal(t, "stalled after a failure", r.status(p).Stalled, true)
}

func TestOneFailureDoesNotMakeAStallOfAnotherPartitionsWait(t *testing.T) {
	r := pacedRig(t, limitedTo(delivery.RateLimit{Writes: 1, Per: time.Hour}))
	failing, other := r.assign(0, 0), r.assign(1, 100)
	r.admitMany(failing, 1)
	r.admitMany(other, 1)
	r.answer(r.expect("[0]")[0], wire.Retry)
	r.wait(30 * time.Minute)
	r.expect("")
	equal(t, "stalled", r.status(other).Stalled, false)
	equal(t, "rate limited", r.Pace(r.now).RateLimited, true)
}

func TestARateLimitHidesNoWaitForAnAnswer(t *testing.T) {
	for _, from := range []string{"the sink", "the DLQ"} {
		r := pacedRig(t, limitedTo(delivery.RateLimit{Writes: 1, Per: time.Minute}))
		hung, busy := r.assign(0, 0), r.assign(1, 100)
		r.admitMany(hung, 1)
		if w := r.expect("[0]")[0]; from == "the DLQ" {
			r.answer(w, wire.Rejected)
		}
		r.admitMany(busy, 100)
		for range 30 {
			r.wait(time.Minute)
			for _, w := range r.writes() {
				r.answer(w, wire.Delivered)
			}
			r.expect("")
		}
		mentions(t, r.status(hung).Hold.WaitingFor, from)
		equal(t, "stalled by "+from, r.status(hung).Stalled, true)
	}
}

func TestARateLimitHidesNoWaitForASealOrAMerge(t *testing.T) {
	inTasks := func(c *delivery.Config) { merging(c); c.MergesInTasks = true }
	for waitingFor, with := range map[string]option{"seal": exactlyOnce, "merged": inTasks} {
		r := pacedRig(t, with, limitedTo(delivery.RateLimit{Writes: 1, Per: time.Hour}))
		hung, busy := r.assign(0, 0), r.assign(1, 100)
		for range 2 {
			r.admitMany(busy, 1)
			r.wait(time.Second)
			for _, w := range r.sendable() {
				r.answer(w, wire.Delivered)
			}
		}
		r.admitMany(hung, 1)
		for range 30 {
			r.wait(time.Minute)
			r.expect("")
		}
		mentions(t, r.status(hung).Hold.WaitingFor, waitingFor)
		equal(t, "rate limited", r.Pace(r.now).RateLimited, true)
		equal(t, "stalled as it waits for "+waitingFor, r.status(hung).Stalled, true)
	}
}

func TestADelayHoldsTheTrialsOfAFailingPartition(t *testing.T) {
	const delay, length, slots = 5 * time.Second, time.Minute, 16
	takes, firstAttempts := latency(1, .1), 0
	pacedRig(t, inFlight(slots)).drive(length, endless, anyKey, func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
		if w.Attempt == 1 {
			firstAttempts++
		}
		return now + takes(), wire.Outcome{Verdict: wire.Retry, Delay: delay}
	})
	if firstAttempts > 2*slots+int(length/delay) {
		t.Errorf("%d batches were tried", firstAttempts)
	}
}

func TestARunOfLongDelaysDoesNotHoldTheRecordsBehindIt(t *testing.T) {
	takes := latency(1, .1)
	all := pacedRig(t, inFlight(16)).drive(15*time.Second, endless, anyKey, func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
		if offsetsIn(w.Frame)[0] < 30 {
			return now + ms, wire.Outcome{Verdict: wire.Retry, Delay: time.Hour}
		}
		return now + takes(), served
	})
	atLeast(t, "the others' rate", all.rate(13*time.Second, 15*time.Second), 300)
}

func TestALongDelayForEveryWriteSlowsTheTrials(t *testing.T) {
	takes := latency(1, .1)
	all := pacedRig(t, inFlight(16)).drive(10*time.Minute, endless, anyKey, func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		return now + takes(), wire.Outcome{Verdict: wire.Retry, Delay: time.Hour}
	})
	if late := len(all.from(9 * time.Minute)); len(all) > 650 || late < 50 || late > 60 {
		t.Errorf("%d writes were tried, %d of them in the last minute", len(all), late)
	}
}

func TestADelayThatIsAskedForHoldsEveryWrite(t *testing.T) {
	r := pacedRig(t, inFlight(1))
	asked, other := r.assign(0, 0), r.assign(1, 100)
	ask := func(w *delivery.Write, delay time.Duration) {
		r.Finish(r.now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Retry, Delay: delay}})
	}
	quietFor := func(length time.Duration) {
		t.Helper()
		r.wait(length - ms)
		r.expect("")
		r.wait(ms)
	}
	r.admitMany(asked, 1)
	r.admitMany(other, 3)
	ask(r.expect("[0]")[0], 3*time.Second)
	r.expect("")
	mentions(t, r.status(other).Hold.WaitingFor, "the last 3s of a delay that the destination asked for")
	quietFor(3 * time.Second)

	// The same batch again holds no other.
	ask(r.expect("[0]")[0], time.Hour)
	r.answer(r.expect("[100]")[0], wire.Delivered)
	// A long delay holds them only briefly, until another write has met it too.
	ask(r.expect("[101]")[0], time.Hour)
	quietFor(10 * time.Second)
	ask(r.expect("[102]")[0], time.Hour)
	r.admitMany(other, 1)
	quietFor(time.Minute)
	r.expect("[103]")
}

func TestALongDelayForOneTenantHoldsNoOther(t *testing.T) {
	takes := latency(1, .02)
	all := pacedRig(t, inFlight(16)).drive(2*time.Second, endless, anyKey, func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
		if offsetsIn(w.Frame)[0]%20 == 0 {
			return now + ms, wire.Outcome{Verdict: wire.Retry, Delay: time.Hour}
		}
		return now + takes(), served
	})
	atLeast(t, "the others' rate", all.rate(time.Second, 2*time.Second), 200)
}

func TestARationOfWritesKeepsUpWithATrickle(t *testing.T) {
	for _, ordering := range []delivery.Ordering{delivery.ByPartition, delivery.ByKey, delivery.Unordered} {
		r := pacedRig(t, ordered(ordering), batchesOf(500), limitedTo(delivery.RateLimit{Writes: 1, Per: time.Second}))
		p := r.assign(0, 0)
		for range 600 {
			r.admitMany(p, 1)
			for _, w := range r.writes() {
				r.answer(w, wire.Delivered)
			}
			r.wait(100 * ms)
		}
		atLeast(t, string(ordering), r.totals.Delivered, 570)
	}
}

func TestAdaptiveFindsTheDestinationsPace(t *testing.T) {
	type takes = func() time.Duration
	const timeout = 30 * time.Second
	for name, c := range map[string]struct {
		// before and after are how many the destination serves at once, until 10 s and from then on.
		before, after int
		destination   func(capacity, takes) server
		// background is the share that it refuses whatever the load.
		background float64
	}{
		"refuses":               {24, 24, refusing, 0},
		"refuses beyond a few":  {5, 5, refusing, 0},
		"refuses, and halves":   {24, 12, refusing, 0},
		"refuses, with a delay": {24, 24, func(c capacity, l takes) server { return askingFor(time.Second, refusing(c, l)) }, 0},
		"queues, and halves":    {24, 12, func(c capacity, l takes) server { return queueing(c, l, timeout) }, 0},
		"queues, and grows":     {6, 24, func(c capacity, l takes) server { return queueing(c, l, timeout) }, 0},
		"has bad keys":          {12, 12, func(c capacity, l takes) server { return flaky(.05, queueing(c, l, timeout)) }, .05},
	} {
		for _, spread := range []float64{.02, 1} {
			r := pacedRig(t, adaptive)
			all := r.drive(20*time.Second, endless, anyKey, c.destination(changing(c.before, c.after), latency(1, spread)))
			what := fmt.Sprintf("%s, with a spread of %v", name, spread)
			atLeast(t, what+": the rate by 10 s", all.rate(5*time.Second, 10*time.Second), 0.9*float64(c.before)/sinkLatency.Seconds())
			atLeast(t, what+": the rate by 20 s", all.rate(15*time.Second, 20*time.Second), 0.9*float64(c.after)/sinkLatency.Seconds())
			if share, limit := all.refusedShare(), r.Pace(r.now).InFlightLimit; share >= c.background+.02 || limit > 5*c.after {
				t.Errorf("%s: %.1f%% were refused, and the limit is %d", what, 100*share, limit)
			}
		}
	}
}

func TestAdaptiveSpacesWritesForAQuota(t *testing.T) {
	for name, c := range map[string]struct {
		rate        float64
		destination server
	}{
		"a bucket":          {10, bucket(10, latency(1, .02))},
		"a large bucket":    {100, bucket(100, latency(1, .02))},
		"a window":          {30, window(30, sinkLatency)},
		"a window, at once": {30, window(30, 2*ms)},
	} {
		r := pacedRig(t, adaptive)
		all := r.drive(time.Minute, endless, anyKey, c.destination)
		t.Logf("%s: %.1f a second, %.1f%% refused", name, all.rate(0, time.Minute), 100*all.refusedShare())
		if rate, share := all.rate(0, time.Minute), all.refusedShare(); rate < 0.8*c.rate || share > .1 {
			t.Errorf("%s: %.1f a second, of which %.1f%% were refused", name, rate, 100*share)
		}
	}
}

// A few slots serve this quota, so one more or less is a large share of it.
func TestAdaptiveStaysNearAQuotaThroughItsLaterTries(t *testing.T) {
	for takes := 20 * ms; takes <= 62*ms; takes += 6 * ms {
		for name, destination := range map[string]server{
			"a bucket":               bucket(60, func() time.Duration { return takes }),
			"a window, with a delay": calendar(60, takes),
		} {
			all := pacedRig(t, adaptive).drive(2*time.Minute, endless, anyKey, jittery(destination))
			atLeast(t, fmt.Sprint(name, " and writes of ", takes), all.rate(10*time.Second, 2*time.Minute), 0.87*60)
		}
	}
}

func TestAdaptiveDoesNotSlowFurtherAtEachTry(t *testing.T) {
	all := pacedRig(t, adaptive).drive(5*time.Minute, endless, anyKey, jittery(bucket(10, latency(1, 0))))
	for from := 10 * time.Second; from < 5*time.Minute; from += 10 * time.Second {
		atLeast(t, fmt.Sprint("the rate from ", from), all.rate(from, from+10*time.Second), 8.5)
	}
}

func TestALearntRateIsShown(t *testing.T) {
	r := pacedRig(t, adaptive)
	r.drive(time.Minute, 1000, anyKey, askingFor(0, window(100, 5*ms)))
	if p := r.Pace(r.now); p.Reason != "quota" || p.WritesPerSecond < 90 || p.WritesPerSecond > 100 {
		t.Errorf("the pace is %+v", p)
	}
	r.admitMany(r.parts[0], 1)
	r.expect("")
	mentions(t, r.status(r.parts[0]).Hold.WaitingFor, "spaced out")
}

// With these seeds, two cuts leave the limit above the new capacity.
func TestAdaptiveDoesNotTakeALowerCapacityForAQuota(t *testing.T) {
	for _, seed := range []uint64{7, 24} {
		all := pacedRig(t, adaptive).drive(20*time.Second, endless, anyKey, refusing(changing(24, 12), latency(seed, 1)))
		atLeast(t, fmt.Sprint("the rate with seed ", seed), all.rate(15*time.Second, 20*time.Second), 0.9*12/sinkLatency.Seconds())
	}
}

// Without a delay to wait out, the first seconds' refusals are many, and so are their retries.
func TestAdaptiveFindsAQuotaThatAsksForNoDelay(t *testing.T) {
	all := pacedRig(t, adaptive).drive(30*time.Second, endless, anyKey, askingFor(0, window(100, sinkLatency)))
	atLeast(t, "the rate", all.rate(5*time.Second, 30*time.Second), 80)
	if share := all.from(4 * time.Second).refusedShare(); share > .02 {
		t.Errorf("%.1f%% of the later writes were refused", 100*share)
	}
}

func TestAdaptiveFindsSuchAQuotaAtAnyRateAndLatency(t *testing.T) {
	for _, quota := range []int{10, 100, 300} {
		for _, takes := range []time.Duration{5 * ms, 20 * ms, 50 * ms, 100 * ms, 200 * ms} {
			all := pacedRig(t, adaptive).drive(20*time.Second, endless, anyKey, jittery(askingFor(0, window(quota, takes))))
			later := all.from(10 * time.Second)
			if rate, share := later.rate(10*time.Second, 20*time.Second), later.refusedShare(); rate < 0.75*float64(quota) || share > .03 {
				t.Errorf("a quota of %d, with writes of %s: %.1f a second, and %.1f%% refused", quota, takes, rate, 100*share)
			}
		}
	}
}

// Its blackouts look like a quota's, but spacing does not prevent them.
func TestAdaptiveUsesADestinationThatKeepsDroppingOut(t *testing.T) {
	takes := latency(1, .1)
	all := pacedRig(t, adaptive, inFlight(16)).drive(30*time.Second, endless, anyKey, func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		if now%(3*time.Second) > 2500*ms {
			return now + ms, refused
		}
		return now + takes(), served
	})
	atLeast(t, "the rate", all.rate(15*time.Second, 30*time.Second), 0.7*16/sinkLatency.Seconds())
}

func TestAdaptiveSoonDropsAQuotaThatWasOnlyTwoSpellsOfRefusals(t *testing.T) {
	destination := droppingOut(refusing(steady(1000), latency(1, .1)), [2]time.Duration{3000 * ms, 3800 * ms}, [2]time.Duration{3900 * ms, 4800 * ms})
	all := pacedRig(t, adaptive, inFlight(64)).drive(45*time.Second, endless, anyKey, destination)
	atLeast(t, "the rate", all.rate(40*time.Second, 45*time.Second), 0.9*64/sinkLatency.Seconds())
}

func TestAdaptiveDoesNotTakeATrickleForAQuota(t *testing.T) {
	destination := droppingOut(refusing(steady(1000), latency(1, .1)), [2]time.Duration{3000 * ms, 3500 * ms}, [2]time.Duration{5000 * ms, 5500 * ms})
	all := pacedRig(t, adaptive, inFlight(16)).driveAfterTrickle(10*time.Second, 22*time.Second, endless, anyKey, destination)
	atLeast(t, "the backlog's rate", all.rate(19*time.Second, 22*time.Second), 0.9*16/sinkLatency.Seconds())
}

func TestAdaptiveUndoesOnlyTheCutsThatABlackoutCaused(t *testing.T) {
	destination := droppingOut(refusing(changing(200, 5), latency(1, .1)), [2]time.Duration{13000 * ms, 13300 * ms})
	later := pacedRig(t, adaptive, inFlight(128)).drive(20*time.Second, endless, anyKey, destination).from(13300 * ms)
	if share := later.refusedShare(); share > .02 {
		t.Errorf("%.1f%% were refused after it", 100*share)
	}
}

// In each of these, nothing is wrong from 4 s on that fewer writes would mend.
func TestAdaptiveIsNotHeldDownByWhatItDidNotCause(t *testing.T) {
	const slots = 16
	takes, random := latency(1, .02), rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		destination server
		latency     time.Duration
	}{
		"an outage":                 {droppingOut(refusing(steady(1000), takes), [2]time.Duration{time.Second, 3 * time.Second}), sinkLatency},
		"half a second of refusals": {droppingOut(refusing(steady(1000), takes), [2]time.Duration{3000 * ms, 3500 * ms}), sinkLatency},
		"a slower network": {func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
			if now < time.Second {
				return now + takes(), served
			}
			return now + 4*takes(), served
		}, 4 * sinkLatency},
		"a record that is always refused": {func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
			if slices.Contains(offsetsIn(w.Frame), 2) {
				return now + ms, wire.Outcome{Verdict: wire.Retry, Delay: time.Second}
			}
			return now + takes(), served
		}, sinkLatency},
		"rare slow answers": {func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
			return now + takes()*time.Duration(1+20*(random.IntN(200)/199)), served
		}, 11 * sinkLatency / 10},
	} {
		all := pacedRig(t, adaptive, inFlight(slots)).drive(12*time.Second, endless, anyKey, c.destination)
		atLeast(t, name, all.rate(6*time.Second, 12*time.Second), 0.9*slots/c.latency.Seconds())
	}
}

func TestAdaptiveIsNotWornDownByRareFailures(t *testing.T) {
	const slots, length = 16, 30 * time.Second
	for _, delay := range []time.Duration{0, 30 * time.Second} {
		for _, share := range []float64{.01, .015, .05} {
			destination := askingFor(delay, flaky(share, refusing(steady(1000), latency(1, .1))))
			all := pacedRig(t, adaptive, inFlight(slots)).drive(length, endless, anyKey, destination)
			atLeast(t, fmt.Sprint(share, " refused, with a delay of ", delay), all.rate(0, length), 0.85*slots/sinkLatency.Seconds())
		}
	}
}

func TestAdaptiveDoesNotTakeASlowLossOfCapacityForRareFailures(t *testing.T) {
	slots := func(now time.Duration) int { return 60 - int(2*now.Seconds()) }
	later := pacedRig(t, adaptive).drive(20*time.Second, endless, anyKey, refusing(slots, latency(1, .3))).from(5 * time.Second)
	atLeast(t, "the rate", later.rate(5*time.Second, 20*time.Second), 0.95*35/sinkLatency.Seconds())
	if share := later.refusedShare(); share > .015 {
		t.Errorf("%.1f%% were refused", 100*share)
	}
}

func TestAdaptiveDoesNotTakeAWaveringCapacityForAQuota(t *testing.T) {
	slots := func(now time.Duration) int { return int(40 + 10*math.Cos(math.Pi*now.Seconds()/10)) }
	all := pacedRig(t, adaptive).drive(45*time.Second, endless, anyKey, refusing(slots, latency(2, .3)))
	atLeast(t, "the rate", all.rate(5*time.Second, 45*time.Second), 0.9*40/sinkLatency.Seconds())
}

func TestAdaptiveDoublesAfterAnOutageThatAskedForDelays(t *testing.T) {
	const slots = 16
	destination := askingFor(5*time.Second, droppingOut(refusing(steady(1000), latency(1, .1)), [2]time.Duration{2 * time.Second, 10 * time.Second}))
	all := pacedRig(t, adaptive, inFlight(slots)).drive(16*time.Second, endless, anyKey, destination)
	atLeast(t, "the rate", all.rate(14*time.Second, 16*time.Second), 0.9*slots/sinkLatency.Seconds())
}

// The destination works on writes that have timed out, so retries alone would keep it overloaded for ever.
func TestAdaptiveEndsAnOverloadInWhichEveryWriteTimesOut(t *testing.T) {
	all := pacedRig(t, adaptive).drive(time.Minute, endless, anyKey, queueing(changing(100, 4), latency(1, .3), 500*ms))
	atLeast(t, "the rate", all.rate(30*time.Second, time.Minute), 0.9*4/sinkLatency.Seconds())
}

func TestAdaptiveDoesNotGrowUnderTimeoutsOrWithoutWork(t *testing.T) {
	r := pacedRig(t, adaptive)
	r.drive(time.Minute, endless, anyKey, func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		return now + 5*time.Second, refused
	})
	equal(t, "the limit under time-outs", r.Pace(r.now).InFlightLimit, 1)

	r = pacedRig(t, adaptive, ordered(delivery.ByPartition))
	r.drive(5*time.Second, endless, anyKey, refusing(steady(1000), latency(1, .02)))
	equal(t, "with one partition in order", r.Pace(r.now), delivery.Pace{InFlightLimit: 4, Reason: "demand"})
}

func TestAHotKeySetsThePaceOfABacklog(t *testing.T) {
	const records = 40_000
	r := pacedRig(t, ordered(delivery.ByKey), batchesOf(100), inFlight(16))
	began := r.now
	r.drive(time.Hour, records, zipfKeys(100_000), refusing(steady(1000), latency(1, .02)))
	atLeast(t, "the gain over partition order", records/r.now.Sub(began).Seconds()/(100/sinkLatency.Seconds()), 11)
}

func TestTheKeyWithTheMostWaitingGoesFirstButStarvesNone(t *testing.T) {
	r := pacedRig(t, ordered(delivery.ByKey), inFlight(1))
	p := r.assign(0, 0)
	r.admit(p, "hot a b")
	r.wait(ms)
	r.admit(p, "hot hot hot hot hot hot hot")
	var order []int64
	for writes := r.writes(); len(writes) > 0; writes = r.writes() {
		order = append(order, offsetsIn(writes[0].Frame)...)
		r.answer(writes[0], wire.Delivered)
	}
	equal(t, "order", fmt.Sprint(order), "[0 3 4 1 5 6 7 2 8 9]")
}

func TestUnderKeyOrderABufferThatCouldNotBeSentStaysOpen(t *testing.T) {
	r := pacedRig(t, ordered(delivery.ByKey), inFlight(1), batchesOf(3))
	p := r.assign(0, 0)
	r.admit(p, "a b c d")
	first := r.expect("[0 1 2]")[0]
	r.wait(150 * ms)
	r.expect("")
	r.admit(p, "e")
	r.answer(first, wire.Delivered)
	r.expect("[3 4]")
}
