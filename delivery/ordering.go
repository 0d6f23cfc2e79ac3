package delivery

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// domain is records that must arrive in order: those of one key, or those of
// one partition within one group. Only its oldest records are in a buffer or a
// batch; the rest wait here, already cut to batch size.
type domain struct {
	id xxh3.Uint128
	// active counts its records in a buffer or a batch.
	active int64
	// holder is the buffer that they were put in. While that is open, it has
	// them all and nothing is waiting.
	holder         *parcel
	waiting        queue[*parcel]
	waitingRecords int64
	touched        bool
}

func (d *domain) idle() bool { return d.active == 0 && d.waitingRecords == 0 }

// domains has only the domains with unsettled records. Ids are 128-bit hashes,
// so no two keys share one by accident.
type domains struct {
	byID    map[xxh3.Uint128]*domain
	recent  *domain
	touched []*domain
	spare   []*domain
}

// touch notes that a domain has lost records, for releaseDomains.
func (ds *domains) touch(d *domain) {
	if d != nil && !d.touched {
		d.touched = true
		ds.touched = append(ds.touched, d)
	}
}

func (e *Engine) domainOf(it *item, group xxh3.Uint128) *domain {
	var id xxh3.Uint128
	switch e.cfg.Ordering {
	case ByPartition:
		id = combine(group, it.part.id)
	case ByKey:
		key := it.record.Key()
		if key == nil {
			return nil
		}
		id = xxh3.Hash128Seed(key, xxh3.Hash(it.record.Topic()))
		if e.cfg.ExactlyOnce {
			id = combine(id, it.part.id) // a partition's seals must not wait for another's
		}
	default:
		return nil
	}

	ds := &e.domains
	if ds.recent != nil && ds.recent.id == id {
		return ds.recent
	}
	d := ds.byID[id]
	if d == nil {
		if last := len(ds.spare) - 1; last >= 0 {
			d, ds.spare = ds.spare[last], ds.spare[:last]
		} else {
			d = &domain{}
		}
		d.id, ds.byID[id] = id, d
		e.used += domainOverhead
	}
	ds.recent = d
	return d
}

// wait queues a record behind the earlier ones of its domain.
func (e *Engine) wait(it *item, group xxh3.Uint128) {
	d := it.domain
	var tail *parcel
	if d.waiting.len() > 0 {
		tail = d.waiting.last()
	}
	if tail == nil || tail.state != stateWaiting || tail.complete || tail.group != group || !e.cfg.Limits.Fits(&tail.buffer, it.record) {
		previous := tail
		tail = e.newParcel(stateWaiting, group, e.now)
		if previous != nil && previous.group == group {
			e.reserve(tail, len(previous.buffer.Frame()))
		} else if e.batchPerPartition() {
			e.reserve(tail, it.part.fullSize)
		}
		e.enqueue(d, tail)
	}
	e.place(tail, it, it.part.tail)
	if e.cfg.Limits.Full(&tail.buffer) {
		e.completeWaiting(tail)
	}
}

// reserve spares a new parcel its growth: under backlog, each batch is about as
// large as the last.
func (e *Engine) reserve(pc *parcel, size int) {
	if size > 0 && !e.tight() {
		pc.buffer.Reserve(size)
		e.used += pc.buffer.Footprint()
	}
}

// batchPerPartition says that a whole partition is one ordering domain.
func (e *Engine) batchPerPartition() bool {
	return e.cfg.Ordering == ByPartition && len(e.cfg.GroupBy) == 0
}

// enqueue puts a parcel last in a domain. Nothing may join what is before it,
// and a buffer that it waits for closes, so it never waits for max_wait twice.
func (e *Engine) enqueue(d *domain, pc *parcel) {
	e.closeHolder(d)
	if d.waiting.len() > 0 && d.waiting.last().state == stateWaiting {
		e.completeWaiting(d.waiting.last())
	}
	d.waiting.push(pc)
}

func (e *Engine) closeHolder(d *domain) {
	if d.holder != nil && d.holder.state == stateOpen && d.active > 0 {
		e.close(d.holder)
	}
	d.holder = nil
}

func (e *Engine) completeWaiting(pc *parcel) {
	// Sealed while it waits, it need not wait for a commit as well. But the halves
	// of a folded batch interleave, and a successor could not tell which goes first.
	if first := pc.runs[0]; !pc.complete && e.cfg.ExactlyOnce && e.cfg.Ordering == ByPartition && first.first >= first.part.restoredEnd {
		e.requestSeal(pc)
	}
	pc.complete = true
}

// releaseDomains lets waiting records follow those that have left. Every event
// that takes records out of a parcel ends with it.
func (e *Engine) releaseDomains() {
	ds := &e.domains
	for i := 0; i < len(ds.touched); i++ {
		d := ds.touched[i]
		e.totals.Examined++
		for d.active == 0 && d.waiting.len() > 0 {
			e.releaseNext(d)
		}
		d.touched = false
		if d.idle() {
			delete(ds.byID, d.id)
			e.used -= domainOverhead
			d.holder, ds.recent, ds.spare = nil, nil, append(ds.spare, d)
		}
	}
	ds.touched = ds.touched[:0]
}

// releaseNext sends a complete parcel on as a batch of its own, and moves a
// partial one into its group's buffer.
func (e *Engine) releaseNext(d *domain) {
	next := d.waiting.first()
	open := e.open[next.group]
	d.holder = nil
	switch {
	case next.state == stateGone:
		d.waiting.pop()
	case next.complete:
		e.close(d.waiting.pop())
	case open == nil:
		e.moveTo(d.waiting.pop(), stateOpen)
		e.keepOpen(next)
		d.holder = next
	default:
		rest, fits := next.buffer.Frame(), true
		open.opened = min(open.opened, next.opened)
		e.carve(next, func(int, *run) *parcel {
			var record wire.Record
			record, rest = wire.Next(rest)
			if fits = fits && e.cfg.Limits.Fits(&open.buffer, record); fits {
				return open
			}
			return next
		})
		if fits {
			d.waiting.pop()
		}
		if !fits || e.cfg.Limits.Full(&open.buffer) {
			e.close(open)
		} else {
			e.keepOpen(open)
			d.holder = open
		}
	}
}
