package delivery

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// state is what a parcel waits for.
type state uint8

const (
	stateOpen    state = iota // more records, or max_wait
	stateBehind               // the earlier half of the batch that it was cut from
	stateSealing              // its seal's commit or, on a replay, its last record
	stateReady                // a free slot
	stateWriting              // the sink's answer
	stateBackoff              // its next attempt
	stateWaiting              // earlier records of its ordering domain
	stateLetter               // the DLQ's acknowledgement
	stateLimbo                // its partition's next owner
	stateGone                 // nothing; queues skip it when they come to it
	stateCount
)

// holdsDomain says that a parcel's records keep later ones of their ordering
// domains waiting.
func (s state) holdsDomain() bool { return s <= stateBackoff }

// What the budget counts for bookkeeping, near enough.
const (
	parcelOverhead = 512
	runOverhead    = 128
	domainOverhead = 160
)

// parcel is records that move together: a buffer, a batch or dead letters.
type parcel struct {
	state  state
	buffer aggregation.Buffer
	// runs cover the buffer's records, in the buffer's order.
	runs []*run
	// hollow parcels keep no bytes, as their records will not be sent again.
	hollow bool
	group  xxh3.Uint128
	opened instant // when its oldest record was admitted
	// complete says that a waiting parcel takes no more records.
	complete bool

	timer timer

	packed        *packed
	seal          *seal
	sealRequested bool
	// sequel is the later half, which goes once this parcel is gone.
	sequel *parcel

	attempts     int
	failures     int // in a row; sets the back-off
	failingSince instant
	lastError    string
	suspicion
	skip skipOrder

	cause   dlq.Cause
	posting bool
}

func (pc *parcel) precedes(later *parcel) bool {
	return pc.sequel != nil && (pc.sequel == later || pc.sequel.precedes(later))
}

// endsWith is false for a run that a carve has yet to reach, though that still
// names the parcel.
func (pc *parcel) endsWith(r *run) bool { return len(pc.runs) > 0 && r == pc.runs[len(pc.runs)-1] }

// item is one record on its way into a parcel.
type item struct {
	record, original wire.Record
	part             *Partition
	domain           *domain
	seq, seqEnd      uint64
	fetched          instant
}

func (e *Engine) newParcel(s state, group xxh3.Uint128, opened instant) *parcel {
	e.used += parcelOverhead
	return &parcel{state: s, group: group, opened: opened}
}

// place adds a record to a parcel, and to its ledger after left. It returns
// the record's run.
func (e *Engine) place(pc *parcel, it *item, left *run) *run {
	size := int64(len(it.record) + len(it.original))
	if !pc.hollow {
		before := pc.buffer.Footprint()
		pc.buffer.Add(it.record, it.original)
		e.used += pc.buffer.Footprint() - before
	}
	offset, r := it.record.Offset(), left
	if r != nil && r.parcel == pc && r.seqEnd == it.seq && r.domain == it.domain &&
		r.fetched == it.fetched && r.since == e.now && (pc == e.limbo || pc.endsWith(r)) {
		it.part.extend(r, offset, it.seqEnd)
	} else {
		r = e.newRun()
		*r = run{
			part: it.part, parcel: pc, domain: it.domain, fetched: it.fetched, since: e.now,
			first: offset, last: offset, seq: it.seq, seqEnd: it.seqEnd,
		}
		if r.overhead = runOverhead; len(pc.runs) == 0 {
			r.overhead += parcelOverhead
		}
		if it.domain != nil {
			r.overhead += domainOverhead
		}
		it.part.load[pc.state].overhead += r.overhead
		it.part.insert(r, left)
		if pc == e.limbo {
			e.used -= runOverhead // it is never recycled; it goes with its ledger
		} else {
			pc.runs = append(pc.runs, r)
		}
	}
	e.grow(r, 1, size)
	return r
}

func (e *Engine) grow(r *run, records int, bytes int64) {
	r.count += records
	r.bytes += bytes
	e.book(r, r.parcel.state, int64(records), bytes)
}

// book counts records into a state or, if negative, out of it.
func (e *Engine) book(r *run, s state, records, bytes int64) {
	load := &r.part.load[s]
	load.records += records
	load.bytes += bytes
	if r.seq == r.seqEnd {
		r.part.unnumbered += records
	}
	if s == stateReady || s == stateWriting || s == stateSealing {
		e.leaving += bytes
	}
	if s == stateWriting {
		e.writing += bytes
	}
	if d := r.domain; d != nil {
		if s.holdsDomain() {
			d.active += records
		} else {
			d.waitingRecords += records
		}
	}
}

