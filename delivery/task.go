package delivery

import (
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
)

// mostScans lets a small batch pass a large one.
const mostScans = 2

// scans has every Scanning batch: in waiting, or in one of the tasks that are running.
type scans struct {
	waiting queue.FIFO[*batch.Batch]
	running int
}

// Task is work that is too slow for an event: I/O on the spool, or a merge.
// Every Task must be run, and then be reported on.
type Task struct {
	store *spill.Store
	scan  *batch.Scan
	merge *batch.Merge
}

// Run may be called while the engine is in use. Its error is only for a log.
func (t *Task) Run() error {
	switch {
	case t.store != nil:
		return t.store.Run()
	case t.scan != nil:
		return t.scan.Run()
	}
	t.merge.Run()
	return nil
}

// NextTask returns the next task, or nil. With a Spool or MergesInTasks, ask until it
// is nil after every event, after [Engine.NextWrite], and at the [Engine.Deadline].
func (e *Engine) NextTask(now time.Time) *Task {
	e.setTime(now)
	for s := &e.scans; s.running < mostScans && s.waiting.Len() > 0; {
		if b := s.waiting.Pop(); b.State() == batch.Scanning {
			if s.running++; b.Spooled() {
				return &Task{scan: e.store.NewScan(b)}
			} else if e.cfg.ExactlyOnce {
				e.store.Sort(b) // or its seal would do so, and have it merged again
			}
			return &Task{merge: e.store.StartMerge(b)}
		}
	}
	if s := e.spooling.spiller; s != nil {
		e.store.LastRead() // so that it is up to date whenever a status is asked for
		if store := s.NextStore(e.store.Now()); store != nil {
			return &Task{store: store}
		}
	}
	return nil
}

// TaskDone takes a task that has run. If the spool could not be read, the engine fails,
// so that the records are fetched again.
func (e *Engine) TaskDone(now time.Time, t *Task) {
	e.setTime(now)
	switch {
	case t.store != nil:
		e.spooling.spiller.Done(e.store.Now(), t.store)
	case t.scan != nil:
		e.scanned(t.scan.Batch, e.store.Scanned(t.scan))
	case t.merge != nil:
		e.store.EndMerge(t.merge)
		e.scanned(t.merge.Batch, nil)
	}
	*t = Task{}
	e.release()
}

func (e *Engine) scan(b *batch.Batch) {
	e.store.Move(b, batch.Scanning)
	e.scans.waiting.Push(b)
}

func (e *Engine) scanned(b *batch.Batch, err error) {
	if e.scans.running--; err != nil {
		e.fail(err)
	} else if b.State() == batch.Scanning {
		e.sealer.Submit(b)
	}
}
