package dispatch

import (
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/pace"
)

// breaker is the circuit breakers of the connector and of each partition.
//
// A batch in back-off frees its slot, so that stuck keys block no others. In an
// outage that alone would throw the whole backlog at the sink. So after enough
// failed writes in a row a breaker opens, and new batches are spaced out as
// trials. Any answer closes it. Retries keep their own back-off throughout.
type breaker struct {
	// failures counts the failed writes since the last answer. byPartition does the
	// same for each partition that is failing, by a batch's first record.
	failures    int
	byPartition map[*batch.Partition]int
	// held has new batches of partitions whose breaker is open, out of the others' way.
	held readyQueue
	// heldUntil puts off their trials for a delay that one of them was asked for.
	heldUntil time.Duration
	nextTrial time.Duration
	// deadline is when the next trial may start if a batch waits for that, and otherwise Never.
	deadline time.Duration
}

// Deadline returns when a trial, or a write that waits for the pace, may start.
func (d *Dispatcher) Deadline() time.Duration { return min(d.breaker.deadline, d.pacing.deadline) }

// Forget is told of a partition that is dropped.
func (d *Dispatcher) Forget(p *batch.Partition) { delete(d.breaker.byPartition, p) }

func (d *Dispatcher) isOpen() bool { return d.breaker.failures >= d.cfg.BreakerThreshold }

func (d *Dispatcher) isOpenFor(p *batch.Partition) bool {
	return d.breaker.byPartition[p] >= d.cfg.BreakerThreshold
}

// nextFresh returns the queue whose first batch may have its first attempt, or
// nil, and says whether that would be a trial.
func (d *Dispatcher) nextFresh() (from *readyQueue, trial bool) {
	br := &d.breaker
	for from = d.unfailed.next(); from != nil && d.isOpenFor(from.First().Partition()); from = d.unfailed.next() {
		br.held.Push(from.Pop())
	}

	var onTrial *readyQueue
	due := br.nextTrial
	if from != nil && d.isOpen() {
		from, onTrial = nil, from
	} else if br.held.peek() != nil {
		onTrial, due = &br.held, max(due, br.heldUntil)
	}
	if onTrial != nil {
		if d.cfg.Store.Now() >= due {
			return onTrial, true
		}
		br.deadline = due
	}
	return from, false
}

// holdTrials heeds a delay that a failing partition was asked for. A long one may be meant for one
// tenant, whose batches lie before good ones. So it counts for little at first, and for a second at the most.
func (d *Dispatcher) holdTrials(delay time.Duration) {
	if delay > pace.ShortDelay {
		const mostDoublings, longest = 10, time.Second
		doublings := min(max(d.breaker.failures/d.cfg.BreakerThreshold-1, 0), mostDoublings)
		delay = min(d.cfg.TrialInterval<<doublings, longest)
	}
	d.breaker.heldUntil = max(d.breaker.heldUntil, d.cfg.Store.Now()+delay)
}

// countFailure and closeBreakers take a nil batch for a probe.
func (d *Dispatcher) countFailure(b *batch.Batch) {
	if d.breaker.failures++; b != nil && b.Partition().Phase != batch.Dropped {
		d.breaker.byPartition[b.Partition()]++
	}
}

func (d *Dispatcher) closeBreakers(b *batch.Batch) {
	if d.breaker.failures = 0; b == nil {
		return
	}
	// Batches of partitions that are still failing go back to held when they come up.
	for d.isOpenFor(b.Partition()) && d.breaker.held.peek() != nil {
		d.unfailed.released[0].Push(d.breaker.held.Pop())
	}
	d.Forget(b.Partition())
}
