package checkpoint

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

// SetSize returns the bytes that a set takes in a commit of the offset base.
func SetSize(s ledger.Set, base int64) int { return min(spansSize(s, base), bitmapSize(s, base)) }

// MostSetSize bounds SetSize for any set of offsets from base up to end.
func MostSetSize(base, end int64) int {
	return min(bitmapSize(ledger.Set{{First: base, Last: end}}, base), math.MaxInt32/2) + uvarintLen(uint64(end-base))
}

// EstimateSetSize guesses SetSize in constant time, for that many spans spread
// over width offsets.
func EstimateSetSize(spans int, width int64) int64 {
	return min(int64(spans)*int64(1+uvarintLen(uint64(width)/uint64(spans))), width/8)
}

func uvarintLen(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

func spansSize(s ledger.Set, base int64) int {
	size := uvarintLen(uint64(2 * len(s)))
	for _, span := range s {
		size += uvarintLen(uint64(span.First-base)) + uvarintLen(uint64(span.Last-span.First))
		base = span.Last + 1
	}
	return size
}

func bitmapBytes(s ledger.Set) int64 { return (s.Last()-s[0].First)/8 + 1 }

func bitmapSize(s ledger.Set, base int64) int {
	if len(s) == 0 || bitmapBytes(s) > math.MaxInt32/2 {
		return math.MaxInt32
	}
	return uvarintLen(uint64(2*bitmapBytes(s)+1)) + uvarintLen(uint64(s[0].First-base)) + int(bitmapBytes(s))
}

func appendSet(out []byte, s ledger.Set, base int64) []byte {
	if spansSize(s, base) <= bitmapSize(s, base) {
		out = binary.AppendUvarint(out, uint64(2*len(s)))
		for _, span := range s {
			out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(span.First-base)), uint64(span.Last-span.First))
			base = span.Last + 1
		}
		return out
	}
	bitmap := make([]byte, bitmapBytes(s))
	for _, span := range s {
		for bit := span.First - s[0].First; bit <= span.Last-s[0].First; bit++ {
			bitmap[bit/8] |= 1 << (bit % 8)
		}
	}
	out = binary.AppendUvarint(out, uint64(2*len(bitmap)+1))
	return append(binary.AppendUvarint(out, uint64(s[0].First-base)), bitmap...)
}

func (r *reader) set(base int64) (s ledger.Set) {
	header := r.number()
	if header%2 == 1 {
		first := base + r.number()
		for i, b := range r.bytes(header / 2) {
			for bit := range 8 {
				if offset := first + int64(8*i+bit); b>>bit&1 == 1 {
					s = s.With(ledger.Span{First: offset, Last: offset})
				}
			}
		}
		return s
	}
	for n := header / 2; n > 0 && !r.failed; n-- {
		first := base + r.number()
		base = first + r.number() + 1
		r.failed = r.failed || base > largestOffset
		s = s.With(ledger.Span{First: first, Last: base - 1})
	}
	return s
}
