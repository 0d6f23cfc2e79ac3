package pace

import (
	"math"
	"time"
)

// Refused is told of a write that the destination refused, or did not answer in time. No
// write starts before pausedUntil, which may be past.
func (a *Adaptive) Refused(now, started, pausedUntil time.Duration) {
	a.noteOnset(now, started)
	a.load.refuse(now, started, a.changed)
	a.load.refusedSince = max(a.load.refusedSince, pausedUntil) // or the silence would pass for an outage
	// A refusal is often instant, and its slot would otherwise collect hundreds before the limit could react.
	if rest := started + a.load.typical; rest > now {
		if n := len(a.resting); n > 0 {
			rest = max(rest, a.resting[n-1])
		}
		a.resting = append(a.resting, rest)
	}
	if a.slide.refused++; !a.refusals.excessive(now, started) {
		return
	}
	if a.endSlide(now, pausedUntil-now) {
		return
	}
	a.sustained, a.spacing.quickenBy = a.load.sustained(now), now+longestHold
	a.calm = min(a.calm+calmPerRefusal, mostCalmRounds*a.limit)
	switch {
	case pausedUntil > now:
		a.relieveInPause(now, started, pausedUntil)
		a.spacing.quickenBy = pausedUntil + longestCalm
	case started < a.changed: // the limit that it met has been dealt with
	case a.proven && a.limit <= fewSlots && a.sustained > 0 && !a.spacing.binds && !a.load.timedOut(now, started):
		a.stepBackFrom(now, a.load.rate(now)) // one slot fewer would cost much of the rate
	case a.tried && !a.spacing.binds:
		a.cut(now, a.limit-1)
	case a.load.inOutage(now):
		a.cut(now, a.limit/2) // it may be an overload in which every write times out
	case now-a.changed >= a.load.typical && a.load.served > 0:
		a.relieve(now, a.load.timedOut(now, started))
	}
}

// endSlide undoes the cuts for sparse refusals, if those have proved useless. A destination that slowly
// loses capacity looks the same, so the refusals count as usual only if they stay sparse for two rounds.
func (a *Adaptive) endSlide(now, pause time.Duration) bool {
	// Under short delays they are sparse only because each stops all writes, which is too costly to accept.
	if pause > 0 && pause < ShortDelay || a.refusals.refuted() {
		a.slide = slide{}
		return false
	}
	share, useless := a.slide.note(a.allowed())
	if useless {
		limit := max(a.limit, int(a.slide.from))
		a.startAgain()
		a.cut(now, limit)
		a.refusals.accept(share, 2*limit)
	}
	return useless
}

// relieve takes the next step against refusals, now that the last has had time to work. A slow
// refusal is a time-out, which no quota explains.
func (a *Adaptive) relieve(now time.Duration, slow bool) {
	r := &a.refusals
	serving := int(math.Round(a.load.serving(now, a.changed) / (1 - r.usual)))
	if a.limit > 1 && (slow || r.cuts < slotCuts && !a.spacing.binds) {
		// The first refusals may be measured against a time in which the destination took more.
		if a.load.served < 2*a.limit {
			r.cuts++
		} else {
			r.cuts = max(r.cuts-1, 0) // the last cut helped, so a falling capacity must not add up to a quota
		}
		// Each refusal shows one slot too many, at the most.
		a.cut(now, min(max(serving, a.limit-a.load.refused), a.limit-1))
		return
	}
	a.space(now)
}

// noteOnset tells new refusals from earlier ones, and remembers how things stood in case they become a blackout.
func (a *Adaptive) noteOnset(now, started time.Duration) {
	if !a.load.refusing {
		a.blackouts.backlog = started-a.lastFull <= a.load.typical
	}
	if now-a.lastRefusal > a.load.longTime() || a.uncut == 0 {
		a.uncut = a.limit
	}
	if now-a.lastRefusal > longestHold && a.spacing.binds {
		a.refusals.endEpisode() // the last slowdown worked, so the next must not go further
	}
	a.lastRefusal = now
}

// endBlackout undoes the cuts, since fewer slots would not have prevented it and the quota's rate has
// to be measured. Spacing starts only now that the quota is whole again, or its refusals would mislead.
func (a *Adaptive) endBlackout(now, started time.Duration) {
	limit := max(a.limit, a.uncut)
	a.spacing = spacing{}
	if rate, quota := a.blackouts.end(a.load.refusedSince, started); quota {
		rate = max(rate, a.load.rate(now)) // a short cycle has too few writes to tell
		a.spacing, limit = newSpacing(now, slowdowns[0]*rate), max(limit, a.slotsFor(rate))
	}
	a.refusals.endEpisode()
	a.cut(now, limit)
}

// relieveInPause cannot wait to see how many are served, since no more writes start. So it takes a slot for each refusal.
func (a *Adaptive) relieveInPause(now, started, until time.Duration) {
	r, first := &a.refusals, started >= a.pausedAt
	if first {
		if r.cuts++; a.pausedAt > 0 { // the very first may be for a key of its own
			a.calmUntil = until + min(calmPerPause*(until-now), longestCalm)
		}
		a.pausedBefore, a.pausedAt = a.pausedAt, now
	}
	if r.cuts <= pausedSlotCuts && !a.spacing.binds {
		// A quota needs the slots for the rate that it has been serving.
		a.cut(now, max(a.limit-1, min(a.slotsFor(r.rateTaken(until)), a.limit)))
	} else if first {
		a.space(now)
	}
}

// allowed returns how many writes may be in flight on average, which spacing may hold under the limit.
func (a *Adaptive) allowed() float64 {
	if rate := a.Spacing(); rate > 0 {
		return min(rate*a.load.typical.Seconds(), float64(a.limit))
	}
	return float64(a.limit)
}

func (a *Adaptive) slotsFor(rate float64) int {
	return int(math.Ceil(1.2 * rate * a.load.typical.Seconds()))
}

// space lowers the rate of writes, or finds that doing so is of no use.
func (a *Adaptive) space(now time.Duration) {
	if r := &a.refusals; a.spacing.binds && r.slowed == 0 && !r.backedOff {
		// The rate has only just been passed, so it goes back a step before it is measured afresh.
		a.stepBackFrom(now, 1/a.spacing.gap.Seconds())
		r.cuts, r.backedOff = slotCuts, true
		return
	}
	var least float64
	if a.refusals.backedOff && a.pausedAt == now {
		least = a.load.rate(now) // half of the time since the step back may have been a pause
	}
	switch rate, step := a.refusals.nextRate(now, least); step {
	case slowDown:
		a.spacing = newSpacing(now, rate)
		a.cut(now, max(a.limit, a.slotsFor(rate)))
	case giveUp:
		a.startAgain()
	case wait:
	}
}

// stepBackFrom spaces writes a little under a rate that drew refusals, and counts those afresh.
func (a *Adaptive) stepBackFrom(now time.Duration, rate float64) {
	a.spacing, a.refusals.episode = newSpacing(now, stepBack*rate), episode{begun: true, since: now}
	a.cut(now, a.limit)
}

func (a *Adaptive) cut(now time.Duration, limit int) {
	a.step, a.queue.trial, a.resting = 1, trial{}, nil
	a.set(now, limit, Refusals)
}
