package ledger

import (
	"cmp"
	"slices"
)

// Span is the offsets from First to Last, both included.
type Span struct{ First, Last int64 }

// Set is a set of offsets: spans in order, with a gap between each two.
type Set []Span

// With adds a span that starts no earlier than the last one does. It ignores an empty span.
func (s Set) With(next Span) Set {
	if next.Last < next.First {
		return s
	}
	if n := len(s); n > 0 && next.First <= s[n-1].Last+1 {
		s[n-1].Last = max(s[n-1].Last, next.Last)
		return s
	}
	return append(s, next)
}

// Last returns the highest offset of a set that is not empty.
func (s Set) Last() int64 { return s[len(s)-1].Last }

// Contains says whether the offset is in the set.
func (s Set) Contains(offset int64) bool {
	_, found := slices.BinarySearchFunc(s, offset, func(span Span, offset int64) int {
		if span.First <= offset && offset <= span.Last {
			return 0
		}
		return cmp.Compare(span.First, offset)
	})
	return found
}

// Union returns a new set with the offsets of both.
func Union(a, b Set) Set {
	merged := make(Set, 0, len(a)+len(b))
	for len(a)+len(b) > 0 {
		if len(b) == 0 || len(a) > 0 && a[0].First <= b[0].First {
			merged, a = merged.With(a[0]), a[1:]
		} else {
			merged, b = merged.With(b[0]), b[1:]
		}
	}
	return merged
}
