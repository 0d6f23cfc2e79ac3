package rawjson

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	// Up to fewNames names of an object are compared one by one. More are sorted.
	fewNames = 256
	// maxShapeText is the most bytes of names that a shape keeps.
	maxShapeText = 8 << 10
	// A shape is replaced after this many objects have not fitted it.
	maxMisfits = 64
)

// Place is where a member of a compact object lies. The member ends at the comma before the next one,
// or at the closing brace.
type Place uint64

// Start returns the position of the name's opening quote.
func (p Place) Start() int { return int(p >> 32) }

// Colon returns the position of the colon after the name.
func (p Place) Colon() int { return int(uint32(p)) }

func (p Place) quotedName(json []byte) []byte { return json[p.Start():p.Colon()] }

// Places returns where the members lie in what [Scanner.Compact] last returned, until the next call.
// It is empty unless that is an object with few enough members, and with no escape in any name.
func (s *Scanner) Places() []Place { return s.names[:s.members] }

// shape is the quoted names of an earlier object. Most objects of a stream have the names of one before them,
// and a name that is as expected needs no check: neither of its bytes, nor that it differs from the others.
type shape struct {
	names   []string // never changed, as an object that is still open may be following them
	misfits int
}

// object returns the end of the object whose first member is at i.
func (s *Scanner) object(i, depth int) int {
	data := s.data
	if is(data, i, '}') {
		return i + 1
	} else if i+2 >= len(data) {
		return invalid
	}
	known := &s.shapes[(uint(data[i+1])*5+uint(data[i+2])+uint(depth))%uint(len(s.shapes))]
	expected, first, fits := known.names, len(s.names), true
	for {
		start := i
		if len(expected) > 0 && hasAt(data, i, expected[0]) {
			i, expected = i+len(expected[0]), expected[1:]
		} else if i, expected, fits = s.name(i), nil, false; i == invalid {
			return invalid
		}
		dropped := s.copied - len(s.buf)
		s.names = append(s.names, Place(start-dropped)<<32|Place(i-dropped))
		if !is(data, i, ':') {
			if i = s.dropSpace(i); !is(data, i, ':') {
				return invalid
			}
		}
		// A plain string, the most common value, is read without a call.
		if !is(data, i+1, '"') {
			i = s.value(s.skip(i+1), depth)
		} else if i = skipPlain(data, i+2) + 1; !is(data, i-1, '"') {
			i, _ = scanString(data, i-1)
		}
		if i == invalid {
			return invalid
		}
		if !is(data, i, ',') {
			if i = s.skip(i); !is(data, i, ',') {
				break
			}
		}
		i = s.skip(i + 1)
	}
	if !is(data, i, '}') {
		return invalid
	}
	if !fits {
		s.checkNames(s.names[first:], s.compactUpTo(i), known)
	}
	if depth == 1 && len(s.names) <= fewNames && !s.mayRepeat {
		s.members = len(s.names)
	}
	s.names = s.names[:first]
	return i + 1
}

// name returns the end of the name that starts at i.
func (s *Scanner) name(i int) int {
	if !is(s.data, i, '"') {
		return invalid
	}
	end, escaped := scanString(s.data, i+1)
	s.mayRepeat = s.mayRepeat || escaped
	return end
}

// compactUpTo returns the document without its whitespace, as far as position i at least.
func (s *Scanner) compactUpTo(i int) []byte {
	if s.copied == 0 {
		return s.data
	}
	s.buf, s.copied = append(s.buf, s.data[s.copied:i]...), i
	return s.buf
}

// checkNames looks for a repeat among the names of an object that did not fit a shape.
func (s *Scanner) checkNames(names []Place, json []byte, known *shape) {
	if len(names) > fewNames {
		for i, name := range names {
			names[i] = Place(xxh3.Hash(name.quotedName(json)))
		}
		slices.Sort(names)
		s.mayRepeat = s.mayRepeat || len(slices.Compact(names)) < len(names)
		return
	}
	var seen [32]uint64 // a Bloom filter
	for i, place := range names {
		name := place.quotedName(json)
		hash := xxh3.Hash(name)
		word, bit := &seen[hash>>59], uint64(1)<<(hash&63)
		if *word&bit != 0 && slices.ContainsFunc(names[:i], func(other Place) bool { return bytes.Equal(other.quotedName(json), name) }) {
			s.mayRepeat = true
		}
		*word |= bit
	}
	if known.misfits++; known.misfits >= maxMisfits && !s.mayRepeat {
		*known = shapeOf(names, json)
	}
}

func shapeOf(names []Place, json []byte) shape {
	learnt, size := shape{names: make([]string, 0, len(names))}, 0
	for _, place := range names {
		if size += len(place.quotedName(json)); size > maxShapeText {
			break
		}
		learnt.names = append(learnt.names, string(place.quotedName(json)))
	}
	return learnt
}
