package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	// answerMargin is what a worker may take beside its drain, as to check its plugins for a reload.
	answerMargin = 45 * time.Second
	// watchInterval is how often a worker that has yet to answer is checked for signs of life.
	watchInterval = 200 * time.Millisecond
)

// Self returns this worker's name in the fleet.
func (f *Fleet) Self() string { return f.self.Worker }

// inquiry is one command on its way to several workers.
type inquiry struct {
	request
	outcomes []status.Outcome
}

func (c Command) concerns(connector status.Connector) bool {
	return c.Connector == "" || c.Connector == connector.Name
}

// Ask has workers carry a command out, and returns each one's outcome. With none named, they are
// all those that have its connector.
func (f *Fleet) Ask(ctx context.Context, command Command, workers ...string) []status.Outcome {
	return f.send(ctx, f.newInquiry(command, workers))
}

// AskOthers is Ask for a command that this worker has carried out already.
func (f *Fleet) AskOthers(ctx context.Context, command Command) []status.Outcome {
	f.refreshDigests()
	f.noteFailure(f.report(ctx))
	q := f.newInquiry(command, nil)
	delete(q.To, f.self.Worker)
	return f.send(ctx, q)
}

func (f *Fleet) send(ctx context.Context, q *inquiry) []status.Outcome {
	command := q.Command
	answers := make(chan answer, 2*len(q.To)) // with room for repeats
	f.mu.Lock()
	f.asked[q.ID] = answers
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.asked, q.ID)
	}()

	// This worker needs the topic only to learn of a state, so it obeys the rest without it.
	sent := q.request
	sent.To = maps.Clone(q.To)
	_, self := q.To[f.self.Worker]
	if self = self && command.Kind != applyState; self {
		delete(sent.To, f.self.Worker)
		go func() { f.deliver(answer{q.ID, f.perform(command)}) }()
	}
	if len(sent.To) > 0 {
		if err := f.write(ctx, f.message(requestKind, f.self.Worker, sent)); err != nil {
			for name := range sent.To {
				q.settle(status.Outcome{Worker: name, Message: "it may not have been asked, as the fleet's topic failed: " + err.Error()})
			}
		}
	}
	f.await(ctx, q, answers)
	slices.SortFunc(q.outcomes, func(a, b status.Outcome) int { return cmp.Compare(a.Worker, b.Worker) })
	return q.outcomes
}

func (f *Fleet) newInquiry(command Command, workers []string) *inquiry {
	q := &inquiry{request: request{ID: rand.Text(), From: f.self.Worker, To: map[string]addressee{}, Command: command}, outcomes: []status.Outcome{}}
	v := f.view()
	if v.unread {
		q.outcomes = append(q.outcomes, status.Outcome{Worker: "other workers", Message: "they are not known, and were not asked: " + v.fault.Error()})
	}
	for name, p := range v.peers {
		if slices.Contains(workers, name) || len(workers) == 0 && (command.Connector == "" || slices.ContainsFunc(p.Status.Connectors, command.concerns)) {
			q.To[name] = addressee{Started: p.Status.Started, AsOf: p.Status.Now}
			if p.silent(v.now) {
				f.passOver(q, v, name, fmt.Sprintf("not asked, as it has been silent for %s", v.now.Sub(p.made).Round(time.Second)))
			}
		}
	}
	return q
}

func (q *inquiry) settle(o status.Outcome) {
	if _, open := q.To[o.Worker]; open {
		delete(q.To, o.Worker)
		q.outcomes = append(q.outcomes, o)
	}
}

// passOver counts a silent worker as a failure only if it might still be delivering.
func (f *Fleet) passOver(q *inquiry, v view, name, message string) {
	uncovered := v.fault != nil || slices.ContainsFunc(f.connectors(v), func(c status.Connector) bool { return q.Command.concerns(c) && unowned(c) > 0 })
	if uncovered {
		message += ", and it may still own partitions"
	}
	if q.Command.Kind == applyState {
		message += "; the change is stored, and it follows that when it is back"
	}
	q.settle(status.Outcome{Worker: name, OK: !uncovered, Message: message})
}

func (f *Fleet) await(ctx context.Context, q *inquiry, answers <-chan answer) {
	ctx, cancel := context.WithTimeout(ctx, f.worker.Config().ShutdownTimeout+answerMargin)
	defer cancel()
	watch := time.NewTicker(watchInterval)
	defer watch.Stop()
	for len(q.To) > 0 {
		select {
		case a := <-answers:
			q.settle(a.Outcome)
		case <-watch.C:
			for _, name := range f.giveUpOnGone(q, answers) {
				f.passOver(q, f.view(), name, "it went silent before it answered")
			}
		case <-ctx.Done():
			for name := range q.To {
				q.settle(status.Outcome{Worker: name, Message: "it has not answered yet; see holdfast status"})
			}
		}
	}
}

// giveUpOnGone leaves open, and returns, the silent workers that will find the command's state in the topic.
func (f *Fleet) giveUpOnGone(q *inquiry, answers <-chan answer) (silent []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(answers) > 0 {
		return nil // it may be the last word of a worker that has gone since
	}
	now := time.Now()
	for name, to := range q.To {
		switch p := f.board.peers[name]; {
		case name == f.self.Worker:
		case p == nil || !p.Status.Started.Equal(to.Started):
			q.settle(status.Outcome{Worker: name, Message: "it stopped or restarted before it answered"})
		case p.silent(now) && q.Command.Kind == applyState:
			silent = append(silent, name)
		case p.silent(now):
			q.settle(status.Outcome{Worker: name, Message: "it went silent before it answered, so it may not have done it"})
		}
	}
	return silent
}

func (f *Fleet) deliver(a answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case f.asked[a.ID] <- a:
	default: // it is for another worker, or too late
	}
}

// serve carries out a request for this worker, once. It ignores one that rests on a report so old
// that the asker has given up, as after this worker was frozen or cut off.
func (f *Fleet) serve(r request) {
	to, addressed := r.To[f.self.Worker]
	lifetime := silentAfter(f.settings.ReportInterval) + writeTimeout
	if !addressed || !to.Started.Equal(f.started) || time.Since(to.AsOf) > lifetime {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.handled, func(_ string, at time.Time) bool { return time.Since(at) > lifetime })
	if _, repeat := f.handled[r.ID]; repeat {
		return
	}
	f.handled[r.ID] = time.Now()
	f.tasks.Go(func() {
		outcome := f.perform(r.Command)
		if r.From == f.self.Worker {
			f.deliver(answer{r.ID, outcome})
			return
		}
		f.log.Info("fleet request", "command", r.Command.Kind, "connector", r.Command.Connector, "from", r.From, "ok", outcome.OK)
		f.noteFailure(f.write(f.ctx, f.message(answerKind, f.self.Worker, answer{r.ID, outcomeWithoutContent(outcome)})))
	})
}

// perform reports before it returns, so that a status which follows the answer shows the change.
func (f *Fleet) perform(command Command) (o status.Outcome) {
	if command.Kind == applyState {
		o = conclude(status.Outcome{Message: Done(command.State)}, f.applyNow(command.Connector))
		if now := f.stored(command.Connector).State; o.OK && now != command.State {
			o.OK, o.Message = false, "a later command has made it "+string(now)
		}
	} else {
		o, _ = Perform(f.ctx, f.worker, command) // the outcome has the error
	}
	if o.Worker = f.self.Worker; command.Kind == Reload {
		f.refreshDigests()
	}
	f.noteFailure(f.report(f.ctx))
	return o
}
