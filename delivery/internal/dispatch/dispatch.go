// Package dispatch chooses which ready batch gets the next free slot. It slows
// new batches during an outage, keeps to the pace that the user and the destination
// set, and isolates those that crash the plugin.
package dispatch

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/internal/pace"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// streamedWeight is the most that a batch in pieces counts for among the bytes in
// flight. Its sink holds an encoder and some buffers, however large the batch is.
const streamedWeight = 24 << 20

// Config is what a dispatcher works with.
type Config struct {
	MaxInFlight int
	// Adaptive has the limit found, up to MaxInFlight.
	Adaptive bool
	// Unless RatePer is zero, no more than Rate starts within any such span.
	Rate    pace.Amount
	RatePer time.Duration
	// ByKey says that the ordering domains are keys.
	ByKey bool
	// BreakerThreshold is how many failed writes in a row open a breaker, and
	// TrialInterval the time between two first attempts while it is open.
	BreakerThreshold int
	TrialInterval    time.Duration
	// CrashRound is how many other batches may go between two attempts of suspects.
	CrashRound int
	// Probes allows a record to be sent twice, to see whether the plugin works at all.
	Probes bool
	// TakesPieces says that the sink does. Scan is given each batch that turns out to have no id.
	TakesPieces bool
	Scan        func(*batch.Batch)
	Random      *rand.Rand

	Store  *batch.Store
	Budget *budget.Budget
}

// Dispatcher is a connector's ready batches and writes in flight.
type Dispatcher struct {
	cfg Config
	// Every Ready batch is in exactly one of these queues, or in breaker.held.
	unfailed          unfailed
	retries, suspects readyQueue

	// retrying <= inFlight <= MaxInFlight, where retrying counts attempts after a failure.
	inFlight, retrying int
	// spared is the bytes of spooled batches in flight that take no memory, and sparedRetrying those of retries.
	spared, sparedRetrying int64
	lastWasRetry           bool
	stopped                bool
	breaker                breaker
	pacing                 pacing
	isolation              isolation
	witness                witness
}

// Attempt is one write.
type Attempt struct {
	// Batch is nil for a probe.
	Batch   *batch.Batch
	Payload *batch.Payload
	Number  int
	// Alone says that the batch is a suspect, and no other write runs beside it.
	Alone bool
	// Witness says that the probe was sent on [Dispatcher.AskWitness].
	Witness bool
	Started time.Duration

	retry bool
	// A spooled batch counts as streamed if it is sent in pieces, and as joined if not. The rest is spared.
	spared, streamed, joined int64
}

// New returns an idle dispatcher.
func New(cfg Config) *Dispatcher {
	d := &Dispatcher{
		cfg: cfg, breaker: breaker{byPartition: map[*batch.Partition]int{}, deadline: queue.Never},
		pacing: pacing{rate: pace.NewRate(cfg.Rate, cfg.RatePer), deadline: queue.Never},
	}
	if cfg.Adaptive {
		d.pacing.adaptive = pace.NewAdaptive(cfg.MaxInFlight)
	}
	return d
}

// Add makes a batch Ready.
func (d *Dispatcher) Add(b *batch.Batch) {
	switch {
	case b.History.Suspect():
		d.suspects.Push(b)
	case b.History.Failures() > 0:
		d.retries.Push(b)
	case b.State() == batch.Waiting && d.cfg.ByKey:
		d.unfailed.released[heatOf(b)].Push(b)
	case b.History.Attempts > 0 || b.State() == batch.Waiting:
		d.unfailed.released[0].Push(b)
	default:
		d.unfailed.fresh.Push(b)
	}
	d.cfg.Store.Move(b, batch.Ready)
}

// Stop ends all writing.
func (d *Dispatcher) Stop() { d.stopped = true }

// InFlight returns the number of writes that have not ended.
func (d *Dispatcher) InFlight() int { return d.inFlight }

// Saturated says that two rounds of new batches wait for a slot.
func (d *Dispatcher) Saturated() bool { return d.unfailed.len() >= 2*d.limit() }

// Crowded says that another batch would have to wait for a slot.
func (d *Dispatcher) Crowded() bool { return d.inFlight+d.unfailed.len() >= d.limit() }

// Progressing says that some write in flight is not a retry, and so is likely to free memory.
func (d *Dispatcher) Progressing() bool { return d.inFlight > d.retrying }

// bytesAtLimit counts retries up to their half, which one large batch may pass.
func (d *Dispatcher) bytesAtLimit() bool {
	limit := d.cfg.Budget.MaxInFlight()
	return d.cfg.Store.Bytes(batch.Writing)-d.spared-max(d.retryingBytes()-limit/2, 0) >= limit
}

func (d *Dispatcher) retryingBytes() int64 {
	return d.cfg.Store.FailingBytes(batch.Writing) - d.sparedRetrying
}

// mayRetry keeps a quarter of the slots and half of the bytes for first attempts,
// which could otherwise get a turn only when some retry timed out.
func (d *Dispatcher) mayRetry() bool {
	return d.retrying < d.limit()-(d.limit()+2)/4 && d.retryingBytes() < d.cfg.Budget.MaxInFlight()/2
}

