package delivery

import (
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/dlq"
)

// Post is records on their way to the DLQ. Every Post must be reported on.
type Post struct {
	// Frame holds Count records, as they were fetched.
	Frame []byte
	Count int
	Cause dlq.Cause

	parcel   *parcel
	reported bool
}

func everyRecord(int) bool { return true }

func (e *Engine) newLetter(cause dlq.Cause) *parcel {
	letter := e.newParcel(stateLetter, xxh3.Uint128{}, e.now)
	letter.cause, letter.failingSince = cause, e.now
	return letter
}

// condemn makes dead letters of the batch's records that picks names.
func (e *Engine) condemn(pc *parcel, kind, batchID string, picks func(index int) bool) {
	if e.cfg.ExactlyOnce {
		pc.runs[0].part.awaitNextCommit()
	}
	letter := e.newLetter(dlq.Cause{Stage: dlq.StageSink, Kind: kind, Message: pc.lastError, Attempts: pc.attempts, BatchID: batchID})
	e.carve(pc, func(index int, _ *run) *parcel {
		if picks(index) {
			return letter
		}
		return pc
	})
	e.post(letter)
}

func (e *Engine) post(letter *parcel) {
	if e.shedHalted(letter); letter.state == stateGone {
		return
	}
	if e.cfg.HasDLQ {
		e.letters.push(letter)
		return
	}
	first := letter.runs[0]
	remedy := "set dlq.topic, or mend the cause and restart the connector"
	if e.cfg.ExactlyOnce && letter.cause.BatchID != "" {
		// The sink must give a sealed batch the same marks again, mended or not.
		remedy = "set dlq.topic and restart the connector, then mend the cause and run holdfast dlq replay"
	}
	e.fail(fmt.Errorf("the record at %s offset %d cannot be delivered (%s: %s), and there is no DLQ; %s",
		first.part, first.first, letter.cause.Kind, letter.cause.Message, remedy))
}

// NextPost returns the next dead letters to write, or nil.
func (e *Engine) NextPost(now time.Time) *Post {
	e.setTime(now)
	e.fireTimers()
	for e.letters.len() > 0 {
		letter := e.letters.pop()
		if letter.state != stateLetter {
			continue
		}
		letter.posting = true
		frame := letter.buffer.Originals()
		if len(frame) == 0 {
			frame = letter.buffer.Frame()
		}
		return &Post{Frame: frame, Count: letter.buffer.Len(), Cause: letter.cause, parcel: letter}
	}
	return nil
}

// HasPosts says whether [Engine.NextPost] may have work.
func (e *Engine) HasPosts() bool { return e.letters.len() > 0 }

// Posted takes the DLQ's answer for each record of a post. Those that it
// acknowledged settle, and the others are tried again.
func (e *Engine) Posted(now time.Time, post *Post, errs []error) {
	e.setTime(now)
	if post.reported {
		return
	}
	letter := post.parcel
	post.reported, letter.posting = true, false

	written := e.newParcel(stateGone, letter.group, e.now)
	written.hollow = true
	e.carve(letter, func(index int, _ *run) *parcel {
		if errs[index] == nil {
			return written
		}
		return letter
	})
	e.totals.DeadLettered += e.settle(written)
	e.wantsCommit = e.wantsCommit || e.cfg.ExactlyOnce && letter.cause.BatchID != "" // it has held up the seals
	if e.shedHalted(letter); letter.state == stateGone {
		return
	}
	e.totals.DLQFailures++
	letter.failures++
	letter.lastError = errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })].Error()
	e.timers.retries.set(letter, e.now+e.backoff(letter.failures))
}
