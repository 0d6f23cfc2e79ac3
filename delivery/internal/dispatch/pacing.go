package dispatch

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/internal/pace"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// pacing keeps writes to the user's rate, and to what the destination asks for or can take.
type pacing struct {
	rate  pace.Rate
	pause pace.Pause
	// adaptive is nil if the limit is MaxInFlight.
	adaptive *pace.Adaptive
	// deadline is when a write that waits for any of them may start, and otherwise Never.
	deadline time.Duration
	// limitedUntil is when the last write that waited for rate was due.
	limitedUntil time.Duration
	// servedAt is when a batch was last delivered.
	servedAt time.Duration
}

// Limit returns the most writes that may be in flight, and why. The reason is empty if the limit is fixed.
func (d *Dispatcher) Limit() (int, pace.Reason) {
	if d.pacing.adaptive == nil {
		return d.cfg.MaxInFlight, ""
	}
	return d.pacing.adaptive.Limit()
}

// Spacing returns the writes a second that an adaptive limit has learnt to keep to, or 0.
func (d *Dispatcher) Spacing() float64 {
	if d.pacing.adaptive == nil {
		return 0
	}
	return d.pacing.adaptive.Spacing()
}

func (d *Dispatcher) limit() int {
	limit, _ := d.Limit()
	return limit
}

// RateLimited says that a write is waiting for the user's rate.
func (d *Dispatcher) RateLimited(now time.Duration) bool {
	return d.pacing.limitedUntil > now && d.pacing.deadline != queue.Never
}

// Paced says that a new batch waits for the pace, and so another would too.
func (d *Dispatcher) Paced() bool {
	return d.pacing.deadline != queue.Never && d.unfailed.fresh.peek() != nil
}

// PausedUntil returns when the last delay that the destination asked for ends.
func (d *Dispatcher) PausedUntil() time.Duration { return d.pacing.pause.Until() }

// amountOf counts a merged or folded batch's records as they are sent, and its bytes as max_bytes does.
func (d *Dispatcher) amountOf(b *batch.Batch) pace.Amount {
	if b == nil {
		return pace.Amount{Writes: 1, Records: 1}
	}
	return pace.Amount{Writes: 1, Records: int64(d.cfg.Store.Payload(b).Count), Bytes: b.Records().Payload()}
}

// mayStart says whether a batch or, for nil, a probe may be written now. If not, it notes when.
func (d *Dispatcher) mayStart(b *batch.Batch) bool {
	p, now := &d.pacing, d.cfg.Store.Now()
	due := p.pause.Until()
	if p.adaptive != nil {
		slot, known := p.adaptive.Due(now)
		if !known {
			return false
		}
		due = max(due, slot)
	}
	if due <= now && d.cfg.RatePer > 0 {
		if due = p.rate.Due(now, d.amountOf(b)); due > now {
			p.limitedUntil = due
		}
	}
	if due > now {
		p.deadline = due
	}
	return due <= now
}

// paceStart counts a write in.
func (d *Dispatcher) paceStart(b *batch.Batch) {
	p, now := &d.pacing, d.cfg.Store.Now()
	if d.cfg.RatePer > 0 {
		p.rate.Start(now, d.amountOf(b))
	}
	if p.adaptive != nil {
		p.adaptive.Start(now)
	}
}

// paceDone learns from a write's outcome. A batch that fails again while others succeed, or a
// partition whose breaker is open, may be stuck for a cause of its own, so it slows no other.
func (d *Dispatcher) paceDone(a Attempt, outcome wire.Outcome) {
	p, now := &d.pacing, d.cfg.Store.Now()
	failed := outcome.Verdict == wire.Retry && a.Batch != nil
	refused, asked := failed && !d.isOpenFor(a.Batch.Partition()), failed && !a.retry && outcome.Delay > 0
	switch {
	case outcome.Verdict == wire.Delivered:
		if p.pause.Served(now, a.Started); a.Batch != nil {
			p.servedAt = now
		}
	case asked && refused:
		p.pause.Asked(now, a.Started, outcome.Delay)
	case asked:
		d.holdTrials(outcome.Delay)
	}
	switch {
	case p.adaptive == nil:
	case outcome.Verdict == wire.Delivered && a.Batch != nil:
		p.adaptive.Served(now, a.Started)
	case refused && (!a.retry || d.breaker.failures > 0):
		p.adaptive.Refused(now, a.Started, p.pause.Until())
	case failed && !refused:
		p.adaptive.Stuck(now, a.Started)
	default:
		p.adaptive.Ignore(now, a.Started)
	}
}

// explainPace is Explain for a batch that waits for the pacing. It returns nothing for any other.
func (d *Dispatcher) explainPace() (waitingFor, advice string) {
	p, now := &d.pacing, d.cfg.Store.Now()
	switch limit, reason := d.Limit(); {
	case p.pause.Until() > now:
		return fmt.Sprintf("the last %s of a delay that the destination asked for", (p.pause.Until() - now).Round(100*time.Millisecond)),
			"if the destination has a quota, set delivery.rate_limit to no more than that, divided by the number of workers"
	case p.limitedUntil > now:
		return "its turn under delivery.rate_limit", "raise that if the destination allows more from each worker"
	case reason == pace.Quota && d.inFlight < limit && p.deadline != queue.Never:
		return "its turn, as writes are spaced out for the destination's quota", "have the quota raised, or send larger batches"
	case reason != "" && reason != pace.Ceiling && (d.inFlight >= limit || p.deadline != queue.Never):
		return fmt.Sprintf("a free slot, with %d in use and an adaptive limit of %d", d.inFlight, limit), "the limit rises as the destination takes more"
	}
	return "", ""
}
