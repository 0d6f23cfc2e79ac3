package batch

import (
	"cmp"
	"slices"

	"github.com/holdfast-sink/holdfast/internal/sizeclass"
)

// Settled is what a route of [Store.Regroup] returns for a record that the sink
// or the DLQ has acknowledged.
var Settled = &Batch{state: Done}

// Settle ends a batch that the sink has acknowledged, and returns how many records it had.
func (s *Store) Settle(b *Batch) (records int) {
	for _, r := range b.runs {
		records += r.Len()
		s.noteSettled(r, r.Len())
		s.decide(r, Settled)
		s.unlink(r)
		s.recycle(r)
	}
	b.runs = nil
	s.retire(b)
	return records
}

// Regroup sends each of a batch's records to the batch that route names, which
// may be the same one, and returns how many settled. A batch left empty is Done.
func (s *Store) Regroup(b *Batch, route func(index int, r *Run) *Batch) (settled int) {
	source, runs := b.records, b.runs
	b.records, b.runs, b.payload = s.newStorage(), nil, nil

	cursor, index := Cursor{source.Frame(), source.Originals()}, 0
	// Splitting a very large batch must not hold it in memory twice.
	frame, originals := sizeclass.Drain(cursor.Frame), sizeclass.Drain(cursor.Originals)
	for _, r := range runs {
		frame.Keep(len(cursor.Frame))
		originals.Keep(len(cursor.Originals))
		left := r.Prev()
		s.unlink(r)
		for n := range r.Len() {
			record := Record{Partition: r.In.Partition, Fetched: r.In.Fetched}
			record.Packed, record.Original = cursor.Next()
			record.Entry = r.Entry(n, record.Packed.Offset())
			target := route(index, r)
			if index++; target == Settled {
				settled++
				s.noteSettled(r, 1)
				s.decide(r, Settled)
				continue
			}
			if target.state <= Waiting {
				record.Domain, record.Merged, record.First = r.In.Domain, r.In.Merged, r.In.First
			} else { // dead letters and abandoned records hold up no others
				s.decide(r, target)
			}
			left = s.place(target, &record, left)
		}
		s.recycle(r)
	}
	source.Release()
	if len(b.runs) == 0 {
		s.retire(b)
	}
	return settled
}

// Extract moves the records that picks names to another batch.
func (s *Store) Extract(b, to *Batch, picks func(index int, r *Run) bool) {
	s.Regroup(b, func(index int, r *Run) *Batch {
		if picks(index, r) {
			return to
		}
		return b
	})
}

// Split cuts a batch into parts, none of which may be empty, and returns them. The first
// is the batch itself, and each of the others waits until the one before it is Done.
func (s *Store) Split(b *Batch, count int, partOf func(index int, r *Run) int) []*Batch {
	parts := []*Batch{b}
	for len(parts) < count {
		earlier, later := parts[len(parts)-1], s.NewPart(LaterHalf, b)
		later.History = b.History.ForLaterHalf()
		later.laterHalf, earlier.laterHalf = earlier.laterHalf, later
		parts = append(parts, later)
	}
	s.Regroup(b, func(index int, r *Run) *Batch { return parts[partOf(index, r)] })
	return parts
}

// SplitByPartition gives each partition a batch of its own, in place of a batch in
// back-off, and returns those. Later halves are split too, and each waits only for
// its own partition. It returns nil if the records cannot be parted so.
func (s *Store) SplitByPartition(b *Batch) (parts []*Batch) {
	var chain []*Batch
	for half := b; half != nil; half = half.laterHalf {
		if half.state != Done {
			chain = append(chain, half)
		}
	}
	if !partable(chain) {
		return nil
	}
	latest := map[*Partition]*Batch{}
	for _, half := range chain {
		half.laterHalf = nil
		own := map[*Partition]*Batch{}
		s.Regroup(half, func(_ int, r *Run) *Batch {
			p := r.In.Partition
			if own[p] != nil {
				return own[p]
			}
			if earlier := latest[p]; earlier != nil {
				own[p] = s.NewPart(LaterHalf, half)
				earlier.laterHalf, own[p].History = own[p], half.History
			} else {
				own[p] = s.NewPart(Backoff, half)
				parts, own[p].History = append(parts, own[p]), half.History
			}
			latest[p] = own[p]
			return own[p]
		})
	}
	return parts
}