// unbook takes a run out of its parcel's state.
func (e *Engine) unbook(r *run) {
	s := r.parcel.state
	e.totals.Examined++
	e.spent[s] += float64(r.count) * (e.now - r.since).Seconds()
	r.since = e.now
	e.book(r, s, -int64(r.count), -r.bytes)
	r.part.load[s].overhead -= r.overhead
	e.reconsider(r.part)
}

// moveTo changes a parcel's state, but not to or from being dead letters.
func (e *Engine) moveTo(pc *parcel, s state) {
	e.unschedule(pc)
	for _, r := range pc.runs {
		e.unbook(r)
		e.book(r, s, int64(r.count), r.bytes)
		r.part.load[s].overhead += r.overhead
	}
	pc.state = s
}

// unschedule takes a parcel out of the timers and the open buffers.
func (e *Engine) unschedule(pc *parcel) {
	if pc.timer.queue != nil {
		pc.timer.queue.remove(pc)
	}
	if pc.state == stateOpen && e.open[pc.group] == pc {
		delete(e.open, pc.group)
	}
}

// carve sends each of a parcel's records to the parcel that route names, which
// may be the same one. A parcel left empty is retired.
func (e *Engine) carve(pc *parcel, route func(index int, r *run) *parcel) {
	source, runs := pc.buffer, pc.runs
	pc.buffer, pc.runs = aggregation.Buffer{}, nil
	e.unpack(pc)

	frame, originals, index := source.Frame(), source.Originals(), 0
	for _, r := range runs {
		left := r.prev
		e.withdraw(r)
		for n := range uint64(r.count) {
			it := item{part: r.part, fetched: r.fetched, seq: min(r.seq+n, r.seqEnd), seqEnd: min(r.seq+n+1, r.seqEnd)}
			it.record, frame = wire.Next(frame)
			if len(originals) > 0 {
				it.original, originals = wire.Next(originals)
			}
			target := route(index, r)
			if target.state <= stateWaiting {
				it.domain = r.domain
			}
			if target == e.limbo {
				e.totals.Abandoned++
			}
			left = e.place(target, &it, left)
			e.totals.Examined++
			index++
		}
		e.recycleRun(r)
	}
	e.used -= source.Footprint()
	source.Release()
	if len(pc.runs) == 0 {
		e.retire(pc)
	}
}

// withdraw takes a run out of its ledger and its domain.
func (e *Engine) withdraw(r *run) {
	e.unbook(r)
	r.part.remove(r)
	r.part.changed = true
	e.domains.touch(r.domain)
}

// settle records that a parcel's records need no more work, and returns how
// many they were. Only a sink's or the DLQ's acknowledgement leads here.
func (e *Engine) settle(pc *parcel) (records int64) {
	for _, r := range pc.runs {
		records += int64(r.count)
		e.totals.ResidenceSeconds.Observe((e.now - r.fetched).Seconds(), r.count)
		r.part.progressed = e.now
		e.wantsCommit = e.wantsCommit || r.part.unsealed.len() > 0
		e.withdraw(r)
		e.recycleRun(r)
	}
	pc.runs = nil
	e.retire(pc)
	return records
}

// retire frees a parcel with no runs, and lets its later half go.
func (e *Engine) retire(pc *parcel) {
	e.unschedule(pc)
	e.unpack(pc)
	e.used -= parcelOverhead + pc.buffer.Footprint()
	pc.buffer.Release()
	wasBehind := pc.state == stateBehind
	pc.state = stateGone
	if wasBehind {
		return // the half before it will step over it
	}
	next := pc.sequel
	for next != nil && next.state == stateGone {
		next = next.sequel
	}
	pc.sequel = nil
	if next != nil {
		e.close(next)
	}
}

// cutOff moves the records that later picks to a new parcel, to follow pc.
func (e *Engine) cutOff(pc *parcel, later func(index int, r *run) bool) *parcel {
	rest := e.newParcel(stateBehind, pc.group, pc.opened)
	rest.attempts = pc.attempts
	rest.sequel, pc.sequel = pc.sequel, rest
	e.carve(pc, func(index int, r *run) *parcel {
		if later(index, r) {
			return rest
		}
		return pc
	})
	return rest
}
