package delivery_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// server is a destination in virtual time. It says when a write ends, and how.
type server func(now time.Duration, w *delivery.Write) (end time.Duration, outcome wire.Outcome)

var (
	served  = wire.Outcome{Verdict: wire.Delivered}
	refused = wire.Outcome{Verdict: wire.Retry, Message: "HTTP 429"}
)

// attempt is one write, as the server saw it.
type attempt struct {
	start, end time.Duration
	records    int
	outcome    wire.Outcome
	write      *delivery.Write
}

type attempts []attempt

// drive feeds a backlog of so many records to a server, until that is delivered or the time is up.
func (r *rig) drive(length time.Duration, records int64, key func() string, answer server) attempts {
	return r.driveAfterTrickle(0, length, records, key, answer)
}

// driveAfterTrickle has only five records arrive in a second, until the backlog comes.
func (r *rig) driveAfterTrickle(trickle, length time.Duration, records int64, key func() string, answer server) (all attempts) {
	const gap = 200 * ms
	p, began, reading := r.assign(0, 0), r.now, true
	var writing attempts
	for r.now.Sub(began) < length && r.totals.Delivered < records {
		now := r.now.Sub(began)
		for ; len(writing) > 0 && writing[0].end <= now; writing = writing[1:] {
			r.Finish(r.now, writing[0].write, wire.Result{Outcome: writing[0].outcome})
		}
		arrived := records
		if now < trickle {
			arrived = int64(now / gap)
		}
		for reading = reading || r.NextResumed() != nil; reading && p.next < arrived && r.Wants(p.Partition); {
			in := delivery.Intake{Fetched: r.now}
			for range min(512, arrived-p.next) {
				in.Frame = r.pack(in.Frame, p, key())
			}
			in.Position = p.next
			r.Admit(r.now, p.Partition, &in)
		}
		reading = now < trickle
		for _, w := range r.writes() {
			a := attempt{start: now, records: w.Count, write: w}
			a.end, a.outcome = answer(now, w)
			at, _ := slices.BinarySearchFunc(writing, a.end+1, func(other attempt, end time.Duration) int { return cmp.Compare(other.end, end) })
			writing, all = slices.Insert(writing, at, a), append(all, attempt{a.start, a.end, a.records, a.outcome, nil})
		}
		next := began.Add(length)
		if due, timed := r.Deadline(); timed {
			next = due
		}
		if len(writing) > 0 && began.Add(writing[0].end).Before(next) {
			next = began.Add(writing[0].end)
		}
		if arrival := began.Add(now.Truncate(gap) + gap); now < trickle && arrival.Before(next) {
			next = arrival
		}
		if r.totals.Delivered < records {
			r.now = next
		}
	}
	return all
}

// rate returns the records served in a second, between two times.
func (all attempts) rate(from, to time.Duration) (records float64) {
	for _, a := range all {
		if a.outcome.Verdict == wire.Delivered && a.end > from && a.end <= to {
			records += float64(a.records)
		}
	}
	return records / (to - from).Seconds()
}

func (all attempts) from(start time.Duration) attempts {
	return slices.DeleteFunc(slices.Clone(all), func(a attempt) bool { return a.start < start })
}

func (all attempts) refusedShare() float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(all), func(a attempt) bool { return a.outcome.Verdict == wire.Delivered }))) / float64(len(all))
}

// latency draws the time that a write takes, with a mean of 50 ms. A spread of 1 gives a p99 of 310 ms.
func latency(seed uint64, spread float64) func() time.Duration {
	random := rand.New(rand.NewPCG(seed, 7))
	return func() time.Duration {
		return time.Duration(float64(sinkLatency) * math.Exp(spread*random.NormFloat64()-spread*spread/2))
	}
}

type capacity func(now time.Duration) int

func steady(n int) capacity { return func(time.Duration) int { return n } }

func changing(before, after int) capacity {
	return func(now time.Duration) int {
		if now < 10*time.Second {
			return before
		}
		return after
	}
}