// partable says that the batches have several partitions, and that no ordering
// domain or merged group spans two.
func partable(batches []*Batch) (several bool) {
	partitionOf := map[any]*Partition{}
	for _, b := range batches {
		for _, r := range b.runs {
			p := r.In.Partition
			var tie any = r.In.Domain // a domain has the whole of its groups
			if r.In.Domain == nil {
				tie = r.In.Merged
			}
			if other := partitionOf[tie]; other != nil && other != p {
				return false
			}
			if several = several || p != batches[0].Partition(); r.In.Domain != nil || r.In.Merged != nil {
				partitionOf[tie] = p
			}
		}
	}
	return several
}

// Abandon gives up a batch's records of halted partitions. Dead letters and repeats
// are kept until their partition is dropped, as they may still settle without a new write.
func (s *Store) Abandon(b *Batch) {
	leaves := func(r *Run) bool {
		return r.In.Partition.Phase == Dropped || r.In.Partition.Phase == Halted && b.state != DeadLetter && b.state != Repeat
	}
	if slices.ContainsFunc(b.runs, leaves) {
		before := b.records.Len()
		s.Extract(b, s.abandoned, func(_ int, r *Run) bool { return leaves(r) })
		b.Thinned = true
		s.cfg.Totals.Abandoned += int64(before - b.records.Len())
	}
}

// AbandonAll abandons what halted partitions have, but for batches that the
// sink or the DLQ is being sent. It returns the batches that had their records.
func (s *Store) AbandonAll(parts []*Partition) (batches []*Batch) {
	batches = Of(parts)
	// Later halves go first. Otherwise the end of an earlier half would submit them.
	for _, b := range batches {
		if b.state == LaterHalf {
			s.Abandon(b)
		}
	}
	for _, b := range batches {
		if b.state != Writing && !b.Posting {
			s.Abandon(b)
		}
	}
	return batches
}

// Sort puts the records of a batch from one partition in offset order.
func (s *Store) Sort(b *Batch) {
	byOffset := func(x, y *Run) int { return cmp.Compare(x.First(), y.First()) }
	if slices.IsSortedFunc(b.runs, byOffset) {
		return
	}
	source, starts := b.records, map[*Run]Cursor{}
	cursor := Cursor{source.Frame(), source.Originals()}
	for _, r := range b.runs {
		starts[r] = cursor
		for range r.Len() {
			cursor.Next()
		}
	}
	slices.SortFunc(b.runs, byOffset)
	b.records, b.payload = s.newStorage(), nil
	for _, r := range b.runs {
		cursor = starts[r]
		for range r.Len() {
			b.records.(buffer).Add(cursor.Next())
		}
	}
	source.Release()
	s.charge(b)
}

func (s *Store) noteSettled(r *Run, records int) {
	s.cfg.Totals.ResidenceSeconds.Observe((s.now - r.In.Fetched).Seconds(), records)
	r.In.Partition.Progressed = s.now
}

func (s *Store) decide(r *Run, in *Batch) {
	if r.In.First != nil {
		s.cfg.Decided(r.In.First, in)
	}
}

// unlink takes a run out of its ledger and its domain.
func (s *Store) unlink(r *Run) {
	s.leave(r)
	r.In.Partition.Ledger.Remove(r)
	s.cfg.Domains.Touch(r.In.Domain)
}

// recycle is called once a run's records have settled, or are in their new batches.
func (s *Store) recycle(r *Run) {
	if p := r.In.Partition; p.Share.Borrows() {
		s.cfg.Budget.Repay(&p.Share, p.Holds().Cost())
	}
	*r = Run{}
	s.spareRuns = append(s.spareRuns, r)
}

// retire frees a batch that has no runs, and submits its later half.
func (s *Store) retire(b *Batch) {
	hadTurn := b.state != LaterHalf
	s.setState(b, Done)
	b.records.Release()
	b.payload = nil
	s.charge(b)
	if !hadTurn {
		return // the earlier half is still at work, and finds the next one through this link
	}
	next := b.laterHalf
	for next != nil && next.state == Done {
		next = next.laterHalf
	}
	if b.laterHalf = nil; next != nil {
		s.cfg.Submit(next)
	}
}
