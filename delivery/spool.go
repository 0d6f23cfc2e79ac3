package delivery

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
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

// rebuilderPatience is how long a partition that cannot be read keeps others from rebuilding.
const rebuilderPatience = 30 * time.Second

// spooling is the engine's work with the spool.
type spooling struct {
	spiller *spill.Spiller // nil without a spool
	// paused has the partitions that wait for the spool.
	paused []*Partition
	// Only rebuilder may rebuild large sealed batches.
	rebuilder *Partition
	// The rebuilder had read up to position at since, and has not been kept from reading on.
	position int64
	since    time.Duration
}

// Spooled returns the bytes that the engine has in the spool, and why it cannot put more there, if it cannot.
func (e *Engine) Spooled() (bytes int64, trouble error) {
	if s := e.spooling.spiller; s != nil {
		return s.Stored(), s.Trouble()
	}
	return 0, nil
}

// awaitsSpool says that a partition must not be read for now. It is then asked again after every event.
func (e *Engine) awaitsSpool(p *Partition) bool {
	s := &e.spooling
	waits := s.spiller != nil && (s.spiller.Lags() || p.stream.Rebuilding() && e.rebuildingWaits(p))
	if waits && !p.awaitsSpool {
		p.awaitsSpool, s.paused = true, append(s.paused, p)
	}
	return waits
}

// rebuildingWaits says that a partition must not read more of its sealed batches for now.
// Those can only be sent whole. So large ones are rebuilt a partition at a time, or
// halves of them all could fill the spool.
func (e *Engine) rebuildingWaits(p *Partition) bool {
	s, holds := &e.spooling, p.part.Holds()
	if holds.Bytes+holds.Spooled <= e.budget.MaxQueued() {
		return false
	}
	if !e.rebuilderKeepsTurn() {
		s.rebuilder, s.position, s.since = p, p.part.Ledger.Position(), e.store.Now()
	}
	// With a full spool it may overrun the budget, as others have some of the room that the last owner had.
	return s.rebuilder != p || e.budget.Tight() && (s.spiller.Freeing(e.store.Now()) || s.spiller.Behind() && holds.Bytes > 2*e.cfg.Memory)
}

func (e *Engine) rebuilderKeepsTurn() bool {
	s, r := &e.spooling, e.spooling.rebuilder
	if r == nil || !r.stream.Rebuilding() || r.part.Phase != batch.Reading {
		return false
	}
	if r.part.Ledger.Position() != s.position || r.part.Share.Paused() != budget.Running {
		s.position, s.since = r.part.Ledger.Position(), e.store.Now()
	}
	return e.store.Now()-s.since < rebuilderPatience
}

func (e *Engine) recheckPaused() {
	for _, p := range e.spooling.paused {
		p.awaitsSpool = false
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
