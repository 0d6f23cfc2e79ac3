package dispatch

import (
	"math/bits"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
)

const (
	heats = 8
	// oldestEvery is how often the oldest batch goes ahead of the hottest, so that none starves.
	oldestEvery = 4
)

// readyQueue is a queue of batches from which those that stop being Ready drop out.
type readyQueue struct{ queue.FIFO[*batch.Batch] }

func (q *readyQueue) peek() *batch.Batch {
	for ; q.Len() > 0; q.Pop() {
		if q.First().State() == batch.Ready {
			return q.First()
		}
	}
	return nil
}

// unfailed is the Ready batches that have not failed.
type unfailed struct {
	fresh readyQueue
	// Halves, and batches that waited in an ordering domain, are older than fresh ones. They have
	// queues of their own, or a hot key would wait a second time.
	//
	// A key has one batch in flight at a time, so the key with the most waiting sets how soon a
	// backlog can end. Each queue is for keys with twice as many batches waiting as the one before.
	released [heats]readyQueue
	// passed counts the batches that have started, and so tells whose turn it is.
	passed int
}

// heatOf takes a batch that is leaving its key's queue.
func heatOf(b *batch.Batch) int {
	if d := b.DomainOf(0, b.Runs()[0]); d != nil {
		return min(bits.Len(uint(d.Queue.Len())), heats-1)
	}
	return 0
}

func (u *unfailed) len() int {
	count := u.fresh.Len()
	for i := range u.released {
		count += u.released[i].Len()
	}
	return count
}

// next returns the queue whose first batch should go next, or nil.
func (u *unfailed) next() (from *readyQueue) {
	turnOfOldest := u.passed%oldestEvery == oldestEvery-1
	for heat := heats - 1; heat >= 0; heat-- {
		switch q := &u.released[heat]; {
		case q.peek() == nil:
		case heat > 0 && !turnOfOldest:
			return q
		case from == nil || q.First().Opened < from.First().Opened:
			from = q
		}
	}
	if b := u.fresh.peek(); b != nil && (from == nil || b.Opened < from.First().Opened) {
		return &u.fresh
	}
	return from
}
