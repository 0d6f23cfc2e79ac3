package deadletters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	// longestWait bounds how long the sender takes to notice a signal, a lost lock or an outage
	// that has exceeded Patience.
	longestWait       = 100 * time.Millisecond
	retryNoteInterval = 10 * time.Second
)

// outage is a period in which writes have failed and the sink has settled nothing.
type outage struct {
	since   time.Time
	message string
}

type answer struct {
	write  *delivery.Write
	result wire.Result
}

// sender drives one round's engine.
type sender struct {
	*replay
	engine   *delivery.Engine
	answers  chan answer
	inFlight int
}

// flush sends the round, and starts an empty one.
func (r *replay) flush(ctx context.Context) error {
	if err := r.saveReceipts(ctx); err != nil || len(r.round.letters) == 0 {
		return err
	}
	if r.sinks == nil {
		if err := r.openSinks(ctx); err != nil {
			return err
		}
	}
	cfg := r.engineConfig()
	s := &sender{replay: r, engine: delivery.New(cfg, time.Now()), answers: make(chan answer, cfg.MaxInFlight)}
	names, parts := r.round.admit(s.engine)
	r.sinks.Assigned(names)
	err := s.run(ctx, parts)
	r.round = newRound()
	return err
}

// run writes each answer's receipts before it starts another write, so a kill
// repeats only the batches that were in flight.
func (s *sender) run(ctx context.Context, parts []*delivery.Partition) (stop error) {
	unsettled := func(p *delivery.Partition) bool { return !s.engine.Drained(p) }
	for {
		s.countFailed()
		if err := s.saveReceipts(ctx); err != nil {
			stop = errors.Join(stop, err)
		}
		s.spec.Progress("sending the letters read so far", s.sending-int64(s.round.unsettled), s.sending)
		if s.inFlight == 0 && !slices.ContainsFunc(parts, unsettled) {
			return stop
		}
		if stop == nil {
			if stop = s.reasonToStop(ctx); stop != nil && s.inFlight > 0 {
				s.spec.Note("stopping; waiting for the writes in flight, so that the next replay need not repeat them")
			}
		}
		if stop == nil {
			s.startWrites(ctx)
		} else if s.inFlight == 0 {
			return stop
		}
		s.await(stop == nil)
	}
}

func (s *sender) reasonToStop(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !s.lock.held():
		return errLockLost
	case s.outage.since.IsZero() || time.Since(s.outage.since) < s.spec.Patience:
		return s.engine.Err()
	}
	return fmt.Errorf("gave up on the destination, which has taken nothing for %v: %s", s.spec.Patience, s.outage.message)
}

func (s *sender) startWrites(ctx context.Context) {
	ctx, now := context.WithoutCancel(ctx), time.Now()
	for w := s.engine.NextWrite(now); w != nil; w = s.engine.NextWrite(now) {
		s.inFlight++
		go func() { s.answers <- answer{w, s.sinks.Write(ctx, w.Request)} }()
	}
}

// await waits until a write is answered or a retry is due, and then handles all the answers that
// have arrived.
func (s *sender) await(retrying bool) {
	wait := longestWait
	if due, ok := s.engine.Deadline(); ok && retrying {
		wait = min(wait, time.Until(due))
	}
	select {
	case a := <-s.answers:
		s.finish(a)
	case <-time.After(wait):
	}
	for len(s.answers) > 0 {
		s.finish(<-s.answers)
	}
}

func (s *sender) finish(a answer) {
	s.inFlight--
	now := time.Now()
	if !a.write.Probe {
		s.noteOutcomes(now, a.write, a.result)
	}
	s.engine.Finish(now, a.write, a.result)
}

// noteOutcomes queues a receipt for each record that the sink confirmed, and tracks outages.
func (s *sender) noteOutcomes(now time.Time, w *delivery.Write, result wire.Result) {
	outcomes := slices.Repeat([]wire.Outcome{result.Outcome}, w.Count)
	for _, mark := range result.Marks {
		if mark.Index < 0 || mark.Index >= w.Count {
			return // the engine treats this as fatal
		}
		if result.Verdict != wire.Crashed {
			outcomes[mark.Index] = mark.Outcome
		}
	}
	var failure *wire.Outcome
	for i, origin := range s.round.originsIn(w.Frame) {
		switch letter := s.round.letters[origin]; outcomes[i].Verdict {
		case wire.Delivered:
			s.confirm(letter)
			for _, replaced := range letter.replaces {
				s.confirm(replaced)
			}
		case wire.Rejected:
			s.outage = outage{}
		default:
			failure = &outcomes[i]
		}
	}
	if failure == nil {
		return
	}
	if s.outage.message = failure.Message; s.outage.since.IsZero() {
		s.outage.since = now
	}
	if failure.Verdict != wire.Fatal && now.Sub(s.lastRetryNote) >= retryNoteInterval {
		s.lastRetryNote = now
		s.spec.Note("a write failed, and will be tried again: " + failure.Message)
	}
}

func (s *sender) confirm(letter *outgoing) {
	if s.round.settle(letter) {
		s.report.Replayed++
		s.unrecorded, s.outage = append(s.unrecorded, letter.place), outage{}
	}
}

// countFailed counts the engine's dead letters as having failed again. It does not write them, as
// they are in the DLQ already.
func (s *sender) countFailed() {
	now := time.Now()
	for post := s.engine.NextPost(now); post != nil; post = s.engine.NextPost(now) {
		for _, origin := range s.round.originsIn(post.Frame) {
			if s.round.settle(s.round.letters[origin]) {
				s.failAgain(origin, post.Cause)
			}
		}
		s.engine.Posted(now, post, make([]error, post.Count))
	}
}
