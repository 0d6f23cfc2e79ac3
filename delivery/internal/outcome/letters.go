package outcome

import (
	"cmp"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	// After this many failed posts in a row, posts go one at a time as trials. Each
	// letter has a back-off of its own, but a hundred thousand would keep a core busy.
	letterBreakerThreshold = 16
	letterTrialInterval    = 250 * time.Millisecond
)

// letterQueue is the dead letters that are due, behind a circuit breaker.
type letterQueue struct {
	fresh, retries queue.FIFO[*batch.Batch]
	failures       int
	nextTrial      time.Duration
}

func (q *letterQueue) waiting() bool { return q.fresh.Len()+q.retries.Len() > 0 }

func (q *letterQueue) mayPost(now time.Duration) bool {
	return q.failures < letterBreakerThreshold || now >= q.nextTrial
}

// pop prefers the older letters. A trial prefers a fresh one, as those may be refused for what they are.
func (q *letterQueue) pop() *batch.Batch {
	if q.retries.Len() == 0 || q.fresh.Len() > 0 && q.failures >= letterBreakerThreshold {
		return q.fresh.Pop()
	}
	return q.retries.Pop()
}

// Refuse makes a dead letter of a record that could not be decoded or transformed.
func (h *Handler) Refuse(record *batch.Record, cause dlq.Cause) {
	letters := h.Store.New(batch.DeadLetter, xxh3.Uint128{})
	letters.Cause = cause
	h.Store.Add(letters, record)
	h.queueLetters(letters)
}

// sorter makes dead letters of a batch's records, with one batch of them for each cause.
type sorter struct {
	handler *Handler
	from    *batch.Batch
	payload *batch.Payload
	made    []*batch.Batch
	byKey   map[any]*batch.Batch
}

// with returns the letters that a key stands for, which have that cause.
func (s *sorter) with(key any, cause dlq.Cause) *batch.Batch {
	if s.byKey[key] == nil {
		if s.byKey == nil {
			s.byKey = map[any]*batch.Batch{}
		}
		letters := s.handler.Store.NewPart(batch.DeadLetter, s.from)
		letters.Cause, s.byKey[key], s.made = cause, letters, append(s.made, letters)
	}
	return s.byKey[key]
}

func (s *sorter) queue() {
	for _, letters := range s.made {
		s.handler.queueLetters(letters)
	}
}

// Condemn makes dead letters of a whole batch that the sink has never been sent.
func (h *Handler) Condemn(b *batch.Batch, cause dlq.Cause) {
	letters := sorter{handler: h, from: b}
	h.Store.Extract(b, letters.with(nil, cause), func(int, *batch.Run) bool { return true })
	letters.queue()
}

// deadLetter makes dead letters of the batch's records that picks names.
func (h *Handler) deadLetter(b *batch.Batch, kind, batchID string, picks func(index int) bool) {
	h.Sealer.GaveUp(b)
	letters := sorter{handler: h, from: b, payload: h.Store.Payload(b)}
	cause := dlq.Cause{Stage: dlq.StageSink, Kind: kind, Message: b.History.LastError, Attempts: b.History.Attempts, BatchID: batchID}
	h.Store.Regroup(b, func(index int, _ *batch.Run) *batch.Batch {
		if !picks(index) {
			return b
		}
		if unmerged := letters.unmerged(index); unmerged != nil {
			return unmerged
		}
		return letters.with(nil, cause)
	})
	letters.queue()
}

// queueLetters sends letters on their way. They hold the offset until the DLQ has them.
func (h *Handler) queueLetters(letters *batch.Batch) {
	if h.Store.Abandon(letters); letters.State() == batch.Done {
		return
	}
	if h.HasDLQ {
		for _, part := range h.cutForPosts(letters) {
			h.letters.fresh.Push(part)
		}
		return
	}
	remedy := "mend the cause, or set dlq.topic and reload"
	if h.Sealed && letters.Cause.BatchID != "" {
		// Once a part of a sealed batch is written, the sink must give it the same marks again.
		remedy = "mend the cause; if the record is still rejected, set dlq.topic and reload, then run holdfast dlq replay"
	}
	h.Fail(fmt.Errorf("the record at %s offset %d cannot be delivered (%s: %s), and there is no DLQ; %s",
		letters.Partition(), letters.Runs()[0].First(), letters.Cause.Kind, letters.Cause.Message, remedy))
}

// cutForPosts cuts spooled letters into batches of about a piece, as a post is read into memory whole.
func (h *Handler) cutForPosts(letters *batch.Batch) []*batch.Batch {
	parts := []*batch.Batch{letters}
	if !letters.Spooled() || letters.Records().Len() == 1 {
		return parts
	}
	rest, size := spill.Cursor{Slices: h.Store.Slices(letters)}, 0
	h.Store.Regroup(letters, func(int, *batch.Run) *batch.Batch {
		if size >= 2*h.Budget.PieceSize() {
			part := h.Store.NewPart(batch.DeadLetter, letters)
			part.Cause, parts, size = letters.Cause, append(parts, part), 0
		}
		record, _ := rest.Next()
		size += record.Bytes()
		return parts[len(parts)-1]
	})
	return parts
}

// HasLetters says that [Handler.NextLetters] may have work.
func (h *Handler) HasLetters() bool { return h.letters.waiting() && h.letters.mayPost(h.Store.Now()) }

// NextLetters returns the next dead letters to write to the DLQ, or nil.
func (h *Handler) NextLetters() *batch.Batch {
	for h.HasLetters() {
		if letters := h.letters.pop(); letters.State() == batch.DeadLetter {
			letters.Posting, h.letters.nextTrial = true, h.Store.Now()+letterTrialInterval
			return letters
		}
	}
	return nil
}

// Posted settles the letters that the DLQ acknowledged, and tries the others again later.
func (h *Handler) Posted(letters *batch.Batch, errs []error) {
	p := letters.Partition()
	letters.Posting = false
	written := h.Store.Regroup(letters, func(index int, _ *batch.Run) *batch.Batch {
		if errs == nil || errs[index] == nil {
			return batch.Settled
		}
		return letters
	})
	h.letters.failures++
	if h.Totals.DeadLettered += int64(written); written > 0 {
		h.letters.failures = 0
		h.Sealer.Settled(p)
	}
	h.Sealer.Posted(letters)
	if h.Store.Abandon(letters); letters.State() == batch.Done {
		return
	}
	h.Totals.DLQFailures++
	letters.History.Fail(h.Store.Now(), wire.Outcome{Message: cmp.Or(errs...).Error()}, false, 0)
	h.retries.Set(&letters.Timer, letters, h.afterBackoff(letters))
}
