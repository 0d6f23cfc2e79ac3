package recordbatch

import (
	"cmp"
	"slices"
)

// Aborted is one entry of a fetch response's list of aborted transactions.
type Aborted struct{ ProducerID, FirstOffset int64 }

// abortedSet follows, batch by batch, which producers are inside an aborted
// transaction: from its first offset until the producer's abort marker.
type abortedSet struct {
	sorted    []Aborted
	begun     int // how many of sorted have been reached
	producers map[int64]struct{}
}

func (s *abortedSet) reset(aborted []Aborted) {
	s.sorted, s.begun = append(s.sorted[:0], aborted...), 0
	slices.SortFunc(s.sorted, func(a, b Aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	clear(s.producers)
}

// covers reports whether b's producer is inside an aborted transaction. Batches must be passed in
// the log's order.
func (s *abortedSet) covers(b *batch) bool {
	if len(s.sorted) == 0 || b.producerID < 0 {
		return false
	}
	if s.producers == nil {
		s.producers = make(map[int64]struct{})
	}
	for ; s.begun < len(s.sorted) && s.sorted[s.begun].FirstOffset <= b.lastOffset; s.begun++ {
		s.producers[s.sorted[s.begun].ProducerID] = struct{}{}
	}
	_, aborted := s.producers[b.producerID]
	return aborted
}

func (s *abortedSet) end(producerID int64) { delete(s.producers, producerID) }
