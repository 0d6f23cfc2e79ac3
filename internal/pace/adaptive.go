package pace

import "time"

// Reason is why an adaptive limit is where it is.
type Reason string

// The reasons.
const (
	Growing  Reason = "growing"  // the destination takes more and more
	Ceiling  Reason = "ceiling"  // it has reached the most that is allowed
	Demand   Reason = "demand"   // there is too little work to try more
	Refusals Reason = "refusals" // the destination refused writes, or they timed out
	Quota    Reason = "quota"    // it refused them until they were spaced out
	Latency  Reason = "latency"  // more writes only waited in its queue
)

const (
	firstLimit = 4
	// After a cut, it serves this many writes for each refusal before it tries more, which keeps
	// refusals near 1%. For a flood of them, it waits no more than mostCalmRounds of its limit.
	calmPerRefusal = 100
	mostCalmRounds = 200
	// calmAfterQueue is how many rounds of its limit it serves after a cut for latency.
	calmAfterQueue = 8
	// calmPerPause is how many times the length of a pause it then waits, as trying more may cost another.
	calmPerPause = 20
	longestCalm  = time.Minute
	// slotCuts is how often it cuts the limit for the same refusals, before it spaces writes out instead.
	// Slow writes from before a cut make the destination seem to serve more than it does, so one or two may fall short.
	slotCuts = 4
	// pausedSlotCuts takes its place when each try costs a pause.
	pausedSlotCuts = 2
	// With fewSlots or fewer, a quota is kept to by spacing, as a cut would be too coarse.
	fewSlots = 4
	// shortestOutage is the least time of nothing but refusals that counts as one.
	shortestOutage = time.Second
)

// Adaptive finds how many writes to have in flight.
//
// It doubles the limit each round until the destination pushes back, and after that tries one more, then
// two more, and so on. A round is the time in which each slot has served a write.
//
// Refusals cut it to the number that the destination has really been serving. If they go on, the
// destination may be counting writes a second, so those are spaced out. Rising latency cuts it too.
//
// Each cut is an experiment: if the refusals or the latency do not fall with it, the load was not
// their cause, and they become the new normal. So a bad key or a slower network throttles nothing,
// and no baseline drifts under the limit's own load.
type Adaptive struct {
	limit, most int
	reason      Reason
	// step is the next increase, and 0 while the limit doubles. tried says that the last was by one, and has not been judged.
	step  int
	tried bool
	// proven says that it was followed by a full round with no refusal. Later ones then point to a quota.
	proven bool
	// calm counts down the writes to be served before the next increase.
	calm int
	// calmUntil is the earliest time for it.
	calmUntil time.Duration
	// pausedAt is when the last pause that it has acted on began, and pausedBefore when the one before did.
	pausedAt, pausedBefore time.Duration
	// lastFull is when a write last waited for a slot, and lastRefusal when one was last refused.
	lastFull, lastRefusal time.Duration
	// uncut is the limit before the latest spell of refusals.
	uncut int
	// sustained is how many slots were in use, on average, in the second before the last refusal.
	// A cut to fewer may have been too deep, so the limit climbs back to it without waiting for calm.
	sustained int

	// changed is when the limit last did, and round what has happened since it was last judged.
	changed time.Duration
	round   round
	load    load
	// resting has, for each slot that was refused, when it is free again.
	resting []time.Duration

	refusals  refusals
	slide     slide
	blackouts blackouts
	spacing   spacing
	queue     queue
}

type round struct {
	// settling counts down the writes that end before the destination has adjusted to the limit.
	settling int
	// busy is that of the load when the timing began.
	busy time.Duration
	// full says that a write has waited for a slot.
	full  bool
	times latencies
}

// NewAdaptive returns a limit that never passes most.
func NewAdaptive(most int) *Adaptive {
	a := &Adaptive{most: most}
	a.set(0, firstLimit, Growing)
	return a
}

// Spacing returns the writes a second to which they are spaced out, or 0 if that holds none back.
func (a *Adaptive) Spacing() float64 {
	if !a.spacing.binds || a.spacing.gap == 0 {
		return 0
	}
	return 1 / a.spacing.gap.Seconds()
}

// Limit returns the limit, and why it is that.
func (a *Adaptive) Limit() (int, Reason) {
	if a.spacing.binds {
		return a.limit, Quota
	}
	return a.limit, a.reason
}

func (a *Adaptive) set(now time.Duration, limit int, reason Reason) {
	if a.limit, a.reason = min(max(limit, 1), a.most), reason; a.limit == a.most {
		a.reason = Ceiling
	}
	a.load.restart(now)
	a.changed, a.tried, a.proven, a.round = now, false, false, round{settling: a.load.inFlight}
}

