package delivery

import (
	"container/heap"
	"math"
	"time"
)

const never = instant(math.MaxInt64)

type timers struct {
	buffers timerQueue // open buffers, by when they close
	retries timerQueue // batches and dead letters, by their next attempt
}

// timer is a parcel's place in a timerQueue.
type timer struct {
	due instant
	// queue is nil if the parcel has no timer.
	queue          *timerQueue
	slot           int // in the heap, or inLine
	earlier, later *parcel
}

const inLine = -1

// timerQueue finds the parcel that is due soonest. Buffers nearly always fall
// due in the order that they open, and so join a line at constant cost. Only
// the parcels that come out of turn pay for a heap.
type timerQueue struct {
	head, tail *parcel
	outOfTurn  timerHeap
}

func (q *timerQueue) set(pc *parcel, due instant) {
	if pc.timer.queue == q {
		if pc.timer.due == due {
			return
		}
		q.remove(pc)
	}
	*q.outOfTurn.examined++
	pc.timer = timer{due: due, queue: q, slot: inLine}
	if q.tail != nil && due < q.tail.timer.due {
		heap.Push(&q.outOfTurn, pc)
		return
	}
	q.join(q.tail, pc)
	q.join(pc, nil)
}

func (q *timerQueue) remove(pc *parcel) {
	if pc.timer.slot == inLine {
		q.join(pc.timer.earlier, pc.timer.later)
	} else {
		heap.Remove(&q.outOfTurn, pc.timer.slot)
	}
	pc.timer = timer{}
}

func (q *timerQueue) join(earlier, later *parcel) {
	if earlier == nil {
		q.head = later
	} else {
		earlier.timer.later = later
	}
	if later == nil {
		q.tail = earlier
	} else {
		later.timer.earlier = earlier
	}
}

// first returns the parcel that is due soonest, or nil.
func (q *timerQueue) first() *parcel {
	if others := q.outOfTurn.parcels; len(others) > 0 && (q.head == nil || others[0].timer.due < q.head.timer.due) {
		return others[0]
	}
	return q.head
}

func (q *timerQueue) soonest() instant {
	if pc := q.first(); pc != nil {
		return pc.timer.due
	}
	return never
}

type timerHeap struct {
	parcels  []*parcel
	examined *int64
}

func (h *timerHeap) Len() int { return len(h.parcels) }

func (h *timerHeap) Less(i, j int) bool {
	*h.examined++
	return h.parcels[i].timer.due < h.parcels[j].timer.due
}

func (h *timerHeap) Swap(i, j int) {
	h.parcels[i], h.parcels[j] = h.parcels[j], h.parcels[i]
	h.parcels[i].timer.slot, h.parcels[j].timer.slot = i, j
}

func (h *timerHeap) Push(item any) {
	pc := item.(*parcel)
	pc.timer.slot = len(h.parcels)
	h.parcels = append(h.parcels, pc)
}

func (h *timerHeap) Pop() any {
	last := len(h.parcels) - 1
	pc := h.parcels[last]
	h.parcels[last], h.parcels = nil, h.parcels[:last]
	return pc
}

// Deadline returns when [Engine.NextWrite] and [Engine.NextPost] must be asked
// again, if nothing else happens first.
func (e *Engine) Deadline() (time.Time, bool) {
	due := min(e.timers.buffers.soonest(), e.timers.retries.soonest(), e.dispatch.braked)
	if due == never {
		return time.Time{}, false
	}
	return e.origin.Add(due), true
}

func (e *Engine) fireTimers() {
	for e.timers.buffers.soonest() <= e.now {
		e.close(e.timers.buffers.first())
	}
	for e.timers.retries.soonest() <= e.now {
		if pc := e.timers.retries.first(); pc.state == stateLetter {
			e.unschedule(pc)
			e.letters.push(pc)
		} else {
			e.makeReady(pc)
		}
	}
}

// backoff returns the delay after that many failures in a row. Jitter takes up
// to a quarter off, so that batches that failed together part ways.
func (e *Engine) backoff(failures int) time.Duration {
	delay := e.cfg.RetryInitial
	for ; failures > 1 && delay < e.cfg.RetryMax; failures-- {
		delay *= 2
	}
	delay = min(delay, e.cfg.RetryMax)
	return delay - time.Duration(e.random.Int64N(int64(delay/4)+1))
}
