package delivery

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Intake is the next records of a partition. The engine copies them.
type Intake struct {
	// Frame holds the records to deliver, in offset order.
	Frame []byte
	// Originals holds the same records as they were fetched. A connector that
	// neither decodes nor transforms leaves it empty.
	Originals []byte
	// Refused is the original of a record, after those in Frame, that could
	// not be decoded or transformed, and Cause is why.
	Refused wire.Record
	Cause   dlq.Cause
	// Dropped counts the records that a transform dropped.
	Dropped int
	// Position is the next offset to read. Whatever lies before it and was
	// never admitted counts as settled.
	Position int64
	Fetched  time.Time
}

// Admit takes a partition's next records.
func (e *Engine) Admit(now time.Time, p *Partition, in *Intake) {
	e.setTime(now)
	if p.draining || p.halted {
		return
	}
	if p.head == nil {
		p.progressed = e.now
	}
	readBefore := e.totals.Read
	it := item{part: p, fetched: min(in.Fetched.Sub(e.origin), e.now)}
	for frame, originals := in.Frame, in.Originals; len(frame) > 0; {
		it.record, frame = wire.Next(frame)
		if len(originals) > 0 {
			it.original, originals = wire.Next(originals)
		}
		if e.number(&it) {
			e.admit(&it)
			if e.keepsTogether(p) {
				frame, originals = e.admitFollowers(p.tail, frame, originals)
			}
		}
	}
	if in.Refused != nil {
		e.refuse(&item{part: p, fetched: it.fetched, record: in.Refused}, in.Cause)
	}
	e.totals.Read += int64(in.Dropped)
	e.totals.Dropped += int64(in.Dropped)
	e.totals.StageSeconds[status.StageIntake] += float64(e.totals.Read-readBefore) * (e.now - it.fetched).Seconds()

	p.position, p.changed = max(p.position, in.Position), true
	p.forgetBefore(p.position)
	e.finishRebuilding(p)
	e.releaseDomains()
}

// number gives a record its place in the partition's sequence. It returns
// false if an earlier owner has settled the record.
func (e *Engine) number(it *item) bool {
	p, offset := it.part, it.record.Offset()
	e.totals.Read++
	e.totals.Examined++
	if len(p.remembered) > 0 {
		p.forgetBefore(offset)
		if len(p.remembered) > 0 && p.remembered[0].first <= offset {
			p.seq++
			e.totals.Remembered++
			return false
		}
	}
	it.seq, it.seqEnd = p.seq, p.seq+1
	p.seq++
	return true
}

func (p *Partition) forgetBefore(offset int64) {
	for len(p.remembered) > 0 && p.remembered[0].last < offset {
		p.remembered = p.remembered[1:]
	}
}

// admit puts a record in its group's open buffer, unless earlier records of
// its ordering domain are elsewhere.
func (e *Engine) admit(it *item) {
	group := e.groupOf(it)
	if len(it.part.rebuilding) > 0 && e.rebuild(it, group) {
		return
	}
	it.domain = e.domainOf(it, group)
	d := it.domain

	var open *parcel
	switch {
	case d == nil || d.idle():
		open = e.open[group]
	case d.holder != nil && d.holder.state == stateOpen && d.holder.group == group:
		open = d.holder
	default:
		e.wait(it, group)
		return
	}
	if open != nil && !e.cfg.Limits.Fits(&open.buffer, it.record) {
		e.close(open)
		if d != nil && !d.idle() {
			e.wait(it, group)
			return
		}
		open = nil
	}
	if open == nil {
		if open = e.newParcel(stateOpen, group, e.now); len(e.cfg.GroupBy) == 0 {
			e.reserve(open, it.part.fullSize)
		}
	}
	e.place(open, it, it.part.tail)
	if d != nil {
		d.holder = open
	}
	if e.cfg.Limits.Full(&open.buffer) {
		e.close(open)
	} else if open.timer.queue == nil {
		e.keepOpen(open)
	}
}

// keepsTogether says that a partition's next record goes where the one just
// admitted went, if there is room.
func (e *Engine) keepsTogether(p *Partition) bool {
	pc := p.tail.parcel
	return e.cfg.Ordering != ByKey && len(e.cfg.GroupBy)+len(p.remembered)+len(p.rebuilding) == 0 &&
		(pc.state == stateOpen || pc.state == stateWaiting && !pc.complete)
}

// admitFollowers extends a run by the records that need no decision, and
// returns the others.
func (e *Engine) admitFollowers(r *run, frame, originals []byte) (rest, restOfOriginals []byte) {
	p, buffer := r.part, &r.parcel.buffer
	countBefore, footprintBefore := buffer.Len(), buffer.Footprint()
	rest, restOfOriginals = e.cfg.Limits.Fill(buffer, frame, originals)
	count := buffer.Len() - countBefore
	e.used += buffer.Footprint() - footprintBefore
	e.totals.Read += int64(count)
	e.totals.Examined += int64(count)
	p.seq += uint64(count)
	p.extend(r, buffer.Last().Offset(), p.seq)
	e.grow(r, count, int64(len(frame)-len(rest)+len(originals)-len(restOfOriginals)))
	return rest, restOfOriginals
}

func (e *Engine) keepOpen(pc *parcel) {
	e.open[pc.group] = pc
	e.timers.buffers.set(pc, pc.opened+e.cfg.Limits.MaxWait)
}

func (e *Engine) groupOf(it *item) (group xxh3.Uint128) {
	if len(e.cfg.GroupBy) > 0 {
		e.scratch = e.scratch[:0]
		for _, dimension := range e.cfg.GroupBy {
			e.scratch = dimension(e.scratch, it.record)
		}
		group = xxh3.Hash128(e.scratch)
	}
	if e.cfg.SinglePartition {
		group = combine(group, it.part.id)
	}
	return group
}

func combine(a, b xxh3.Uint128) xxh3.Uint128 { return xxh3.Uint128{Hi: a.Hi + b.Hi, Lo: a.Lo + b.Lo} }

func (e *Engine) refuse(it *item, cause dlq.Cause) {
	if !e.number(it) {
		return
	}
	if e.cfg.ExactlyOnce {
		// Seals reach across it, as across a dropped record, so that scattered
		// bad records cannot swell metadata that must never be cut.
		it.part.seq, it.seqEnd = it.seq, it.seq
	}
	letter := e.newLetter(cause)
	e.place(letter, it, it.part.tail)
	e.post(letter)
}