// refusing answers at once that it is full.
func refusing(slots capacity, takes func() time.Duration) server {
	var ends []time.Duration
	return func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		if ends = slices.DeleteFunc(ends, func(end time.Duration) bool { return end <= now }); len(ends) >= slots(now) {
			return now + ms, refused
		}
		ends = append(ends, now+takes())
		return ends[len(ends)-1], served
	}
}

// queueing has a write wait for a slot. It works on one that has timed out all the same.
func queueing(slots capacity, takes func() time.Duration, timeout time.Duration) server {
	free := make([]time.Duration, 1000)
	return func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		first := slices.Index(free, slices.Min(free[:slots(now)]))
		if free[first] = max(free[first], now) + takes(); free[first] > now+timeout {
			return now + timeout, refused
		}
		return free[first], served
	}
}

// bucket allows so many writes a second, with a burst of as many.
func bucket(rate float64, takes func() time.Duration) server {
	tokens, at := rate, time.Duration(0)
	return func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		if tokens, at = min(tokens+rate*(now-at).Seconds(), rate), now; tokens < 1 {
			return now + ms, refused
		}
		tokens--
		return now + takes(), served
	}
}

// window allows so many writes in any second, and asks for a delay beyond that.
func window(writes int, takes time.Duration) server {
	var starts []time.Duration
	return func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		if starts = slices.DeleteFunc(starts, func(start time.Duration) bool { return start <= now-time.Second }); len(starts) >= writes {
			return now + ms, wire.Outcome{Verdict: wire.Retry, Delay: time.Second}
		}
		starts = append(starts, now)
		return now + takes, served
	}
}

// calendar allows so many writes in each second of the clock, and asks for a delay beyond that.
func calendar(writes int, takes time.Duration) server {
	taken := map[time.Duration]int{}
	return func(now time.Duration, _ *delivery.Write) (time.Duration, wire.Outcome) {
		second := (now + 333*ms).Truncate(time.Second)
		if taken[second]++; taken[second] > writes {
			return now + ms, wire.Outcome{Verdict: wire.Retry, Delay: time.Second}
		}
		return now + takes, served
	}
}

func adaptive(c *delivery.Config) { c.Adaptive = true }

func pacedRig(t *testing.T, options ...option) *rig {
	usual := func(c *delivery.Config) {
		c.RetryInitial, c.RetryMax, c.Limits.MaxWait = 100*ms, 30*time.Second, 100*ms
	}
	r := newRig(t, append([]option{ordered(delivery.Unordered), batchesOf(1), inFlight(256), usual}, options...)...)
	r.value = make([]byte, 200)
	return r
}

func anyKey() string { return "k" }

// flaky refuses a share of the writes, whatever the load.
func flaky(share float64, answer server) server {
	random := rand.New(rand.NewPCG(5, 5))
	return func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
		if random.Float64() < share {
			return now + ms, refused
		}
		return answer(now, w)
	}
}

// droppingOut refuses everything between the two times of each spell.
func droppingOut(answer server, spells ...[2]time.Duration) server {
	return func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
		if slices.ContainsFunc(spells, func(s [2]time.Duration) bool { return s[0] <= now && now < s[1] }) {
			return now + ms, refused
		}
		return answer(now, w)
	}
}

// jittery varies the time that each answer takes by about a tenth.
func jittery(answer server) server {
	takes := latency(3, .1)
	return func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
		end, outcome := answer(now, w)
		return now + (end-now)*takes()/sinkLatency, outcome
	}
}

// askingFor adds a delay to each refusal.
func askingFor(delay time.Duration, answer server) server {
	return func(now time.Duration, w *delivery.Write) (time.Duration, wire.Outcome) {
		end, outcome := answer(now, w)
		if outcome.Verdict == wire.Retry {
			outcome.Delay = delay
		}
		return end, outcome
	}
}
