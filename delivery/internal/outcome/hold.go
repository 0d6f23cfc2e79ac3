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
	gate hold.Gate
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
	gate, history := &h.hold.gate, &a.Batch.History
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
	if straddles {
		from = 0
	}
	if from == a.Payload.Count || witnessed || !h.mayGoAgainWhole(final, *rest) {
		return false
	}
	reasons := h.rejections(a, final, *rest, from)
	if len(reasons) == 0 || !straddles && a.Started >= h.hold.recovered && h.believes(reasons) {
		return false
	}

	for i := from; i < len(final); i++ {
		if isRejection(final[i]) {
			final[i] = nil
		}
	}
	if rest.Verdict == wire.Delivered || rest.Verdict == wire.Rejected {
		*rest = wire.Outcome{Verdict: wire.Retry, Message: reasons[0]}
	}
	return true
}

// metEndOfOutage says that a write which ends in a success may have begun in an
// outage. It was sent during a hold, and its first records are rejected.
func (h *Handler) metEndOfOutage(a dispatch.Attempt, final []*wire.Outcome) bool {
	if !h.hold.gate.Holding() && a.Started >= h.hold.recovered {
		return false
	}
	leading := slices.IndexFunc(final, func(o *wire.Outcome) bool { return !isRejection(o) })
	return leading > h.HoldThreshold || leading > 0 && a.Batch.History.Failures() > 0
}

// isRejection is false for a duplicate, which shows that the destination works.
func isRejection(o *wire.Outcome) bool { return o != nil && o.Verdict == wire.Rejected && !o.Duplicate }

// lastSuccess returns the index of the last record that the destination took or
// already had, or -1. Tombstones do not count, as a sink may pass over them unsent.
func lastSuccess(a dispatch.Attempt, final []*wire.Outcome, rest wire.Outcome) int {
	last, frame := -1, a.Payload.Frame
	for i := range a.Payload.Count {
		outcome := &rest
		if final != nil && final[i] != nil {
			outcome = final[i]
		}
		var record wire.Record
		record, frame = wire.Next(frame)
		if outcome.Verdict == wire.Delivered && record.Value() != nil || outcome.Verdict == wire.Rejected && outcome.Duplicate {
			last = i
		}
	}
	return last
}

// rejections returns a reason for each record, from an index on, that the result would make a dead letter of.
func (h *Handler) rejections(a dispatch.Attempt, final []*wire.Outcome, rest wire.Outcome, from int) (reasons []string) {
	if final != nil && !h.Sealed && h.mayGoAgain(rest) {
		final = slices.Clone(final)
		keepOrder(a, final)
	}
	whole := isRejection(&rest) && (a.Payload.Count == 1 || !h.Policy.Isolate)
	for i := from; i < a.Payload.Count; i++ {
		switch {
		case final != nil && isRejection(final[i]):
			reasons = append(reasons, final[i].Message)
		case whole && (final == nil || final[i] == nil):
			reasons = append(reasons, rest.Message)
		}
	}
	return reasons
}

// mayGoAgainWhole is false once a part is written of a batch that is sealed, or
// that is rejected and not to be split. What became of that batch is final.
func (h *Handler) mayGoAgainWhole(final []*wire.Outcome, rest wire.Outcome) bool {
	return !anyDelivered(final) || !h.Sealed && h.mayGoAgain(rest)
}

func anyDelivered(final []*wire.Outcome) bool {
	return slices.ContainsFunc(final, func(o *wire.Outcome) bool { return o != nil && o.Verdict == wire.Delivered })
}

func (h *Handler) believes(reasons []string) bool {
	state, now := &h.hold, h.Store.Now()
	believed := state.gate.Rejected(now, reasons[0], len(reasons), h.Dispatcher.HasWitness(), reasons[1:]...)
	switch {
	case !state.gate.Holding():
		h.retryHeld() // in case the hold has just run out
	case !believed && now >= state.nextWitness:
		h.Dispatcher.AskWitness()
	}
	return believed
}

// keepHeld is given a batch whose rejection was not believed, once it is in back-off.
func (h *Handler) keepHeld(b *batch.Batch) {
	state := &h.hold
	if !state.gate.Holding() { // something has succeeded since it was sent
		h.retries.Set(&b.Timer, b, h.Store.Now())
		return
	}
	if !b.History.Held {
		b.History.Held, b.History.HeldAt, state.batches = true, h.Store.Now(), append(state.batches, b)
	}
	due, _ := b.Timer.Due()
	if until, timed := state.gate.Until(); timed && until > h.Store.Now() {
		h.retries.Set(&b.Timer, b, min(due, until))
	}
}

func (h *Handler) heardWitness(a dispatch.Attempt, final []*wire.Outcome, outcome wire.Outcome) {
	state := &h.hold
	if !a.Witness || !state.gate.Holding() {
		return
	}
	if final != nil && final[0] != nil {
		outcome = *final[0]
	}
	state.witnesses++
	state.nextWitness = h.Store.Now() + h.Backoff.Delay(state.witnesses)
	switch {
	case isRejection(&outcome):
		state.gate.WitnessRejected(outcome.Message)
	case outcome.Verdict == wire.Delivered || outcome.Verdict == wire.Rejected:
		state.gate.WitnessSucceeded()
		h.recover(a.Started)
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
	return h.hold.gate.Outage(h.Store.Now(), "sink")
}

// Release ends the hold on an operator's order, and says whether there was one.
func (h *Handler) Release() bool {
	if h.Outage() == nil {
		return false
	}
	h.hold.gate.Release(h.Store.Now())
	h.retryHeld()
	return true
}
