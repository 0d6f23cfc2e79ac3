// Package outcome acts on what the sink and the DLQ answer. It settles records,
// and carries out what [dlq.Policy] decides for the rest: retry, split, dead
// letter or stop. When everything is rejected, it holds the records instead. No other part settles a record.
package outcome

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/dispatch"
	"github.com/holdfast-sink/holdfast/delivery/internal/fault"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/delivery/internal/sealer"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	// longestAskedDelay bounds the delay that a sink may ask for.
	longestAskedDelay = time.Hour
	// A batch that fails this often is split by partition, in case only some are stuck.
	failuresBeforeParting = 4
)

// Config is what a handler works with.
type Config struct {
	Policy  dlq.Policy
	Backoff backoff.Policy
	HasDLQ  bool
	Gate    *hold.Gate
	// Sealed says that a batch which may have been written must go again whole.
	Sealed bool
	// ByKey says that the ordering domains are keys.
	ByKey bool
	// TakesPieces says that the sink does.
	TakesPieces bool

	Random     *rand.Rand
	Totals     *status.Totals
	Store      *batch.Store
	Budget     *budget.Budget
	Sealer     *sealer.Sealer
	Dispatcher *dispatch.Dispatcher
	// Fail is told why the connector must stop.
	Fail func(error)
}

// Handler is a connector's batches in back-off, and its dead letters.
type Handler struct {
	Config
	// Until the connector fails, every Backoff batch has a timer in retries, and
	// every DeadLetter batch has one, is in letters, or is being posted.
	retries queue.Timers[*batch.Batch]
	letters letterQueue
	// skips has the orders for batches that are being written.
	skips map[*batch.Batch]Skip
	hold  holdState
}

// New returns a handler with nothing to do.
func New(cfg Config) *Handler { return &Handler{Config: cfg, skips: map[*batch.Batch]Skip{}} }

// Finish takes the result of a write.
func (h *Handler) Finish(a dispatch.Attempt, result wire.Result) {
	final, rest := fault.Sort(result, a.Payload.Count)
	answered := fault.Answered(rest.Verdict)
	b := a.Batch
	if b == nil { // a probe settles nothing
		h.Dispatcher.Done(a, rest, answered)
		h.heardWitness(a, final, rest)
		return
	}
	held := h.screen(a, final, &rest)
	if rest.Verdict == wire.Delivered {
		h.Store.Stored(b, result.Stored)
	}
	h.Dispatcher.Done(a, rest, answered && !held)

	switch {
	case held && answered && (h.Sealer.InDoubt(b) || anyDelivered(final)):
		// It keeps its seal. Any other held batch gives it up until its next attempt, so that
		// the partition's next owner does not take it for one that may be written.
	case answered:
		h.Sealer.Unseal(b)
	case !result.Unwritten || len(result.Marks) > 0:
		h.Sealer.Doubt(b)
	default:
		h.Sealer.Unwritten(b)
	}
	switch {
	case final != nil && (answered && !held || !h.Sealed):
		h.applyMarks(a, final, rest)
		b.History.Progressed(countDeliveries(final), true)
	case final != nil:
		b.History.Progressed(countDeliveries(final), false)
	case rest.Verdict == wire.Delivered && a.Payload.HasFaults():
		h.applyMarks(a, slices.Repeat([]*wire.Outcome{&rest}, a.Payload.Count), rest)
	case rest.Verdict == wire.Delivered:
		h.Dispatcher.KeepWitness(a, everyRecord)
		p := b.Partition()
		h.countDelivered(p, a.Payload.Count, h.Store.Settle(b))
	}
	switch {
	case b.State() == batch.Done:
	case h.stoppedEarly(final, rest) && !h.Policy.Isolate:
		h.Store.Move(b, batch.Backoff)
		if h.Store.Abandon(b); b.State() != batch.Done {
			h.Sealer.Submit(b)
		}
	default:
		h.failed(a, rest, held)
	}
	delete(h.skips, b)
}

// stoppedEarly says that the sink judged some records of a sealed batch, and rejected the rest
// untried. A sink does that in case an outage has begun, since its marks would be final.
func (h *Handler) stoppedEarly(final []*wire.Outcome, rest wire.Outcome) bool {
	return h.Sealed && final != nil && rest.Verdict == wire.Rejected
}

func everyRecord(int) bool { return true }

// countDelivered is told that the sink took sent records, which stood for settled ones.
func (h *Handler) countDelivered(p *batch.Partition, sent, settled int) {
	h.Totals.Delivered += int64(sent)
	if h.Totals.Replaced += int64(settled - sent); settled > 0 {
		h.Sealer.Settled(p)
	}
}

// mayGoAgain is false for a rejected batch that is not to be split. The sink may
// have taken later records of its keys, so no part of it may be sent again, not
// after a skip and not by the next owner.
func (h *Handler) mayGoAgain(a dispatch.Attempt, failure wire.Outcome) bool {
	return failure.Verdict != wire.Rejected || h.isolates(a)
}

// isolates says that a write is split if it is rejected. A large one in pieces always is,
// since it is also rejected whole for having more bad records than can be marked.
func (h *Handler) isolates(a dispatch.Attempt) bool {
	return h.Policy.Isolate || h.TakesPieces && a.Payload.Pieces != nil && a.Payload.Count > wire.MaxMarks
}

