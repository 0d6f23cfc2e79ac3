// Package queue has the engine's two containers: one ordered by arrival, and
// one by deadline.
package queue

// FIFO is a first-in, first-out queue. The zero value is empty.
type FIFO[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (q *FIFO[T]) Len() int { return len(q.items) - q.head }

// All returns the items, oldest first, until the queue next changes.
func (q *FIFO[T]) All() []T { return q.items[q.head:] }

// First returns the oldest item.
func (q *FIFO[T]) First() T { return q.items[q.head] }

// Last returns the newest item.
func (q *FIFO[T]) Last() T { return q.items[len(q.items)-1] }

// Push adds an item.
func (q *FIFO[T]) Push(item T) { q.items = append(q.items, item) }

// Pop removes and returns the oldest item.
func (q *FIFO[T]) Pop() T {
	item := q.items[q.head]
	q.head++
	if q.head*2 >= len(q.items) {
		kept := copy(q.items, q.items[q.head:])
		clear(q.items[kept:])
		q.items, q.head = q.items[:kept], 0
	}
	return item
}