// Due returns when another write may start, which is not after now if it may at once. It returns
// false if one has to end first.
func (a *Adaptive) Due(now time.Duration) (due time.Duration, known bool) {
	for len(a.resting) > 0 && a.resting[0] <= now {
		a.resting = a.resting[1:]
	}
	free := a.limit - a.load.inFlight
	if free > len(a.resting) {
		return a.spacing.due(now), true
	}
	if a.round.full, a.lastFull = true, now; free <= 0 {
		return 0, false
	}
	return a.resting[len(a.resting)-free], true
}

// Start counts a write in. Served, Refused, Stuck or Ignore must count it out.
func (a *Adaptive) Start(now time.Duration) {
	if a.load.inFlight == 0 && now-max(a.load.at, a.load.refusedSince, a.spacing.next) > shortestOutage {
		a.refusals.endEpisode() // a time with no work must not count in a rate
	}
	a.spacing.start(now, a.load.inFlight)
	a.load.count(now, 1)
	a.refusals.started++
}

// Ignore is told of a write whose end says nothing of the destination's load.
func (a *Adaptive) Ignore(now, started time.Duration) {
	a.load.discount(now, started, a.changed)
	a.refusals.ignore(started)
}

// Stuck is told of a write that failed while its partition's breaker was open. The cause may be the
// partition's own, so it counts only if writes time out and none at all is served. That may be an
// overload which the retries keep up. At least two slots stay, so that one is free for other partitions.
func (a *Adaptive) Stuck(now, started time.Duration) {
	if a.Ignore(now, started); a.limit >= 4 && started >= a.changed && a.load.inOutage(now) && a.load.timedOut(now, started) {
		a.cut(now, a.limit/2)
	}
}

// Served is told of a write that the destination has dealt with. Only these are timed, since a
// refusal may be much faster and a time-out much slower.
func (a *Adaptive) Served(now, started time.Duration) {
	if a.load.inOutage(started) || a.outlastedPause(started) {
		a.startAgain() // what its onset did to the limit says nothing of the destination's capacity
	} else if a.load.inBlackout(started) {
		a.endBlackout(now, started)
	}
	a.blackouts.served++
	a.slide.served++
	a.load.serve(now, started)
	a.refusals.serve()
	if a.calm = max(a.calm-1, 0); a.round.settling > 0 {
		a.round.settling--
		a.round.busy = a.load.busy
		return
	}
	if a.round.times.add(now - started); a.round.times.count >= max(a.limit, leastTimed) {
		a.judge(now)
	}
}

// outlastedPause says that nothing was served between the last two pauses. A quota would have been renewed by then.
func (a *Adaptive) outlastedPause(at time.Duration) bool {
	return a.load.lastStart < a.pausedBefore && at >= a.pausedAt
}

func (a *Adaptive) startAgain() {
	a.refusals.endEpisode()
	a.step, a.calm, a.calmUntil, a.spacing, a.blackouts, a.slide = 0, 0, 0, spacing{}, blackouts{}, slide{}
}

// judge ends a round, unless its latencies do not tell enough yet.
func (a *Adaptive) judge(now time.Duration) {
	switch limit, verdict := a.queue.judge(a.round.times, a.load.busy-a.round.busy, a.limit, a.round.full); verdict {
	case unsure:
	case queueing:
		a.step, a.calm = max(limit/8, 1), calmAfterQueue*limit
		a.set(now, limit, Latency)
	case misjudged:
		a.calm = 0
		a.set(now, limit, Growing)
	case flowing:
		a.grow(now)
	}
}

func (a *Adaptive) grow(now time.Duration) {
	full := a.round.full
	a.proven = full && a.load.refused == 0 && a.step > 1
	if a.tried, a.round = false, (round{busy: a.load.busy}); now < a.calmUntil {
		return
	}
	if a.calm > 0 {
		if full && a.reason == Refusals && a.limit < a.sustained {
			a.stepUp(now, a.sustained, Refusals)
		}
		return
	}
	a.refusals.endEpisode()
	switch a.spacing.endRound(now); {
	case a.limit == a.most:
	case !full:
		a.reason = Demand
	case a.step == 0:
		a.set(now, 2*a.limit, Growing)
	default:
		// A small step up is only a try, so the limit is still about where it is for the old reason.
		reason := a.reason
		if a.step > max(a.limit/4, 2) || reason == Demand {
			reason = Growing
		}
		a.stepUp(now, a.most, reason)
	}
}

func (a *Adaptive) stepUp(now time.Duration, most int, reason Reason) {
	a.set(now, min(a.limit+a.step, most), reason)
	a.tried, a.step = a.step == 1, min(2*a.step, a.limit)
}