// applyMarks settles or dead-letters the records that have a final outcome, and
// leaves the others in the batch.
func (h *Handler) applyMarks(a dispatch.Attempt, final []*wire.Outcome, rest wire.Outcome) {
	if !h.Sealed && h.mayGoAgain(a, rest) {
		keepOrder(a, final)
	}
	delivered := func(sent int) bool { return final[sent] != nil && final[sent].Verdict == wire.Delivered }
	if h.Dispatcher.KeepWitness(a, delivered); !anyDelivered(final) {
		h.Sealer.GaveUp(a.Batch) // a sink remembers nothing of a batch of which it wrote nothing
	}

	p, letters := a.Batch.Partition(), sorter{handler: h, from: a.Batch, payload: a.Payload}
	settled := h.Store.Regroup(a.Batch, func(index int, _ *batch.Run) *batch.Batch {
		sent := a.Payload.SentAs(index)
		if sent != batch.NotSent && final[sent] == nil {
			return a.Batch
		}
		if unmerged := letters.unmerged(index); unmerged != nil {
			return unmerged
		}
		if final[sent].Verdict == wire.Delivered {
			return batch.Settled
		}
		return letters.with(final[sent], dlq.Cause{
			Stage: dlq.StageSink, Kind: dlq.KindRejected, Message: final[sent].Message, Attempts: a.Number, BatchID: a.Payload.ID(),
		})
	})

	h.countDelivered(p, countDeliveries(final), settled)
	letters.queue()
}

func countDeliveries(final []*wire.Outcome) (count int) {
	for _, outcome := range final {
		if outcome != nil && outcome.Verdict == wire.Delivered {
			count++
		}
	}
	return count
}

// keepOrder makes a record that goes again take the later ones of its domain
// along, so that the last one written is still the latest.
func keepOrder(a dispatch.Attempt, final []*wire.Outcome) {
	domainOf, index := make([]*batch.Domain, len(final)), 0
	for _, d := range a.Batch.Domains() {
		if sent := a.Payload.SentAs(index); sent != batch.NotSent {
			domainOf[sent] = d
		}
		index++
	}
	again := map[*batch.Domain]bool{}
	for i, d := range domainOf {
		if d != nil && (final[i] == nil || again[d]) {
			final[i], again[d] = nil, true
		}
	}
}

// failed deals with the records that are still in a batch after its write.
func (h *Handler) failed(a dispatch.Attempt, failure wire.Outcome, held bool) {
	b, now := a.Batch, h.Store.Now()
	b.History.Fail(now, failure, a.Alone, h.Dispatcher.Answers())
	h.Store.Move(b, batch.Backoff)
	if h.mayGoAgain(a, failure) {
		if h.Store.Abandon(b); b.State() == batch.Done || failure.Verdict != wire.Fatal && h.applySkip(b, h.skips[b]) {
			return
		}
	}

	payload := h.Store.Payload(b)
	failing := now - b.History.Since()
	if held {
		failing = 0 // give_up_after ends the whole hold instead
	}
	policy := h.Policy
	policy.Isolate = h.isolates(a)
	switch policy.Decide(dlq.Failure{
		Verdict: failure.Verdict, Records: payload.Count, Failing: failing,
		Sealed: h.Sealed, Alone: a.Alone, Convictions: b.History.Convictions(),
	}) {
	case dlq.Stop:
		h.Fail(fmt.Errorf("the sink cannot go on: %s", failure.Message))
	case dlq.Retry:
		h.Totals.Retries++
		if h.retryLater(b, failure.Delay); held {
			h.keepHeld(b)
		} else if failure.Verdict == wire.Retry && b.History.Failures() >= failuresBeforeParting && !b.History.Held {
			for _, part := range h.Store.SplitByPartition(b) {
				h.retryLater(part, failure.Delay)
			}
		}
	case dlq.Halve:
		h.split(b, now-a.Started)
	case dlq.GiveUp:
		h.deadLetter(b, dlq.KindGaveUp, a.Payload.ID(), everyRecord)
	case dlq.DeadLetter:
		switch {
		case failure.Verdict == wire.Crashed:
			h.deadLetter(b, dlq.KindCrashed, a.Payload.ID(), everyRecord)
		case policy.Isolate && payload.Count < a.Payload.Count:
			// The record at fault may be one that has left the batch, so this one is tried alone first.
			h.Sealer.Submit(b)
		default:
			h.deadLetter(b, dlq.KindRejected, a.Payload.ID(), everyRecord)
		}
	}
}

func (h *Handler) retryLater(b *batch.Batch, askedDelay time.Duration) {
	due := h.afterBackoff(b)
	if limit := h.Policy.GiveUpAfter; limit > 0 && b.History.Failures() > 0 && !h.Gate.Holding() {
		due = min(due, b.History.Since()+limit)
	}
	h.retries.Set(&b.Timer, b, max(due, h.Store.Now()+min(askedDelay, longestAskedDelay)))
}

func (h *Handler) afterBackoff(b *batch.Batch) time.Duration {
	return h.Store.Now() + backoff.Jitter(h.Backoff.Delay(b.History.Failures()), h.Random.Int64N)
}

// Deadline returns when the next back-off ends.
func (h *Handler) Deadline() time.Duration {
	_, due := h.retries.Soonest()
	if q := &h.letters; q.waiting() && !q.mayPost(h.Store.Now()) {
		return min(due, q.nextTrial)
	}
	return due
}

// RetryDue queues the batches and dead letters whose back-off has ended.
func (h *Handler) RetryDue() {
	for b, due := h.retries.Soonest(); due <= h.Store.Now(); b, due = h.retries.Soonest() {
		if b.Timer.Stop(); b.State() == batch.DeadLetter {
			h.letters.retries.Push(b)
		} else if h.hasNothingToSend(b) {
			h.Sealer.Unseal(b)
			h.deadLetter(b, dlq.KindMerge, h.Store.Payload(b).ID(), everyRecord)
		} else {
			h.Sealer.Submit(b)
		}
	}
}
