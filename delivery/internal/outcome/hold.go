package outcome

import (
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/dispatch"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// holdState keeps rejected records from the DLQ while the gate takes their
// rejection for an outage. A held batch is retried like any other that failed.
type holdState struct {
	// batches has every batch whose History is Held, and some that no longer are.
	batches []*batch.Batch
	// recovered is when a success last ended a hold. A write that began earlier
	// may have met the outage, so its rejections prove nothing.
	recovered time.Duration
	// witnesses counts those sent in this hold, which keep a back-off of their own.
	witnesses   int
	nextWitness time.Duration
}

// screen tells the gate of a write's result. If it does not believe the write's
// rejections, screen turns them into a retry, in final and rest, and returns true.
func (h *Handler) screen(a dispatch.Attempt, final []*wire.Outcome, rest *wire.Outcome) (held bool) {
	gate, history := h.Gate, &a.Batch.History
	witnessed := history.Witnessed
	history.Witnessed = false
	if gate.For == 0 || final == nil && rest.Verdict != wire.Rejected && gate.Unquestioned() ||
		h.Sealed && rest.Verdict != wire.Delivered && rest.Verdict != wire.Rejected {
		return false
	}

	// A sink that writes record by record can meet the start of an outage in the
	// middle of a batch. So a success vouches only for the rejections before it.
	from := lastSuccess(a, final, *rest) + 1
	straddles := from > 0 && h.metEndOfOutage(a, final)
	if from > 0 && !h.Sealer.InDoubt(a.Batch) && gate.Succeeded(a.Started) {
		h.recover(a.Started)
	}
	// What became of a sealed batch is final once a part of it is written. So is a rejection
	// that is not to be split, as the sink may have taken later records of its keys.
	isFinal := h.Sealed && from > 0 || !h.Sealed && !h.mayGoAgain(a, *rest) && anyDelivered(final)
	if isFinal || witnessed || from == a.Payload.Count && !straddles {
		return false
	}
	if straddles {
		from = 0
	}
	rejections := h.rejections(a, final, *rest, from)
	if len(rejections) == 0 || !straddles && a.Started >= h.hold.recovered && h.believes(rejections) {
		return false
	}

	for i := from; i < len(final); i++ {
		if isRejection(final[i]) {
			final[i] = nil
		}
	}
	if rest.Verdict == wire.Delivered || rest.Verdict == wire.Rejected {
		*rest = wire.Outcome{Verdict: wire.Retry, Message: rejections[0].Message}
	}
	return true
}

// metEndOfOutage says that a write which ends in a success may have begun in an
// outage. It was sent during a hold, and its first records are rejected.
func (h *Handler) metEndOfOutage(a dispatch.Attempt, final []*wire.Outcome) bool {
	if !h.Gate.Holding() && a.Started >= h.hold.recovered {
		return false
	}
	leading := slices.IndexFunc(final, func(o *wire.Outcome) bool { return !isRejection(o) })
	return leading > h.Gate.Threshold || leading > 0 && a.Batch.History.Failures() > 0
}

// isRejection is false for a duplicate, which shows that the destination works.
func isRejection(o *wire.Outcome) bool { return o != nil && o.Verdict == wire.Rejected && !o.Duplicate }

// lastSuccess returns the index of the last record that the destination took or
// already had, or -1. Tombstones do not count, as a sink may pass over them unsent.
func lastSuccess(a dispatch.Attempt, final []*wire.Outcome, rest wire.Outcome) int {
	last := -1
	for i, record := range a.Payload.Outline() {
		outcome := &rest
		if final != nil && final[i] != nil {
			outcome = final[i]
		}
		if outcome.Verdict == wire.Delivered && record.Value() != nil || outcome.Verdict == wire.Rejected && outcome.Duplicate {
			last = i
		}
	}
	return last
}

// rejections returns the records, from an index on, that the result would make dead letters of.
func (h *Handler) rejections(a dispatch.Attempt, final []*wire.Outcome, rest wire.Outcome, from int) (rejections []hold.Rejection) {
	whole := isRejection(&rest) && (a.Payload.Count == 1 || !h.isolates(a) && !h.stoppedEarly(final, rest))
	if final == nil && !whole {
		return nil
	}
	if final != nil && !h.Sealed && h.mayGoAgain(a, rest) {
		final = slices.Clone(final)
		keepOrder(a, final)
	}
	for i, record := range a.Payload.Outline() {
		switch {
		case i < from, len(rejections) > hold.MostBelieved: // more would tell the gate nothing
		case final != nil && isRejection(final[i]):
			rejections = append(rejections, hold.Rejection{Message: final[i].Message, Record: record})
		case whole && (final == nil || final[i] == nil):
			rejections = append(rejections, hold.Rejection{Message: rest.Message, Record: record})
		}
	}
	// Without isolation one bad record rejects a batch. With no witness to clear it, the
	// first such batch counts as just enough to be believed, so that it is not held for long.
	if final == nil && !h.Dispatcher.HasWitness() {
		return rejections[:min(len(rejections), h.Gate.Threshold)]
	}
	return rejections
}

func anyDelivered(final []*wire.Outcome) bool {
	return slices.ContainsFunc(final, func(o *wire.Outcome) bool { return o != nil && o.Verdict == wire.Delivered })
}

func (h *Handler) believes(rejections []hold.Rejection) bool {
	state, now := &h.hold, h.Store.Now()
	believed := h.Gate.Rejected(now, rejections, h.Dispatcher.HasWitness())
	switch {
	case !h.Gate.Holding():
		h.retryHeld() // in case the hold has just run out
	case !believed && now >= state.nextWitness:
		h.Dispatcher.AskWitness()
	}
	return believed
}

// keepHeld is given a batch whose rejection was not believed, once it is in back-off.
func (h *Handler) keepHeld(b *batch.Batch) {
	state := &h.hold
	if !h.Gate.Holding() { // something has succeeded since it was sent
		h.retries.Set(&b.Timer, b, h.Store.Now())
		return
	}
	if !b.History.Held {
		b.History.Held, b.History.HeldAt, state.batches = true, h.Store.Now(), append(state.batches, b)
	}
	due, _ := b.Timer.Due()
	if until, timed := h.Gate.Until(); timed && until > h.Store.Now() {
		h.retries.Set(&b.Timer, b, min(due, until))
	}
}

func (h *Handler) heardWitness(a dispatch.Attempt, final []*wire.Outcome, outcome wire.Outcome) {
	state := &h.hold
	if !a.Witness || !h.Gate.Holding() {
		return
	}
	if final != nil && final[0] != nil {
		outcome = *final[0]
	}
	state.witnesses++
	state.nextWitness = h.Store.Now() + h.Backoff.Delay(state.witnesses)
	switch {
	case isRejection(&outcome):
		h.Gate.WitnessRejected(hold.Rejection{Message: outcome.Message, Record: a.Payload.Frame})
	case outcome.Verdict == wire.Delivered || outcome.Verdict == wire.Rejected:
		h.Gate.WitnessSucceeded()
		h.recover(a.Started)
	default:
		h.Gate.WitnessFailed()
	}
}

// recover is told that a write, which began at started, has ended the hold. A
// batch that was rejected before it, and is again after it, is at fault.
func (h *Handler) recover(started time.Duration) {
	h.hold.recovered = h.Store.Now()
	for _, b := range h.hold.batches {
		b.History.Witnessed = b.History.Held && b.History.HeldAt <= started && b.State() != batch.Writing
	}
	h.retryHeld()
}

// retryHeld ends the back-off of the batches of a hold that is over. They are
// never made letters unasked, since the outage may have ended after their last attempt.
func (h *Handler) retryHeld() {
	state := &h.hold
	for _, b := range state.batches {
		if !b.History.Held {
			continue
		}
		b.History.Held = false
		if _, retrying := b.Timer.Due(); retrying && b.State() == batch.Backoff {
			h.retries.Set(&b.Timer, b, h.Store.Now())
		}
	}
	state.batches, state.witnesses, state.nextWitness = nil, 0, 0
	h.Dispatcher.DismissWitness()
}

// Outage describes the hold, or is nil if no record is held.
func (h *Handler) Outage() *status.Outage {
	if !slices.ContainsFunc(h.hold.batches, func(b *batch.Batch) bool { return b.History.Held && b.State() != batch.Done }) {
		return nil
	}
	return h.Gate.Outage(h.Store.Now(), "sink")
}

// Release ends the hold on an operator's order, and says whether there was one.
func (h *Handler) Release() bool {
	if h.Outage() == nil {
		return false
	}
	h.Gate.Release(h.Store.Now())
	h.retryHeld()
	return true
}
