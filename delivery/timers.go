package delivery

import (
	"container/heap"
	"math"
	"time"
)

const never = instant(math.MaxInt64)

type timers struct {
	buffers timerHeap // open buffers, by when they close
	retries timerHeap // batches and dead letters, by their next attempt
}

// timerHeap keeps the parcel that is due soonest on top.
type timerHeap struct {
	parcels  []*parcel
	examined *int64
}

func (h *timerHeap) set(pc *parcel, due instant) {
	pc.due = due
	if pc.timer == h {
		heap.Fix(h, pc.timerSlot)
	} else {
		heap.Push(h, pc)
	}
}

func (h *timerHeap) remove(pc *parcel) { heap.Remove(h, pc.timerSlot) }

func (h *timerHeap) soonest() instant {
	if len(h.parcels) == 0 {
		return never
	}
	return h.parcels[0].due
}

func (h *timerHeap) Len() int { return len(h.parcels) }

func (h *timerHeap) Less(i, j int) bool {
	*h.examined++
	return h.parcels[i].due < h.parcels[j].due
}

func (h *timerHeap) Swap(i, j int) {
	h.parcels[i], h.parcels[j] = h.parcels[j], h.parcels[i]
	h.parcels[i].timerSlot, h.parcels[j].timerSlot = i, j
}

func (h *timerHeap) Push(item any) {
	pc := item.(*parcel)
	pc.timer, pc.timerSlot = h, len(h.parcels)
	h.parcels = append(h.parcels, pc)
}

func (h *timerHeap) Pop() any {
	last := len(h.parcels) - 1
	pc := h.parcels[last]
	h.parcels[last], h.parcels, pc.timer = nil, h.parcels[:last], nil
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
		e.close(e.timers.buffers.parcels[0])
	}
	for e.timers.retries.soonest() <= e.now {
		if pc := e.timers.retries.parcels[0]; pc.state == stateLetter {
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
