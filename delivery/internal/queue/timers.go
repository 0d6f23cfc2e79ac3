package queue

import (
	"container/heap"
	"math"
	"time"
)

// Never is later than every deadline.
const Never = time.Duration(math.MaxInt64)

// Timer is one deadline. It is a field of its owner, so setting it allocates nothing.
type Timer[T any] struct {
	owner          T
	due            time.Duration
	queue          *Timers[T] // nil unless it is running
	slot           int        // its index in the heap, or inList
	earlier, later *Timer[T]
}

const inList = -1

// Timers finds the timer that is due soonest. Deadlines nearly always arrive in
// order, and join a linked list at constant cost. Only the others pay for a heap.
type Timers[T any] struct {
	head, tail *Timer[T]
	outOfOrder timerHeap[T]
}

// Set starts a timer, or moves it.
func (q *Timers[T]) Set(t *Timer[T], owner T, due time.Duration) {
	if t.queue == q && t.due == due {
		return
	}
	t.Stop()
	*t = Timer[T]{owner: owner, due: due, queue: q, slot: inList}
	if q.tail != nil && due < q.tail.due {
		heap.Push(&q.outOfOrder, t)
		return
	}
	q.join(q.tail, t)
	q.join(t, nil)
}

// Soonest returns the next deadline and its owner, or Never.
func (q *Timers[T]) Soonest() (owner T, due time.Duration) {
	t := q.head
	if len(q.outOfOrder) > 0 && (t == nil || q.outOfOrder[0].due < t.due) {
		t = q.outOfOrder[0]
	}
	if t == nil {
		return owner, Never
	}
	return t.owner, t.due
}

// Due returns the deadline, and whether the timer is running.
func (t *Timer[T]) Due() (time.Duration, bool) { return t.due, t.queue != nil }

// Stop takes the timer out of its queue, if it is in one.
func (t *Timer[T]) Stop() {
	switch {
	case t.queue == nil:
		return
	case t.slot == inList:
		t.queue.join(t.earlier, t.later)
	default:
		heap.Remove(&t.queue.outOfOrder, t.slot)
	}
	*t = Timer[T]{}
}

func (q *Timers[T]) join(earlier, later *Timer[T]) {
	if earlier == nil {
		q.head = later
	} else {
		earlier.later = later
	}
	if later == nil {
		q.tail = earlier
	} else {
		later.earlier = earlier
	}
}

type timerHeap[T any] []*Timer[T]

func (h timerHeap[T]) Len() int           { return len(h) }
func (h timerHeap[T]) Less(i, j int) bool { return h[i].due < h[j].due }

func (h timerHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i, j
}

func (h *timerHeap[T]) Push(item any) {
	t := item.(*Timer[T])
	t.slot, *h = len(*h), append(*h, t)
}

func (h *timerHeap[T]) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
