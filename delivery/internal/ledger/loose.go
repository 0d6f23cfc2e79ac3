package ledger

import (
	"cmp"
	"container/heap"
	"slices"
)

// Groups that interleave need a run for nearly every record, which is too much
// for the millions that a spool can hold. So runs may be made loose. A loose run
// has some of the records from its first offset to its last, and the ledger does
// not know which. It holds the offset like any other, but nothing from its first
// offset on is listed as settled, so after a crash more is delivered twice.

// looseRuns is a heap by first offset.
type looseRuns[T any] []*Run[T]

func (h looseRuns[T]) Len() int           { return len(h) }
func (h looseRuns[T]) Less(i, j int) bool { return h[i].first < h[j].first }

func (h looseRuns[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].loose, h[j].loose = int32(i+1), int32(j+1)
}

func (h *looseRuns[T]) Push(r any) {
	*h = append(*h, r.(*Run[T]))
	r.(*Run[T]).loose = int32(len(*h))
}

func (h *looseRuns[T]) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return r
}

func (h looseRuns[T]) sorted() []*Run[T] {
	return slices.SortedFunc(slices.Values(h), func(a, b *Run[T]) int { return cmp.Compare(a.first, b.first) })
}

// Loose says that the run is.
func (r *Run[T]) Loose() bool { return r.loose > 0 }

// HasLoose says that some run is.
func (l *Ledger[T]) HasLoose() bool { return len(l.loose) > 0 }

// Absorb adds the records of r to an earlier run, and removes r. Unless the two are
// neighbours that adjoin, the result is loose, and so they must be allowed to be.
// It returns false if it has done nothing.
func (l *Ledger[T]) Absorb(into, r *Run[T], mayLoosen bool) bool {
	switch {
	case into.next == r && into.seqEnd == r.seq:
		l.join(into, r.next)
	case !mayLoosen || into.last >= r.first:
		return false
	default:
		if !into.Loose() {
			l.unlist(into)
			heap.Push(&l.loose, into)
		}
		l.unlist(r)
		l.position = max(l.position, r.last+1)
		l.changes++
	}
	into.last, into.seqEnd, into.count = r.last, r.seqEnd, into.count+r.count
	return true
}

// cutAtLoose drops the offsets that a loose run may have.
func (l *Ledger[T]) cutAtLoose(settled Set) Set {
	if !l.HasLoose() {
		return settled
	}
	end := l.loose[0].first
	settled = slices.DeleteFunc(settled, func(span Span) bool { return span.First >= end })
	if last := len(settled) - 1; last >= 0 {
		settled[last].Last = min(settled[last].Last, end-1)
	}
	return settled
}
