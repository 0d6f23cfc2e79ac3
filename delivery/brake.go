package delivery

import "time"

// A batch in back-off frees its slot, so that stuck keys block no others. In an
// outage that would throw the whole backlog at the sink. So once as many writes
// in a row have failed as there are slots, new batches go one at a time, to
// test it. A partition whose own writes fail like that is slowed on its own.

// longestBrake is the slowest pace of those tests.
const longestBrake = 100 * time.Millisecond

type brake struct {
	// failing counts failed writes since the last answer that was no failure.
	failing int
	// heldBack has the new batches of failing partitions, out of others' way.
	heldBack queue[*parcel]
	nextTest instant
	braked   instant // nextTest if a batch waits for it, or else never
}

// nextFresh returns the queue whose first batch may have its first attempt, or
// nil, and says whether that would be a test.
func (e *Engine) nextFresh() (from *queue[*parcel], tests bool) {
	d := &e.dispatch
	from = e.oldestFresh()
	for from != nil && from.first().runs[0].part.failing >= e.cfg.MaxInFlight {
		d.heldBack.push(from.pop())
		from = e.oldestFresh()
	}

	var tested *queue[*parcel]
	if from != nil && d.failing >= e.cfg.MaxInFlight {
		from, tested = nil, from
	} else if e.firstReady(&d.heldBack) != nil {
		tested = &d.heldBack
	}
	if tested != nil && e.now >= d.nextTest {
		return tested, true
	}
	if tested != nil {
		d.braked = d.nextTest
	}
	return from, false
}

func (e *Engine) oldestFresh() *queue[*parcel] {
	d := &e.dispatch
	fresh, released := e.firstReady(&d.fresh), e.firstReady(&d.released)
	switch {
	case released != nil && (fresh == nil || released.opened <= fresh.opened):
		return &d.released
	case fresh != nil:
		return &d.fresh
	}
	return nil
}

func (e *Engine) countFailure(w *Write) {
	e.dispatch.failing++
	if !w.Probe {
		w.parcel.runs[0].part.failing++
	}
}

func (e *Engine) countAnswer(w *Write) {
	d := &e.dispatch
	d.failing = 0
	d.witness.answers++
	if w.Probe {
		return
	}
	p := w.parcel.runs[0].part
	for p.failing >= e.cfg.MaxInFlight && e.firstReady(&d.heldBack) != nil {
		d.released.push(d.heldBack.pop())
	}
	p.failing = 0
}
