package delivery

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// span is the offsets from first to last, both included.
type span struct{ first, last int64 }

// spans is a set of offsets: spans in order, with a gap between each two.
type spans []span

// with adds a span that starts no earlier than the last one does.
func (s spans) with(next span) spans {
	if next.last < next.first {
		return s
	}
	if n := len(s); n > 0 && next.first <= s[n-1].last+1 {
		s[n-1].last = max(s[n-1].last, next.last)
		return s
	}
	return append(s, next)
}

func (s spans) last() int64 { return s[len(s)-1].last }

func (s spans) contains(offset int64) bool {
	_, found := slices.BinarySearchFunc(s, offset, func(sp span, offset int64) int {
		if sp.first <= offset && offset <= sp.last {
			return 0
		}
		return cmp.Compare(sp.first, offset)
	})
	return found
}

func union(a, b spans) spans {
	merged := make(spans, 0, len(a)+len(b))
	for len(a)+len(b) > 0 {
		if len(b) == 0 || len(a) > 0 && a[0].first <= b[0].first {
			merged, a = merged.with(a[0]), a[1:]
		} else {
			merged, b = merged.with(b[0]), b[1:]
		}
	}
	return merged
}

// A set is written in the shorter of two forms, which its first uvarint tells
// apart. Offsets count from base.
//
//	runs:    2×spans, then for each span its gap and its length less one
//	bitmap:  2×bytes+1, the gap to the first offset, then a bit for each offset

func uvarintLen(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

func (s spans) runsSize(base int64) int {
	size := uvarintLen(uint64(2 * len(s)))
	for _, sp := range s {
		size += uvarintLen(uint64(sp.first-base)) + uvarintLen(uint64(sp.last-sp.first))
		base = sp.last + 1
	}
	return size
}

func (s spans) bitmapBytes() int64 { return (s.last()-s[0].first)/8 + 1 }

func (s spans) bitmapSize(base int64) int {
	if len(s) == 0 || s.bitmapBytes() > math.MaxInt32/2 {
		return math.MaxInt32
	}
	return uvarintLen(uint64(2*s.bitmapBytes()+1)) + uvarintLen(uint64(s[0].first-base)) + int(s.bitmapBytes())
}

func (s spans) encodedSize(base int64) int { return min(s.runsSize(base), s.bitmapSize(base)) }

func (s spans) appendTo(out []byte, base int64) []byte {
	if s.runsSize(base) <= s.bitmapSize(base) {
		out = binary.AppendUvarint(out, uint64(2*len(s)))
		for _, sp := range s {
			out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(sp.first-base)), uint64(sp.last-sp.first))
			base = sp.last + 1
		}
		return out
	}
	bitmap := make([]byte, s.bitmapBytes())
	for _, sp := range s {
		for bit := sp.first - s[0].first; bit <= sp.last-s[0].first; bit++ {
			bitmap[bit/8] |= 1 << (bit % 8)
		}
	}
	out = binary.AppendUvarint(out, uint64(2*len(bitmap)+1))
	return append(binary.AppendUvarint(out, uint64(s[0].first-base)), bitmap...)
}

func (r *reader) spans(base int64) (s spans) {
	header := r.number()
	if header%2 == 1 {
		first := base + r.number()
		for i, b := range r.bytes(header / 2) {
			for bit := range 8 {
				if offset := first + int64(8*i+bit); b>>bit&1 == 1 {
					s = s.with(span{offset, offset})
				}
			}
		}
		return s
	}
	for n := header / 2; n > 0 && !r.failed; n-- {
		first := base + r.number()
		base = first + r.number() + 1
		r.failed = r.failed || base > largestOffset
		s = s.with(span{first, base - 1})
	}
	return s
}
