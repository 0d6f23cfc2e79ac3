package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/outcome"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Post is one attempt to write dead letters to the DLQ. Every Post must be reported on.
type Post struct {
	// Frame holds Count records, as they were fetched. With a spool, it may be empty
	// until [Post.Load]. Size is about how long it will be.
	Frame       []byte
	Count, Size int
	Cause       dlq.Cause

	letters  *batch.Batch
	reported bool
	load     func() ([]byte, error)
	err      error
}

// Load reads the letters if they are in the spool. It may be called while the engine is
// in use. After an error, report that for every record; the engine then fails.
func (p *Post) Load() error {
	if p.load != nil {
		p.Frame, p.err = p.load()
	}
	return p.err
}

// HasPosts says whether [Engine.NextPost] may have work.
func (e *Engine) HasPosts() bool { return e.outcomes.HasLetters() }

// NextPost returns the next dead letters to write, or nil.
func (e *Engine) NextPost(now time.Time) *Post {
	e.fireTimers(now)
	letters := e.outcomes.NextLetters()
	if letters == nil {
		return nil
	}
	records := letters.Records()
	post := &Post{Count: records.Len(), Size: records.Size(), Cause: letters.Cause, letters: letters}
	if letters.Spooled() {
		spiller, spooled := e.spooling.spiller, e.store.Slices(letters)
		post.load = func() ([]byte, error) { return spiller.Originals(spooled) }
	} else if post.Frame = records.Originals(); len(post.Frame) == 0 {
		post.Frame = records.Frame()
	}
	post.Size = cmp.Or(len(post.Frame), post.Size)
	return post
}

// Posted takes the DLQ's answer for each record of a post, or nil if it took them
// all. Those that it acknowledged settle, and the others are tried again.
func (e *Engine) Posted(now time.Time, post *Post, errs []error) {
	if e.setTime(now); !post.reported {
		if post.reported = true; post.err != nil {
			errs = slices.Repeat([]error{post.err}, post.Count)
			e.fail(post.err)
		} else if post.Frame == nil && errs == nil {
			panic("delivery: a Post was reported as written, and was never loaded")
		}
		e.outcomes.Posted(post.letters, errs)
	}
}

// Skip sends a record, or its whole batch, to the DLQ: the one at the held
// offset, or the partition's first in a later batch that is failing. A batch that
// is being written is skipped if that attempt fails.
func (e *Engine) Skip(now time.Time, p *Partition, offset int64, wholeBatch bool) (status.Skipped, error) {
	e.setTime(now)
	head := p.part.Ledger.Head()
	switch {
	case !e.cfg.HasDLQ:
		return status.Skipped{}, errors.New("the connector has no DLQ, so the record would be lost; set dlq.topic and reload")
	case head == nil || p.part.Phase >= batch.Halted:
		return status.Skipped{}, fmt.Errorf("%s holds no record in this worker", p)
	}
	var b *batch.Batch
	for r := range p.part.Ledger.Runs() {
		if r.First() == offset && (r == head || r.In.Batch.History.Failures() > 0) {
			b = r.In.Batch
		}
	}
	switch state := b.State(); {
	case b == nil:
		return status.Skipped{}, fmt.Errorf("%s is held at offset %d, not %d; look again before you skip", p, head.First(), offset)
	case state == batch.DeadLetter:
		return status.Skipped{}, fmt.Errorf("%s offset %d is already on its way to the DLQ", p, offset)
	case b.History.Attempts == 0 || state != batch.Writing && state != batch.Backoff && state != batch.Ready:
		return status.Skipped{}, fmt.Errorf("%s offset %d is not what blocks: it waits for %s", p, offset, e.explain(p).WaitingFor)
	}
	defer e.release()
	return e.outcomes.Skip(b, outcome.Skip{Partition: p.part, Offset: offset, WholeBatch: wholeBatch})
}

// Outage says why rejected records are being kept from the DLQ, or is nil if none is.
func (e *Engine) Outage(now time.Time) *status.Outage {
	e.setTime(now)
	return e.outcomes.Outage()
}

// ReleaseHeld ends an [Engine.Outage], and says whether there was one. The held
// records are tried again, and go to the DLQ if they are still rejected alike.
func (e *Engine) ReleaseHeld(now time.Time) bool {
	e.setTime(now)
	return e.outcomes.Release()
}
