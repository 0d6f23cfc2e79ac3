package rawjson

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"
)

// Up to fewNames names of an object are compared one by one. More are sorted.
const fewNames = 256

// Place is where a member of a compact object lies. The member ends at the comma before the next one,
// or at the closing brace.
type Place uint64

func placeOf(start, colon int) Place { return Place(start)<<32 | Place(colon) }

// Start returns the position of the name's opening quote.
func (p Place) Start() int { return int(p >> 32) }

// Colon returns the position of the colon after the name.
func (p Place) Colon() int { return int(uint32(p)) }

func (p Place) quotedName(json []byte) []byte { return json[p.Start():p.Colon()] }

// Places returns where the members lie in what [Scanner.Compact] last returned, until the next call.
// It is empty unless that is an object with few enough members, and with no escape in any name.
func (s *Scanner) Places() []Place { return s.names[:s.members] }

// object returns the end of the object whose first member is at i.
func (s *Scanner) object(i, depth int) int {
	data := s.data
	if is(data, i, '}') {
		return i + 1
	} else if i+2 >= len(data) {
		return invalid
	}
	// The depth and the start of the first name choose the shape that this object probably has.
	known := &s.shapes[(uint(data[i+1])*5+uint(data[i+2])+uint(depth))%uint(len(s.shapes))]
	expected, first, fits := known.names, len(s.names), true
	for s.names = slices.Grow(s.names, len(expected)); ; i = s.skip(i + 1) {
		// follow notes positions in data, which are the compact document's only until some whitespace is found.
		if open := len(s.names); s.copied == 0 && len(expected) > 0 {
			if end, n := follow(data, i, expected, s.names[open:open+len(expected)]); n > 0 {
				if i, expected, s.names = end, expected[n:], s.names[:open+n]; data[i] == '}' {
					break
				}
				i = s.skip(i + 1)
			}
		}
		start := i
		if len(expected) > 0 && hasAt(data, i, expected[0].quoted) {
			i, expected = i+len(expected[0].quoted), expected[1:]
		} else if i, expected, fits = s.name(i), nil, false; i == invalid {
			return invalid
		}
		dropped := s.copied - len(s.buf) // the whitespace so far
		s.names = append(s.names, placeOf(start-dropped, i-dropped))
		if i = s.skip(i); !is(data, i, ':') {
			return invalid
		}
		if i = s.value(s.skip(i+1), depth); i == invalid {
			return invalid
		}
		if i = s.skip(i); is(data, i, '}') {
			break
		} else if !is(data, i, ',') {
			return invalid
		}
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

// checkNames looks for a repeat among the names of an object that did not fit a shape, and may make them the new shape.
// If there are many, it overwrites them with their hashes.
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
