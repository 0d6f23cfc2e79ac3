package delivery

import (
	"encoding/hex"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

type dispatcher struct {
	// Records that had to wait are older than those in fresh, and would lose
	// their lead in one queue with them: a hot key would wait twice.
	fresh, released, retries queue[*parcel]
	suspects                 queue[*parcel]

	// retrying counts those of the writes in flight that are not first attempts.
	inFlight, retrying int
	lastWasRetry       bool
	solo               bool // the one write in flight must stay alone
	othersRound        int  // how many batches may go before the next suspect
	brake
	witness witness
}

// Write is one attempt to deliver a batch. Every Write must be finished.
type Write struct {
	wire.Request
	// Probe says that the record is a copy, sent only to see whether the plugin
	// crashes on everything. Its result settles nothing.
	Probe bool

	parcel   *parcel
	started  instant
	solo     bool
	finished bool
}

// Halted says that some of the batch's records are of a partition that has been
// halted or dropped since, and so should not be sent.
func (w *Write) Halted() bool {
	return !w.Probe && slices.ContainsFunc(w.parcel.runs, func(r *run) bool { return r.part.halted })
}

// packed is a parcel as the sink sees it.
type packed struct {
	frame []byte
	count int
	into  []int // see aggregation.Strategy
	hash  xxh3.Uint128
	id    string
}

// sentAs returns the index of the sent record that stands for a source record.
func (p *packed) sentAs(source int) int {
	if p.into == nil {
		return source
	}
	return p.into[source]
}

func (p *packed) footprint() int64 {
	if p.into == nil {
		return 0
	}
	return int64(len(p.frame) + 8*len(p.into))
}

func (e *Engine) pack(pc *parcel) *packed {
	if pc.packed != nil {
		return pc.packed
	}
	p := &packed{count: pc.buffer.Len()}
	if p.frame, p.into = e.cfg.Strategy.Fold(pc.buffer.Frame()); p.into != nil {
		p.count = slices.Max(p.into) + 1
	}
	seed := e.salt
	if e.cfg.ExactlyOnce {
		seed = pc.runs[0].part.lineage
	}
	p.hash = xxh3.Hash128Seed(p.frame, seed)
	sum := p.hash.Bytes()
	p.id = hex.EncodeToString(sum[:])
	e.used += p.footprint()
	pc.packed = p
	return p
}

func (e *Engine) unpack(pc *parcel) {
	if pc.packed != nil {
		e.used -= pc.packed.footprint()
		pc.packed = nil
	}
}

// close makes a parcel a batch, whose turn has come.
func (e *Engine) close(pc *parcel) {
	if e.cfg.ExactlyOnce && !pc.seal.allowsWrite() {
		e.moveTo(pc, stateSealing)
		e.requestSeal(pc)
		return
	}
	e.makeReady(pc)
}

func (e *Engine) makeReady(pc *parcel) {
	d := &e.dispatch
	switch {
	case pc.solo:
		d.suspects.push(pc)
	case pc.attempts > 0:
		d.retries.push(pc)
	case pc.state == stateWaiting:
		d.released.push(pc)
	default:
		d.fresh.push(pc)
	}
	e.moveTo(pc, stateReady)
}

// NextWrite returns the next batch to send, or nil. Ask until it is nil after
// every event, and at the [Engine.Deadline].
func (e *Engine) NextWrite(now time.Time) *Write {
	e.setTime(now)
	e.fireTimers()
	e.flushForMemory()
	d := &e.dispatch
	d.braked = never
	if e.err != nil || d.solo || d.inFlight >= e.cfg.MaxInFlight || e.sinkIsFull() {
		return nil
	}
	// A suspect stops all else, so the others get a round between two of them.
	suspected := e.firstReady(&d.suspects) != nil
	if !suspected || d.othersRound > 0 {
		if pc := e.nextBatch(); pc != nil {
			d.othersRound--
			return e.start(pc)
		}
	}
	if suspected {
		return e.nextSuspect()
	}
	return nil
}

func (e *Engine) nextBatch() *parcel {
	d := &e.dispatch
	// Retries and new batches share the slots evenly: retries that time out
	// could otherwise keep them all for ever.
	from, tests := e.nextFresh()
	retriesTurn := 2*d.retrying < d.inFlight || 2*d.retrying == d.inFlight && !d.lastWasRetry
	if e.firstReady(&d.retries) != nil && (from == nil || retriesTurn) {
		return d.retries.pop()
	}
	if from == nil {
		return nil
	}
	if tests {
		d.nextTest = e.now + min(e.cfg.RetryInitial, longestBrake)
	}
	return from.pop()
}

func (e *Engine) firstReady(q *queue[*parcel]) *parcel {
	for ; q.len() > 0; q.pop() {
		e.totals.Examined++
		if q.first().state == stateReady {
			return q.first()
		}
	}
	return nil
}

func (e *Engine) start(pc *parcel) *Write {
	p := e.pack(pc)
	e.moveTo(pc, stateWriting)
	if pc.attempts++; pc.attempts == 1 {
		part := pc.runs[0].part
		if part.fullSize = 0; e.cfg.Limits.Full(&pc.buffer) && pc.buffer.Len() > 1 {
			part.fullSize = min(len(pc.buffer.Frame()), int(e.cfg.Memory)/(4*len(e.partitions)))
		}
		e.totals.BatchRecords.Observe(float64(p.count), 1)
		e.totals.BatchBytes.Observe(float64(len(p.frame)), 1)
	}
	if pc.seal != nil {
		pc.seal.sent = true
	}
	if e.dispatch.lastWasRetry = pc.attempts > 1; pc.attempts > 1 {
		e.dispatch.retrying++
	}
	e.dispatch.inFlight++
	e.dispatch.solo = pc.solo
	return &Write{
		Request: wire.Request{ID: p.id, Attempt: pc.attempts, Seal: pc.seal.forSink(), Frame: p.frame, Count: p.count},
		parcel:  pc, started: e.now, solo: pc.solo,
	}
}
