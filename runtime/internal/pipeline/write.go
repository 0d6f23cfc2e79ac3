package pipeline

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func (p *Pipeline) startWrite(w *delivery.Write) {
	w.DescribeLogs(p.fetcher.End)
	w.Withdrawn = func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return w.Halted() || !p.group.Joined()
	}
	if w.Pieces != nil {
		w.DoneReading = func() { p.locked(func(time.Time) { p.engine.DoneReading(w) }) }
	}
	if p.freeWriter != nil {
		*p.freeWriter, p.freeWriter = w, nil
		return
	}
	p.goroutines.Go(func() {
		for next := w; next != nil; {
			next = p.write(next)
		}
	})
}

// write returns the first write that its result lets start, if any. Doing that one in the same
// goroutine spares growing a new stack, and waking a thread.
func (p *Pipeline) write(w *delivery.Write) (next *delivery.Write) {
	w.Identify()
	result := p.sink.Write(p.working, w.Request)
	if p.working.Err() != nil {
		return nil
	}
	p.reportWrite(w, result)
	p.locked(func(now time.Time) {
		p.freeWriter = &next
		p.engine.Finish(now, w, result)
	})
	return next
}

// startTask does outside the lock what would hold it for long: I/O on the spool, or a merge.
func (p *Pipeline) startTask(task *delivery.Task) {
	p.goroutines.Go(func() {
		_ = task.Run() // the engine keeps the error
		p.locked(func(now time.Time) {
			p.engine.TaskDone(now, task)
			p.reportSpool()
		})
	})
}

func (p *Pipeline) reportWrite(w *delivery.Write, result wire.Result) {
	outcome, rejected := result.Outcome, result.Verdict == wire.Rejected
	for _, mark := range result.Marks {
		rejected = rejected || mark.Verdict == wire.Rejected
		if mark.Verdict == wire.Retry {
			outcome = mark.Outcome
		}
	}
	switch {
	case outcome.Verdict == wire.Retry || outcome.Verdict == wire.Crashed:
		p.troubles.report("sink", fmt.Errorf("batch %s, attempt %d: %s", w.ID, w.Attempt, outcome.Message))
	case outcome.Verdict == wire.Fatal:
	case rejected: // this may be an outage of another kind
		p.troubles.withdraw("sink")
	default:
		p.troubles.report("sink", nil)
	}
}
