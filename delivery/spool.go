package delivery

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
)

type (
	// Spool keeps bytes on disk. Its one method is Put(data []byte) (Extent, error), which must be
	// safe for concurrent use. The engine keeps a checksum of each, and retries any error.
	Spool = spill.Spool
	// Extent is the bytes of one Put. Read(into []byte) error fills into, which has their length.
	// Free() is called once, by the engine, and must not wait for the disk. The two may race.
	Extent = spill.Extent
)

// ErrSpoolDamaged matches an [Engine.Err] that says that the spool gave other bytes than it was given, or none.
var ErrSpoolDamaged = spill.ErrUnreadable

// mostScans lets a small batch pass a large one.
const mostScans = 2

// spooling is the engine's work with the spool.
type spooling struct {
	spiller *spill.Spiller // nil without a spool
	// Every Scanning batch is in unscanned, or has one of the scans that are running.
	unscanned queue.FIFO[*batch.Batch]
	scans     int
	// Only rebuilder may rebuild large sealed batches, and the partitions in paused wait to.
	rebuilder *Partition
	paused    []*Partition
}

// Task is I/O on the spool. Every Task must be run, and then be reported on.
type Task struct {
	store *spill.Store
	scan  *batch.Scan
}

// Run may be called while the engine is in use. Its error is only for a log.
func (t *Task) Run() error {
	if t.store != nil {
		return t.store.Run()
	}
	return t.scan.Run()
}

// NextTask returns the next I/O on the spool, or nil. Ask until it is nil after
// every event, after [Engine.NextWrite], and at the [Engine.Deadline].
func (e *Engine) NextTask(now time.Time) *Task {
	s := &e.spooling
	if s.spiller == nil {
		return nil
	}
	e.setTime(now)
	for s.scans < mostScans && s.unscanned.Len() > 0 {
		if b := s.unscanned.Pop(); b.State() == batch.Scanning {
			s.scans++
			return &Task{scan: e.store.NewScan(b)}
		}
	}
	if store := s.spiller.NextStore(e.store.Now()); store != nil {
		return &Task{store: store}
	}
	return nil
}

// TaskDone takes a task that has run. If the spool could not be read, the engine fails,
// so that the records are fetched again.
func (e *Engine) TaskDone(now time.Time, t *Task) {
	e.setTime(now)
	switch s := &e.spooling; {
	case t.store != nil:
		s.spiller.Done(e.store.Now(), t.store)
	case t.scan != nil:
		s.scans--
		if err := e.store.Scanned(t.scan); err != nil {
			e.fail(err)
		} else if b := t.scan.Batch; b.State() == batch.Scanning {
			e.sealer.Submit(b)
		}
	}
	*t = Task{}
	e.release()
}

func (e *Engine) scan(b *batch.Batch) {
	e.store.Move(b, batch.Scanning)
	e.spooling.unscanned.Push(b)
}

// Spooled returns the bytes that the engine has in the spool, and why it cannot put more there, if it cannot.
func (e *Engine) Spooled() (bytes int64, trouble error) {
	if s := e.spooling.spiller; s != nil {
		return s.Stored(), s.Trouble()
	}
	return 0, nil
}

// rebuildingWaits says that a partition must not read more of its sealed batches for now.
// Those can only be sent whole. So large ones are rebuilt a partition at a time, or
// halves of them all could fill the spool.
func (e *Engine) rebuildingWaits(p *Partition) bool {
	s, holds := &e.spooling, p.part.Holds()
	if s.spiller == nil || holds.Bytes+holds.Spooled <= e.budget.MaxQueued() {
		return false
	}
	if r := s.rebuilder; r == nil || !r.stream.Rebuilding() || r.part.Phase != batch.Reading {
		s.rebuilder = p
	}
	// With a full spool it may overrun the budget, as others have some of the room that the last owner had.
	waits := s.rebuilder != p || e.budget.Tight() && (s.spiller.Freeing(e.store.Now()) || s.spiller.Behind() && holds.Bytes > 2*e.cfg.Memory)
	if waits && !slices.Contains(s.paused, p) {
		s.paused = append(s.paused, p)
	}
	return waits
}

func (e *Engine) recheckRebuilding() {
	for _, p := range e.spooling.paused {
		e.budget.Progressed(&p.part.Share)
	}
	e.spooling.paused = nil
}

// Shed halts those of the partitions that have too much in the spool to be worth a flush, and
// returns them. Their next owner reads the records again, and makes whole batches of them.
// Call it before [Engine.Drain]. It leaves alone a partition of which records would be repeated.
func (e *Engine) Shed(now time.Time, parts ...*Partition) (shed []*Partition) {
	unsent := func(p *Partition) int64 { return p.part.Holds().Spooled - p.part.Load(batch.Writing).Spooled }
	allowed := e.cfg.Memory // as much as a flush could have without a spool
	for _, p := range slices.SortedStableFunc(slices.Values(parts), func(a, b *Partition) int { return cmp.Compare(unsent(a), unsent(b)) }) {
		if bytes := unsent(p); bytes <= allowed {
			allowed -= bytes
		} else if p.stream.CommitsAll() {
			shed = append(shed, p)
		}
	}
	e.Halt(now, shed...)
	return shed
}
