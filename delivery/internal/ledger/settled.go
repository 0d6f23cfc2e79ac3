package ledger

import (
	"cmp"
	"slices"
)

// SettledBeyond returns the offsets from held on that the next owner may skip.
// It lists nothing beyond the first run for which stop, which may be nil, is true.
func (l *Ledger[T]) SettledBeyond(held int64, stop func(*Run[T]) bool) Set {
	settled := slices.Clone(l.listHoles())
	for r := l.head; stop != nil && r != nil; r = r.next {
		if stop(r) {
			return l.cutAtLoose(slices.DeleteFunc(settled, func(span Span) bool { return span.First > r.first }))
		}
	}
	if l.tail != nil && l.tail.seqEnd != l.seq {
		settled = settled.With(Span{l.tail.last + 1, l.position - 1})
	}
	for _, span := range l.remembered {
		settled = settled.With(Span{max(span.First, held, l.position), span.Last})
	}
	return l.cutAtLoose(settled)
}

// knownHoles spares each commit a walk over the runs, of which interleaved groups
// have tens of thousands. Holes only grow and join, until a record is moved.
type knownHoles struct {
	// If valid is set, listed and noted cover every hole, and nothing unsettled.
	valid  bool
	listed Set
	noted  []Span
}

func (k *knownHoles) forget() { k.valid, k.noted = false, k.noted[:0] }

func (k *knownHoles) note(span Span, isHole bool) {
	const mostNoted = 4096
	if len(k.noted) == mostNoted {
		k.forget()
	} else if k.valid && isHole {
		k.noted = append(k.noted, span)
	}
}

// between returns the offsets between two neighbours, and whether any record settled there.
func between[T any](left, right *Run[T]) (Span, bool) {
	if hole(left, right) == 0 {
		return Span{}, false
	}
	return Span{left.last + 1, right.first - 1}, true
}

// listHoles returns the offsets between those neighbouring runs that have settled records between them.
func (l *Ledger[T]) listHoles() Set {
	k := &l.known
	switch {
	case l.holes == 0:
		k.listed = nil
	case k.valid:
		slices.SortFunc(k.noted, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
		k.listed = slices.DeleteFunc(Union(k.listed, k.noted), func(span Span) bool { return span.Last < l.head.first || span.First > l.tail.last })
	default:
		k.listed = make(Set, 0, l.holes)
		for r := l.head; len(k.listed) < l.holes; r = r.next {
			if span, isHole := between(r, r.next); isHole {
				k.listed = append(k.listed, span)
			}
		}
	}
	k.valid, k.noted = l.holes > 0, k.noted[:0]
	return k.listed
}
