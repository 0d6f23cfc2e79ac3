package sim

import (
	"slices"
	"time"
)

// idModel is what one worker knows of an id.
type idModel struct {
	// delivered is the last record with the id that the sink acknowledged.
	delivered *entry
	at        time.Duration
	// newest is the last one admitted since.
	newest *entry
}

// learnOfIDs is given the records of a slab, of which the engine has dropped so many as repeats.
func (k *worker) learnOfIDs(slab []*entry, dropped int64) {
	for _, e := range slab {
		id := &k.ids[e.id]
		if e.id == 0 || !e.pending || e.nature == undecodable {
			continue
		}
		seen := id.delivered != nil && k.elapsed-id.at <= k.Window
		switch {
		case seen && dropped > 0 && id.delivered.record != e.record:
			k.saw("repeat dropped")
			e.settleAsRepeat()
			dropped--
			continue
		case seen && id.delivered.record != e.record && k.totals.IDsForgotten == 0:
			k.violate("dedupe", "%v was not dropped, though %v was delivered", e.record, id.delivered.record)
		case seen && k.totals.IDsForgotten > 0:
			k.saw("id forgotten")
		}
		if id.newest != nil && !id.newest.awaitsHaltedWrite() {
			e.behind, id.newest.next = id.newest, e
		}
		id.newest = e
	}
	if dropped != 0 {
		k.violate("no loss", "%d more of %v were dropped than are repeats", dropped, slab)
	}
}

// awaitsHaltedWrite says that the record, or one that it repeats, is being written for a partition that has halted.
func (e *entry) awaitsHaltedWrite() bool {
	return e != nil && (e.tenure.halted && slices.Contains(e.tenure.worker.calls, e.call) || e.behind.awaitsHaltedWrite())
}

func (e *entry) settleAsRepeat() {
	e.settle()
	e.repeat = true
}

// learnOfDelivery settles the repeats that waited for a record.
func (k *worker) learnOfDelivery(e *entry) {
	if e.id == 0 {
		return
	}
	id := &k.ids[e.id]
	for repeat := e; repeat != nil; repeat = repeat.next {
		if id.newest == repeat {
			id.newest = nil
		}
		if repeat != e && !repeat.tenure.dropped {
			k.saw("repeat settled with its first")
			repeat.settleAsRepeat()
		}
	}
	id.delivered, id.at = e, k.elapsed
}

// checkNoRepeat allows a record to be sent only if the one before it with the same id has failed.
func (k *worker) checkNoRepeat(e *entry) {
	switch {
	case e.followsHalted():
		k.saw("repeat took its first's place")
		e.late = true
	case e.behind != nil && !e.followsALetter():
		k.violate("dedupe", "%v was sent, though it repeats %v", e.record, e.behind.record)
	}
}

func (e *entry) followsALetter() bool {
	return e.behind != nil && (e.behind.lettered || e.behind.mayBeLetter() || e.behind.followsALetter())
}

func (e *entry) followsHalted() bool {
	return e.behind != nil && (e.behind.tenure.halted || e.behind.followsALetter() && e.behind.followsHalted())
}
