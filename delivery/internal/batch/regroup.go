package batch

import (
	"cmp"
	"slices"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
)

// Settled is what a route of [Store.Regroup] returns for a record that the sink
// or the DLQ has acknowledged.
var Settled = &Batch{state: Done}

// Settle ends a batch that the sink has acknowledged, and returns how many records it had.
func (s *Store) Settle(b *Batch) (records int) {
	s.warmRuns(b)
	for _, r := range b.runs {
		records += r.Len()
		s.noteSettled(r, r.Len(), r.Last())
		s.decide(r, Settled)
		s.unlink(r)
		s.recycle(r)
	}
	b.runs = nil
	s.dropKeys(b)
	s.retire(b)
	return records
}

// Regroup sends each of a batch's records to the batch that route names, which
// may be the same one, and returns how many settled. A batch left empty is Done.
func (s *Store) Regroup(b *Batch, route func(index int, r *Run) *Batch) (settled int) {
	from, index := s.walk(b), 0
	source, runs, keys := b.records, b.runs, b.keys
	s.dropKeys(b)
	b.records, b.runs, b.payload = s.newStorage(), nil, nil

	// Splitting a very large batch must not hold it in memory twice.
	frame, originals := sizeclass.Drain(from.Frame), sizeclass.Drain(from.Originals)
	for _, r := range runs {
		frame.Keep(len(from.Frame))
		originals.Keep(len(from.Originals))
		left := r.Prev()
		s.unlink(r)
		for n := range r.Len() {
			record := Record{Partition: r.In.Partition, Fetched: r.In.Fetched}
			record.Entry = r.Entry(n, from.next(&record))
			target := route(index, r)
			if index++; target == Settled {
				settled++
				s.noteSettled(r, 1, record.Entry.Offset)
				s.decide(r, Settled)
				continue
			}
			if target.state <= Waiting {
				record.Domain, record.Merged, record.First = r.In.Domain, r.In.Merged, r.In.First
				if keys != nil {
					record.Domain = keys[index-1]
				}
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

// walker goes through a batch's records, in memory or in the spool.
type walker struct {
	Cursor
	spooled spill.Cursor
}

func (s *Store) walk(b *Batch) walker {
	if b.Spooled() {
		return walker{spooled: spill.Cursor{Slices: s.Slices(b)}}
	}
	return walker{Cursor: Cursor{b.records.Frame(), b.records.Originals()}}
}

// next gives a record its bytes, and returns its offset.
func (w *walker) next(record *Record) (offset int64) {
	if len(w.Frame) == 0 {
		record.slice, offset = w.spooled.Next()
		return offset
	}
	record.Packed, record.Original = w.Next()
	return record.Packed.Offset()
}

// MoveFitting moves records from the front of a batch into one that is open, and says whether all of them fitted.
func (s *Store) MoveFitting(from, into *Batch) (fits bool) {
	if records, room := s.Room(into); !from.Spooled() && !into.Spooled() && from.records.Len() <= records && from.records.Size() <= room {
		s.moveAll(from, into)
		return true
	}
	rest, fits := s.walk(from), true
	s.Extract(from, into, func(int, *Run) bool {
		var record Record
		if rest.next(&record); record.Packed != nil {
			fits = fits && into.records.Fits(record.Packed)
		} else {
			fits = fits && !into.records.Full() && into.records.Payload()+record.slice.Payload() <= s.cfg.Limits.MaxBytes
		}
		return fits
	})
	return fits
}

// moveAll is the fast path of [Store.MoveFitting]. The runs stay as they are in their ledgers.
func (s *Store) moveAll(from, into *Batch) {
	for rest := (Cursor{from.records.Frame(), from.records.Originals()}); len(rest.Frame) > 0; {
		into.records.(buffer).Add(rest.Next())
	}
	first := from.runs[0]
	first.In.overhead -= batchOverhead
	s.count(first, from.state, Load{Overhead: -batchOverhead})
	s.moveRuns(into, from)
	s.charge(into)
	s.retire(from)
}

// moveRuns gives all the runs of from to the end of another batch. The caller moves their bytes.
func (s *Store) moveRuns(into, from *Batch) {
	for _, r := range from.runs {
		s.leave(r)
		if r.In.Batch = into; r.In.First != nil {
			r.In.First.In = into
		}
		s.arrive(r, into.state)
	}
	moveKeys(from.keys, from.state, into.state)
	into.runs, into.keys = append(into.runs, from.runs...), append(into.keys, from.keys...)
	from.runs, from.keys = nil, nil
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
		var lastRun *Run
		var lastDomain *Domain
		for r, d := range b.Domains() {
			if r == lastRun && d == lastDomain {
				continue
			}
			lastRun, lastDomain = r, d
			p := r.In.Partition
			var tie any = d // a domain has the whole of its groups
			if d == nil {
				tie = r.In.Merged
			}
			if other := partitionOf[tie]; other != nil && other != p {
				return false
			}
			if several = several || p != batches[0].Partition(); d != nil || r.In.Merged != nil {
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
	if !slices.ContainsFunc(b.runs, leaves) {
		return
	}
	s.cancelMerge(b)
	before := b.records.Len()
	if slices.ContainsFunc(b.runs, func(r *Run) bool { return !leaves(r) }) {
		s.Extract(b, s.abandoned, func(_ int, r *Run) bool { return leaves(r) })
	} else {
		s.abandonWhole(b)
	}
	b.Thinned = true
	s.cfg.Totals.Abandoned += int64(before - b.records.Len())
}

// abandonWhole spares a batch of millions a walk over its records.
func (s *Store) abandonWhole(b *Batch) {
	for _, r := range b.runs {
		s.decide(r, s.abandoned)
		s.leave(r)
		s.cfg.Domains.Touch(r.In.Domain)
		r.In.Batch, r.In.Domain, r.In.Merged, r.In.First = s.abandoned, nil, nil, nil
		s.arrive(r, Abandoned)
		s.repay(r.In.Partition)
	}
	b.runs = nil
	s.dropKeys(b)
	s.retire(b)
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

// Sort puts the records of a batch from one partition in offset order. Those of a spooled batch must be so already.
func (s *Store) Sort(b *Batch) {
	if !b.Spooled() {
		s.sortRuns(b, 0, func(x, y *Run) int { return cmp.Compare(x.First(), y.First()) })
	}
}

// sortRuns sorts a batch's runs from an index on, which are those that it has in memory, and their records.
func (s *Store) sortRuns(b *Batch, from int, order func(x, y *Run) int) {
	runs := b.runs[from:]
	if slices.IsSortedFunc(runs, order) {
		return
	}
	if whole, isJoined := b.records.(*joined); isJoined {
		b.records = whole.whole()
	}
	b.sortKeys(order)
	tail, starts := tailOf(b), map[*Run]Cursor{}
	source := *tail
	cursor := Cursor{source.Frame(), source.Originals()}
	for _, r := range runs {
		starts[r] = cursor
		for range r.Len() {
			cursor.Next()
		}
	}
	slices.SortStableFunc(runs, order)
	*tail, b.payload = aggregation.Buffer{}, nil
	tail.Reserve(len(source.Frame()))
	for _, r := range runs {
		cursor = starts[r]
		for range r.Len() {
			tail.Add(cursor.Next())
		}
	}
	source.Release()
	s.charge(b)
}

func (s *Store) noteSettled(r *Run, records int, last int64) {
	s.cfg.Totals.ResidenceSeconds.Observe((s.now - r.In.Fetched).Seconds(), records)
	p := r.In.Partition
	p.Progressed, p.SettledBefore = s.now, max(p.SettledBefore, last+1)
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
	s.repay(r.In.Partition)
	*r = Run{}
	s.spareRuns, s.runs = append(s.spareRuns, r), s.runs-1
}

func (s *Store) repay(p *Partition) {
	if p.Share.Borrows() {
		s.cfg.Budget.Repay(&p.Share, p.Holds().Cost())
	}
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
