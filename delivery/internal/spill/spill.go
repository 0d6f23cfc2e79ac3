// Package spill moves records from memory to the spool, and reads them back.
//
// It does no I/O in an event. A buffer becomes pieces at once, which keep its memory
// until a [Store] has written them, and can be read before and after. So a spool that
// is full or failing never holds up the batches that would empty it.
package spill

import (
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/internal/backoff"
)

// Spool keeps bytes on disk. It must be safe for concurrent use.
type Spool interface {
	Put(data []byte) (Extent, error)
}

// Extent is the bytes of one Put.
type Extent interface {
	// Read fills into, which has the length that was put. It may race with Free, and then give any bytes.
	Read(into []byte) error
	// Free is called once, in an event, and so must not wait for the disk.
	Free()
}

// storeSize is how many bytes of small spills share a [Store].
const storeSize = 4 << 20

var retries = backoff.Policy{Initial: 100 * time.Millisecond, Max: 2 * time.Second}

// Spiller is a connector's pieces.
type Spiller struct {
	spool  Spool
	budget *budget.Budget
	keyed  bool

	// waiting has every spill that has not ended, among some that have, and unwritten counts the former.
	waiting   queue.FIFO[*spill]
	unwritten int
	backlog   int64 // their memory
	storing   bool
	// trouble is why the last failures stores failed. The next may start at retry.
	trouble  error
	failures int
	retry    time.Duration
	stored   int64
	letters  cache
}

// spill is a buffer whose pieces are on their way to the spool.
type spill struct {
	buffer aggregation.Buffer
	pieces []*Piece
	// left counts the pieces that are neither written nor freed. At none, and outside a Store, the spill ends.
	left           int
	storing, ended bool
	// read says that some reader has seen the buffer, so it is left to the garbage collector.
	read atomic.Bool
	done func()
}

// New returns a spiller with no pieces. With keyed, they have their records' identities under latest_per_key.
func New(spool Spool, memory *budget.Budget, keyed bool) *Spiller {
	return &Spiller{spool: spool, budget: memory, keyed: keyed}
}

// Keyed says that the strategy is latest_per_key, so that pieces have their records' identities.
func (s *Spiller) Keyed() bool { return s.keyed }

// Take empties a buffer into pieces, each of which has one user. done is called when their memory is free.
func (s *Spiller) Take(buffer *aggregation.Buffer, done func()) (whole []Slice) {
	sp := &spill{buffer: *buffer, done: done}
	*buffer = aggregation.Buffer{}
	s.budget.Add(sp.buffer.Footprint())
	s.backlog += sp.buffer.Footprint()
	for rest := [2][]byte{sp.buffer.Frame(), sp.buffer.Originals()}; len(rest[0]) > 0; sp.left++ {
		var p *Piece
		at := &location{spill: sp}
		p, at.bytes, rest = cut(rest, s.budget.PieceSize(), s.keyed)
		p.users = 1
		p.at.Store(at)
		s.budget.Add(p.footprint())
		sp.pieces, whole = append(sp.pieces, p), append(whole, Slice{p, 0, p.count})
	}
	s.waiting.Push(sp)
	s.unwritten++
	return whole
}

// Retain counts one more slice of a piece.
func (*Spiller) Retain(p *Piece) { p.users++ }

// Release counts one fewer, and frees the piece after the last.
func (s *Spiller) Release(p *Piece) {
	if p.users--; p.users > 0 {
		return
	}
	s.budget.Add(-p.footprint())
	if at := p.at.Load(); at.spill != nil {
		at.spill.left--
		s.endIfDone(at.spill)
	} else {
		at.free()
		s.stored, s.retry = s.stored-int64(p.sizes[0]+p.sizes[1]), 0 // there may be room now
	}
}

func (s *Spiller) endIfDone(sp *spill) {
	if sp.left > 0 || sp.storing {
		return
	}
	for _, p := range sp.pieces {
		if p.users == 0 {
			p.at.Store(&location{}) // a late reader must not find the buffer
		}
	}
	s.backlog -= sp.buffer.Footprint()
	if s.budget.Add(-sp.buffer.Footprint()); !sp.read.Load() {
		sp.buffer.Release()
	}
	sp.buffer, sp.pieces, sp.ended = aggregation.Buffer{}, nil, true
	if s.unwritten--; s.unwritten == 0 {
		s.waiting, s.trouble, s.failures, s.retry = queue.FIFO[*spill]{}, nil, 0, 0
	}
	sp.done()
}

// Stored returns the bytes in the spool.
func (s *Spiller) Stored() int64 { return s.stored }

// Trouble returns why pieces cannot be written, or nil.
func (s *Spiller) Trouble() error { return s.trouble }

// Behind says that some pieces are yet to be written.
func (s *Spiller) Behind() bool { return s.unwritten > 0 }

// Freeing says that pieces are being written or are about to be, which will free their memory.
func (s *Spiller) Freeing(now time.Duration) bool { return s.Behind() && (s.storing || s.retry <= now) }

// Lags says that the disk is working, and has more than a few pieces to go. Reading on would only take memory.
func (s *Spiller) Lags() bool { return s.trouble == nil && s.backlog > 8*int64(s.budget.PieceSize()) }

// Deadline returns when a failed store is tried again.
func (s *Spiller) Deadline() time.Duration {
	if s.trouble == nil || s.storing {
		return queue.Never
	}
	return s.retry
}

// Store is one attempt to write the oldest spills.
type Store struct {
	spool  Spool
	spills []*spill
	pieces []*Piece
	// from is where each piece was, and to where those that are written now are.
	from, to []*location
	err      error
}

// NextStore returns what to write next, or nil. Only one runs at a time.
func (s *Spiller) NextStore(now time.Duration) *Store {
	if s.storing || !s.Freeing(now) {
		return nil
	}
	for s.waiting.First().ended {
		s.waiting.Pop()
	}
	store, size := &Store{spool: s.spool}, 0
	for _, sp := range s.waiting.All() {
		if size >= storeSize {
			break
		}
		if sp.ended {
			continue
		}
		sp.storing, store.spills = true, append(store.spills, sp)
		for _, p := range sp.pieces {
			if at := p.at.Load(); at.spill != nil && p.users > 0 {
				store.pieces, store.from, size = append(store.pieces, p), append(store.from, at), size+p.sizes[0]
			}
		}
	}
	s.storing = true
	return store
}

// Run does the I/O, outside any event.
func (st *Store) Run() error {
	for _, from := range st.from {
		to := new(location)
		for i, data := range from.bytes {
			if len(data) == 0 {
				continue
			}
			extent, err := st.spool.Put(data)
			if err != nil {
				to.free()
				st.err = err
				return err
			}
			to.extents[i], to.sums[i] = extent, xxh3.Hash(data)
		}
		st.to = append(st.to, to)
	}
	return nil
}

// Done takes a store that has run.
func (s *Spiller) Done(now time.Duration, st *Store) {
	for i, to := range st.to {
		p := st.pieces[i]
		if p.users == 0 {
			to.free()
			continue
		}
		p.at.Store(to)
		st.from[i].spill.left--
		s.stored += int64(p.sizes[0] + p.sizes[1])
	}
	if s.storing, s.trouble = false, st.err; st.err == nil {
		s.failures = 0
	} else {
		s.failures++
		s.retry = now + retries.Delay(s.failures)
	}
	for _, sp := range st.spills {
		sp.storing = false
		s.endIfDone(sp)
	}
}