// Next starts the next write, if one may start.
func (d *Dispatcher) Next() (Attempt, bool) {
	d.breaker.deadline, d.pacing.deadline = queue.Never, queue.Never
	if d.stopped || d.isolation.alone || d.inFlight >= d.cfg.MaxInFlight && d.pacing.adaptive == nil || d.bytesAtLimit() {
		return Attempt{}, false
	}
	// A suspect or a witness stops all other writes, so the others get a round between two of them.
	d.witness.asked = d.witness.asked && d.HasWitness()
	alone := d.witness.asked || d.suspects.peek() != nil
	if !alone || d.isolation.round > 0 {
		if from, trial := d.nextBatch(); from != nil {
			return d.startFirst(from, trial)
		}
	}
	switch {
	case !alone || d.inFlight > 0:
		return Attempt{}, false
	case d.witness.asked && d.mayStart(nil):
		return d.nextWitness(), true
	case d.witness.asked:
		return Attempt{}, false
	case d.suspects.First().Unscanned():
		return d.scanFirst(d.suspects.Pop())
	case !d.mayStart(d.suspects.First()):
		return Attempt{}, false
	}
	return d.nextSuspect(), true
}

// startFirst starts a queue's first batch, if the pace allows.
func (d *Dispatcher) startFirst(from *readyQueue, trial bool) (Attempt, bool) {
	if from.First().Unscanned() {
		return d.scanFirst(from.Pop())
	} else if !d.mayStart(from.First()) {
		return Attempt{}, false
	}
	if d.isolation.round--; trial {
		d.breaker.nextTrial = d.cfg.Store.Now() + d.cfg.TrialInterval
	}
	if from != &d.retries {
		d.unfailed.passed++
	}
	return d.start(from.Pop()), true
}

// scanFirst passes over a spooled batch that has lost records while it was Ready.
func (d *Dispatcher) scanFirst(b *batch.Batch) (Attempt, bool) {
	d.cfg.Scan(b)
	return d.Next()
}

// nextBatch returns the queue to take from, or nil. It shares the slots evenly between retries and first attempts.
func (d *Dispatcher) nextBatch() (from *readyQueue, trial bool) {
	from, trial = d.nextFresh()
	retriesTurn := 2*d.retrying < d.inFlight || 2*d.retrying == d.inFlight && !d.lastWasRetry
	if d.retries.peek() != nil && (from == nil || retriesTurn) && d.mayRetry() {
		return &d.retries, false
	}
	return from, trial
}

func (d *Dispatcher) start(b *batch.Batch) Attempt {
	d.paceStart(b)
	store := d.cfg.Store
	bytes := -store.Bytes(batch.Writing)
	store.Move(b, batch.Writing)
	bytes += store.Bytes(batch.Writing)
	b.History.Attempts++
	if d.lastWasRetry = b.History.Failures() > 0; d.lastWasRetry {
		d.retrying++
	} else {
		b.ExcusedUntil = min(d.movingUntil(), store.Now())
	}
	d.inFlight++
	d.isolation.alone = b.History.Suspect()
	a := Attempt{Batch: b, Payload: store.Payload(b), Number: b.History.Attempts, Alone: d.isolation.alone, Started: store.Now(), retry: d.lastWasRetry}
	switch size := a.Payload.Size(); {
	case a.Payload.Pieces == nil:
	case d.cfg.TakesPieces:
		a.streamed = min(size, streamedWeight)
		a.spared = bytes - a.streamed
	default:
		a.spared, a.joined = bytes-size, size
	}
	d.weigh(a, 1)
	return a
}

// Lighten stops counting a write in pieces among the bytes in flight.
func (d *Dispatcher) Lighten(a *Attempt) {
	d.weigh(*a, -1)
	a.spared += a.streamed
	a.streamed = 0
	d.weigh(*a, 1)
}

// weigh counts a spooled batch in flight in or, with a sign of -1, out.
func (d *Dispatcher) weigh(a Attempt, sign int64) {
	if d.spared += sign * a.spared; a.retry {
		d.sparedRetrying += sign * a.spared
	}
	d.cfg.Budget.Add(sign * a.joined)
}

// Done frees a write's slot. answered says that the sink delivered or rejected its records.
func (d *Dispatcher) Done(a Attempt, outcome wire.Outcome, answered bool) {
	d.paceDone(a, outcome)
	d.weigh(a, -1)
	if d.inFlight--; a.retry {
		d.retrying--
	}
	if d.isolation.alone, d.witness.sent = false, false; answered {
		d.isolation.answers++
		d.closeBreakers(a.Batch)
	} else {
		d.countFailure(a.Batch)
	}
}

// Explain says why a Ready batch, which holds up p, is not being written.
func (d *Dispatcher) Explain(b *batch.Batch, p *batch.Partition) (waitingFor, advice string) {
	const seeOutput = "see the plugin's last output in holdfast status"
	paceFor, paceAdvice := d.explainPace()
	switch failures := max(d.breaker.failures, d.breaker.byPartition[p]); {
	case b.History.Suspect():
		return "the other writes to end, to be sent alone after: " + b.History.LastError, seeOutput
	case d.suspects.Len() > 0 || d.isolation.alone && !d.witness.sent:
		return "a batch that crashed the plugin to be tried alone", seeOutput
	case d.witness.asked || d.witness.sent:
		return "a witness to be sent alone, as everything is being rejected", "see the partition whose records are held"
	case b.History.Failures() > 0 && !d.mayRetry():
		return "other retries to end, after: " + b.History.LastError, "mend the destination"
	case b.History.Failures() == 0 && failures >= d.cfg.BreakerThreshold:
		return fmt.Sprintf("the sink to recover, after %d failed writes in a row", failures), "mend the destination"
	case paceFor != "":
		return paceFor, paceAdvice
	case d.bytesAtLimit():
		return "the batches in flight to end, as they have their share of the memory budget", "raise memory_limit, or see why the sink is slow"
	}
	return fmt.Sprintf("a free slot, with %d of %d in use", d.inFlight, d.cfg.MaxInFlight),
		"raise delivery.max_in_flight, or see why the sink is slow or failing"
}
