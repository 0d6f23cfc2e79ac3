package deadletters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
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

// sender drives the engine through one round.
type sender struct {
	*replay
	streams  []*stream
	answers  chan answer
	inFlight int
}

// flush sends the round, and starts an empty one.
func (r *replay) flush(ctx context.Context) error {
	if err := r.saveReceipts(ctx); err != nil || len(r.round.letters) == 0 {
		return err
	}
	if r.engine == nil {
		if err := r.startEngine(ctx); err != nil {
			return err
		}
	}
	s := &sender{replay: r, streams: r.round.admit(r.engine, r.cohorts != nil), answers: make(chan answer, r.spec.Connector.Delivery.MaxInFlight)}
	var names []connectors.TopicPartition
	var parts []*delivery.Partition
	for _, stream := range s.streams {
		names, parts = append(names, stream.name), append(parts, stream.part)
	}
	if !r.request.DryRun {
		r.sinks.Assigned(names)
	}
	err := s.run(ctx, parts)
	r.engine.Drop(time.Now(), parts...)
	r.round = newRound()
	return err
}

// run writes each answer's receipts before it starts another write, so a kill
// repeats only the batches that were in flight.
func (s *sender) run(ctx context.Context, parts []*delivery.Partition) (stop error) {
	unsettled := func(p *delivery.Partition) bool { return !s.engine.Drained(p) }
	for {
		s.countFailed()
		s.countDeduplicated()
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
	case !s.request.DryRun && !s.lock.held():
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
		go func() { s.answers <- answer{w, s.write(ctx, w.Request)} }()
	}
}

func (s *sender) write(ctx context.Context, request wire.Request) wire.Result {
	if s.request.DryRun {
		return wire.Result{Outcome: wire.Outcome{Verdict: wire.Delivered}}
	}
	return s.sinks.Write(ctx, request)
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
	for i, source := range w.Sources() {
		switch outcomes[i].Verdict {
		case wire.Delivered:
			s.confirm(s.round.letterOf(source), &s.report.Replayed)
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

// confirm queues a letter's receipt, and adds it to count.
func (s *sender) confirm(letter *outgoing, count *int64) {
	if s.round.settle(letter) {
		*count++
		s.unrecorded, s.outage = append(s.unrecorded, letter.place), outage{}
	}
}

// countFailed counts the engine's dead letters as having failed again. It does not write them, as
// they are in the DLQ already.
func (s *sender) countFailed() {
	now := time.Now()
	for post := s.engine.NextPost(now); post != nil; post = s.engine.NextPost(now) {
		for rest := post.Frame; len(rest) > 0; {
			var record wire.Record
			record, rest = wire.Next(rest)
			if letter := s.round.letterOf(record); s.round.settle(letter) {
				s.failAgain(letter.origin, post.Cause)
			}
		}
		s.engine.Posted(now, post, make([]error, post.Count))
	}
}

// countDeduplicated confirms the letters that the engine has settled with neither a write nor a
// post. They are repeats of one that was delivered.
func (s *sender) countDeduplicated() {
	if s.spec.Connector.Aggregation.Dedupe == nil {
		return
	}
	now := time.Now()
	for _, stream := range s.streams {
		held := s.engine.Status(now, stream.part, 0).Held
		for ; len(stream.letters) > 0 && stream.letters[0].origin.Offset < held; stream.letters = stream.letters[1:] {
			s.confirm(stream.letters[0], &s.report.Deduplicated)
		}
	}
}
