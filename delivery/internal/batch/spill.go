package batch

import (
	"cmp"
	"slices"

	"github.com/holdfast-sink/holdfast/aggregation"
)

// growth finds the batches to spill, with no work for those that have not grown.
type growth struct {
	// batches has those that were given records and are not yet spilled, and some that take no more.
	batches []*Batch
	// since is the memory that they have taken since the last sweep.
	since int64
	// owed says that the spool was not able to take the last sweep.
	owed bool
	// ripe has the batches that have a piece in memory, and are spooled or bound to be.
	ripe []*Batch
}

// grew is told that a batch has been given new records, which took so much memory.
func (s *Store) grew(b *Batch, cost int64) {
	g := &s.growth
	if g.since += cost; !b.growing {
		b.growing, g.batches = true, append(g.batches, b)
	}
	if memory := s.cfg.Budget; !b.ripe && len(tailOf(b).Frame()) >= memory.PieceSize() && (b.Spooled() || memory.WillNotHold(s.fileSize.most)) {
		b.ripe, g.ripe = true, append(g.ripe, b)
	}
}

// maySpill is false once a batch may have been sealed or sent, as its payload points into its memory.
func (b *Batch) maySpill() bool {
	return b.payload == nil && (b.state == Open || b.state == Waiting || b.state == Sealing)
}

// Spill starts records on their way to the spool. Once half of the memory is taken, the
// batches that are growing go. From then on each goes a piece at a time, which needs little memory.
func (s *Store) Spill() {
	if s.cfg.Spiller == nil {
		return
	}
	g, memory := &s.growth, s.cfg.Budget
	able := s.cfg.Spiller.Trouble() == nil && (!memory.Tight() || !s.cfg.Spiller.Behind())
	crowded := memory.Crowded(runOverhead * s.runs)
	for _, b := range g.ripe {
		if b.ripe = false; able && b.maySpill() {
			s.spillTidily(b, crowded)
			s.Reserve(b, memory.PieceSize()*9/8)
		}
	}
	clear(g.ripe)
	if g.ripe = g.ripe[:0]; !memory.WorthSweeping(g.since) && (!g.owed || !able) {
		return
	}
	sweeps, least := able && !memory.Ample(), s.leastSpilled()
	g.batches = slices.DeleteFunc(g.batches, func(b *Batch) bool {
		if b.maySpill() && (!sweeps || len(tailOf(b).Frame()) < least) {
			return false
		}
		if b.growing = false; b.maySpill() {
			s.spillTidily(b, crowded)
		}
		return true
	})
	g.since, g.owed = 0, !able
}

// leastSpilled returns the size from which a sweep takes a batch's records. Unless memory is tight it
// takes only the larger half, which gives pieces of twice the size and so half the bookkeeping.
func (s *Store) leastSpilled() int {
	if s.cfg.Budget.Tight() {
		return s.cfg.Budget.LeastSpilled()
	}
	total, count := 0, 0
	for _, b := range s.growth.batches {
		if b.maySpill() {
			total, count = total+len(tailOf(b).Frame()), count+1
		}
	}
	return max(total/max(count, 1), s.cfg.Budget.LeastSpilled())
}

// MustStayInOrder says that a batch is too large to be cut anywhere but between two offsets.
// Parts that interleave would need a run for nearly every record.
func (s *Store) MustStayInOrder(b *Batch) bool {
	return b.Spooled() && s.cfg.Budget.Crowded(runOverhead*int64(b.records.Len()))
}

// tailOf returns the records that a batch has in memory.
func tailOf(b *Batch) *aggregation.Buffer {
	if sp, is := b.records.(*spooled); is {
		return &sp.tail
	}
	return &b.records.(*inMemory).Buffer
}

// inTail returns the index of the first run whose records are in memory.
func inTail(b *Batch) int {
	at := len(b.runs)
	for at > 0 && !b.runs[at-1].In.spooled {
		at--
	}
	return at
}

// spill makes pieces of the records that a batch has in memory. It moves no record, and ends no run.
func (s *Store) spill(b *Batch) *spooled {
	tail := tailOf(b)
	sp, was := b.records.(*spooled)
	if !was {
		sp = &spooled{store: s}
		b.records = sp
	}
	if tail.Len() == 0 {
		if tail.Footprint() > 0 {
			tail.Release()
			s.charge(b)
		}
		return sp
	}
	// Each partition answers for its records' memory until they are written.
	type share struct {
		of    *Partition
		bytes int64
	}
	var shares []share
	for _, r := range b.runs[inTail(b):] {
		s.leave(r)
		r.In.spooled = true
		s.arrive(r, b.state)
		if r.In.Partition.spilling += r.In.bytes; len(shares) == 0 || shares[len(shares)-1].of != r.In.Partition {
			shares = append(shares, share{of: r.In.Partition})
		}
		shares[len(shares)-1].bytes += r.In.bytes
	}
	written := func() {
		for _, share := range shares {
			share.of.spilling -= share.bytes
			s.repay(share.of)
			s.cfg.Budget.Progressed(&share.of.Share)
		}
	}
	for _, slice := range s.cfg.Spiller.Take(tail, written) {
		sp.add(slice)
	}
	s.charge(b)
	return sp
}

// spillTidily also joins the records' runs, which stay in memory. If runs crowd the
// budget and the config allows, each partition is left with one, even if that is loose.
func (s *Store) spillTidily(b *Batch, crowded bool) {
	from, loosens := inTail(b), crowded && s.cfg.MayLoosen
	if loosens {
		s.sortRuns(b, from, func(x, y *Run) int { return cmp.Compare(x.In.Partition.Hash.Lo, y.In.Partition.Hash.Lo) })
	}
	s.spill(b)
	kept := b.runs[:min(from+1, len(b.runs))]
	for _, r := range b.runs[len(kept):] {
		if !s.absorb(kept[len(kept)-1], r, loosens) {
			kept = append(kept, r)
		}
	}
	clear(b.runs[len(kept):])
	if b.runs = kept; cap(kept) > 4*len(kept) {
		b.runs = slices.Clone(kept)
	}
	s.charge(b)
}

// absorb leaves runs apart under ordering by key, as each answers for the memory of its keys.
func (s *Store) absorb(into, r *Run, loosens bool) bool {
	p, records := r.In.Partition, r.Len()
	if s.cfg.ByKey || into.In.Partition != p || into.In.Domain != r.In.Domain || into.In.First != nil || r.In.First != nil || !p.Ledger.Absorb(into, r, loosens) {
		return false
	}
	s.leave(r)
	s.grow(into, records, int(r.In.bytes))
	s.recycle(r)
	return true
}
