// Package readqueue decides which fetched chunk of records is read next. It has
// no locks, clocks or I/O.
//
// While the engine has enough batches waiting, large chunks wait their turn. A
// few partitions at a time then fill whole batches, where a thousand would each
// run out of time with part of one.
package readqueue

import (
	"slices"
	"time"
)

// longestTurnWait keeps a slow sink's backlog from shutting other partitions out.
const longestTurnWait = 2 * time.Second

// Chunk is fetched records of one partition.
type Chunk interface {
	// Footprint returns the memory that it holds, which must not change while it is queued.
	Footprint() int64
	Fetched() time.Time
}

// Queue is the chunks that no reader has. P names their partitions.
type Queue[P comparable, C Chunk] struct {
	// Each chunk is in one of these three. prompt has those that need no turn:
	// small ones, which are no backlog, and those that have had their turn.
	prompt, backlog []C
	// parked has the chunks of partitions that want no records for now.
	parked      map[P]C
	parkedBytes int64
}

// Add queues a chunk. One that is prompt need not wait its turn.
func (q *Queue[P, C]) Add(chunk C, prompt bool) {
	if prompt {
		q.prompt = append(q.prompt, chunk)
	} else {
		q.backlog = append(q.backlog, chunk)
	}
}

func (q *Queue[P, C]) due(now time.Time, saturated bool) *[]C {
	switch {
	case len(q.backlog) > 0 && now.Sub(q.backlog[0].Fetched()) > longestTurnWait:
		return &q.backlog
	case len(q.prompt) > 0:
		return &q.prompt
	case len(q.backlog) > 0 && !saturated:
		return &q.backlog
	}
	return nil
}

// HasNext says whether Next would return a chunk.
func (q *Queue[P, C]) HasNext(now time.Time, saturated bool) bool {
	return q.due(now, saturated) != nil
}

// Next removes the chunk to read now. saturated says that the engine has enough batches waiting.
func (q *Queue[P, C]) Next(now time.Time, saturated bool) (chunk C, ok bool) {
	from := q.due(now, saturated)
	if from == nil {
		return chunk, false
	}
	chunk, (*from)[0] = (*from)[0], chunk
	*from = (*from)[1:]
	return chunk, true
}

// Park keeps a partition's one chunk until Unpark, unless the parked chunks would then pass limit.
func (q *Queue[P, C]) Park(partition P, chunk C, limit int64) bool {
	if q.parkedBytes+chunk.Footprint() > limit {
		return false
	}
	if q.parked == nil {
		q.parked = map[P]C{}
	}
	q.parked[partition] = chunk
	q.parkedBytes += chunk.Footprint()
	return true
}

// Unpark removes a partition's parked chunk, if it has one.
func (q *Queue[P, C]) Unpark(partition P) (C, bool) {
	chunk, ok := q.parked[partition]
	if ok {
		delete(q.parked, partition)
		q.parkedBytes -= chunk.Footprint()
	}
	return chunk, ok
}

// Bytes returns the memory that all its chunks hold.
func (q *Queue[P, C]) Bytes() int64 {
	size := q.parkedBytes
	for _, chunk := range slices.Concat(q.prompt, q.backlog) {
		size += chunk.Footprint()
	}
	return size
}
