package delivery

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// longestAskedDelay bounds the delay that a sink may ask for.
const longestAskedDelay = time.Hour

// Finish takes the result of a write. A second result is ignored, and so is
// whatever a result says of a partition that has been dropped.
func (e *Engine) Finish(now time.Time, w *Write, result wire.Result) {
	e.setTime(now)
	if w.finished {
		return
	}
	w.finished = true
	d := &e.dispatch
	if d.inFlight--; w.Attempt > 1 {
		d.retrying--
	}
	d.solo = false
	e.totals.WriteSeconds.Observe((e.now - w.started).Seconds(), 1)

	outcomes, failure := e.outcomesOf(w, result)
	answered := failure.Verdict == wire.Delivered || failure.Verdict == wire.Rejected
	if answered {
		e.countAnswer(w)
	} else {
		e.countFailure(w)
	}
	if w.Probe {
		return
	}

	pc := w.parcel
	if e.cfg.ExactlyOnce && answered {
		pc.seal.lift()
	} else if e.cfg.ExactlyOnce && (!result.Unwritten || len(result.Marks) > 0) {
		pc.seal.inDoubt = true
	}
	switch {
	case outcomes != nil:
		e.sortOut(pc, outcomes, failure)
	case failure.Verdict == wire.Delivered:
		e.remember(pc, everyRecord)
		e.totals.Delivered += int64(w.Count)
		e.totals.Replaced += e.settle(pc) - int64(w.Count)
	}
	if pc.state != stateGone {
		e.handleFailure(pc, w, failure)
	}
	e.releaseDomains()
}

// outcomesOf returns each sent record's outcome, or nil if they share one. The
// failure is the gravest outcome among the records that stay in the batch.
func (e *Engine) outcomesOf(w *Write, result wire.Result) (outcomes []*wire.Outcome, failure wire.Outcome) {
	if len(result.Marks) == 0 || result.Verdict == wire.Crashed {
		return nil, result.Outcome
	}
	outcomes = make([]*wire.Outcome, w.Count) // nil stands for failure
	for i, mark := range result.Marks {
		if mark.Index < 0 || mark.Index >= w.Count {
			return nil, wire.Outcome{Verdict: wire.Fatal, Message: fmt.Sprintf("it marked record %d in a batch of %d, which is a bug in the plugin", mark.Index, w.Count)}
		}
		outcomes[mark.Index] = &result.Marks[i].Outcome
	}

	failure = wire.Outcome{Verdict: wire.Delivered}
	var delay time.Duration
	for i, outcome := range outcomes {
		if outcome == nil {
			outcome = &result.Outcome
		} else if outcome.Verdict == wire.Rejected {
			continue
		}
		outcomes[i] = outcome
		if outcome.Verdict != wire.Delivered {
			outcomes[i], delay = nil, max(delay, outcome.Delay)
			if gravity(outcome.Verdict) > gravity(failure.Verdict) {
				failure = *outcome
			}
		}
	}
	failure.Delay = delay
	if e.cfg.ExactlyOnce && gravity(failure.Verdict) > gravity(wire.Rejected) {
		return nil, failure // a sealed batch goes again whole, under its id
	}
	return outcomes, failure
}

func gravity(v wire.Verdict) int {
	return slices.Index([]wire.Verdict{wire.Delivered, wire.Rejected, wire.Retry, wire.Crashed, wire.Fatal}, v)
}

// mayGoAgain is false for a rejected batch that is not to be halved. Later
// records may have been delivered without it, so neither a skip of a part nor a
// hand-over may send it again.
func (e *Engine) mayGoAgain(failure wire.Outcome) bool {
	return failure.Verdict != wire.Rejected || e.cfg.Policy.Isolate
}

