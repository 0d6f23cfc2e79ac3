package dedupe

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
)

// seenOverhead is about what an id takes in the map and the queue, with their room to grow.
const seenOverhead = 144

// seen is the ids of delivered records.
type seen struct {
	byID map[xxh3.Uint128]delivery
	// order has every delivery in byID, oldest first, among some that later ones replaced.
	order queue.FIFO[entry]
}

type delivery struct {
	at time.Duration
	// millis is the record's timestamp, and place a hash of its partition and offset.
	millis int64
	place  uint64
}

type entry struct {
	id xxh3.Uint128
	at time.Duration
}

func (s *seen) footprint() int64 { return seenOverhead * int64(s.order.Len()) }

func (s *seen) add(id xxh3.Uint128, d delivery) {
	s.byID[id] = d
	s.order.Push(entry{id, d.at})
}

// expire forgets the ids that were delivered before a time.
func (s *seen) expire(before time.Duration) {
	for s.order.Len() > 0 && s.order.First().at < before {
		s.pop()
	}
}

// shrink forgets the oldest ids until the rest fit in limit, and returns how many.
func (s *seen) shrink(limit int64) (forgotten int64) {
	for s.order.Len() > 0 && s.footprint() > limit {
		if s.pop() {
			forgotten++
		}
	}
	return forgotten
}

func (s *seen) pop() (forgot bool) {
	oldest := s.order.Pop()
	last, known := s.byID[oldest.id]
	if forgot = known && last.at == oldest.at; forgot {
		delete(s.byID, oldest.id)
	}
	return forgot
}