// sortOut settles and dead-letters the records that have an outcome, and
// leaves the others in the parcel.
func (e *Engine) sortOut(pc *parcel, outcomes []*wire.Outcome, failure wire.Outcome) {
	p := pc.packed
	if !e.cfg.ExactlyOnce && e.mayGoAgain(failure) {
		keepOrder(pc, outcomes)
	}
	e.remember(pc, func(sent int) bool { return outcomes[sent] != nil && outcomes[sent].Verdict == wire.Delivered })
	delivered := e.newParcel(stateGone, pc.group, e.now)
	delivered.hollow = true
	var letters []*parcel
	letterOf := map[*wire.Outcome]*parcel{}
	e.carve(pc, func(index int, _ *run) *parcel {
		outcome := outcomes[p.sentAs(index)]
		switch {
		case outcome == nil:
			return pc
		case outcome.Verdict == wire.Delivered:
			return delivered
		case letterOf[outcome] == nil:
			letterOf[outcome] = e.newLetter(dlq.Cause{
				Stage: dlq.StageSink, Kind: dlq.KindRejected, Message: outcome.Message, Attempts: pc.attempts, BatchID: p.id,
			})
			letters = append(letters, letterOf[outcome])
		}
		return letterOf[outcome]
	})

	var sent int64
	for _, outcome := range outcomes {
		if outcome != nil && outcome.Verdict == wire.Delivered {
			sent++
		}
	}
	e.totals.Delivered += sent
	e.totals.Replaced += e.settle(delivered) - sent
	for _, letter := range letters {
		e.post(letter)
	}
}

// keepOrder makes a record that goes again take the later ones of its domain
// along, so that the last one written is still the latest.
func keepOrder(pc *parcel, outcomes []*wire.Outcome) {
	domainOf := make([]*domain, len(outcomes))
	source := 0
	for _, r := range pc.runs {
		for range r.count {
			domainOf[pc.packed.sentAs(source)] = r.domain
			source++
		}
	}
	again := map[*domain]bool{}
	for i, d := range domainOf {
		if d != nil && (outcomes[i] == nil || again[d]) {
			outcomes[i], again[d] = nil, true
		}
	}
}

func (e *Engine) handleFailure(pc *parcel, w *Write, failure wire.Outcome) {
	if pc.failures == 0 {
		pc.failingSince = e.now
	}
	pc.failures++
	pc.lastError = failure.Message
	e.suspect(pc, w, failure.Verdict)
	e.moveTo(pc, stateBackoff)
	if e.mayGoAgain(failure) {
		if e.shedHalted(pc); pc.state == stateGone {
			return
		}
		if failure.Verdict != wire.Fatal && e.applySkip(pc) {
			return
		}
	}

	p := e.pack(pc)
	action := e.cfg.Policy.Decide(dlq.Failure{
		Verdict: failure.Verdict, Records: p.count, Failing: e.now - pc.failingSince,
		Sealed: e.cfg.ExactlyOnce, Alone: w.solo, Convictions: pc.convictions,
	})
	if p.count < w.Count && failure.Verdict == wire.Rejected && e.cfg.Policy.Isolate && action == dlq.DeadLetter {
		// The one at fault may be among those that left, so this goes alone first.
		e.close(pc)
		return
	}
	switch action {
	case dlq.Stop:
		e.fail(fmt.Errorf("the sink cannot go on: %s", failure.Message))
	case dlq.Halve:
		e.totals.Splits++
		pc.failures, pc.suspicion = 0, suspicion{solo: pc.solo}
		later := e.cutOff(pc, func(index int, _ *run) bool { return p.sentAs(index) >= p.count/2 })
		later.suspicion = pc.suspicion
		e.close(pc)
	case dlq.DeadLetter:
		kind := dlq.KindRejected
		if failure.Verdict == wire.Crashed {
			kind = dlq.KindCrashed
		}
		e.condemn(pc, kind, w.ID, everyRecord)
	case dlq.GiveUp:
		e.condemn(pc, dlq.KindGaveUp, w.ID, everyRecord)
	case dlq.Retry:
		e.totals.Retries++
		due := e.now + e.backoff(pc.failures)
		if limit := e.cfg.Policy.GiveUpAfter; limit > 0 {
			due = min(due, pc.failingSince+limit)
		}
		e.timers.retries.set(pc, max(due, e.now+min(failure.Delay, longestAskedDelay)))
	}
}
