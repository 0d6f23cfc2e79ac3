package rawjson

import (
	"encoding/binary"
	"unsafe"
)

const (
	// maxShapeText is the most bytes of names that a shape keeps.
	maxShapeText = 8 << 10
	// maxIdleShapes is the most bytes that a trimmed scanner keeps in shapes. The widest one fits.
	maxIdleShapes = 32 << 10
	// A shape is replaced after this many objects have not fitted it.
	maxMisfits = 64
	// shortKey is the most bytes of a name, its quotes and its colon that are compared as words.
	shortKey = 24
)

// shape is the names of an earlier object. Most objects of a stream have the names of one before them,
// and a name that is as expected needs no check: neither of its bytes, nor that it differs from the others.
type shape struct {
	names   []knownName // never changed, as an object that is still open may be following them
	misfits int
	size    int // about how many bytes the names take
}

type knownName struct {
	quoted string
	// The words hold the quoted name and a colon, in the bytes that the masks cover.
	words, masks [shortKey / 8]uint64
}

func shapeOf(names []Place, json []byte) shape {
	learnt, size := shape{names: make([]knownName, 0, len(names))}, 0
	for _, place := range names {
		name := knownName{quoted: string(place.quotedName(json))}
		if size += len(name.quoted); size > maxShapeText {
			break
		}
		if len(name.quoted) >= shortKey {
			name.words[0] = 1 // under an empty mask, this matches nothing
		} else {
			for i, c := range []byte(name.quoted + ":") {
				name.words[i/8] |= uint64(c) << (i % 8 * 8)
				name.masks[i/8] |= 0xFF << (i % 8 * 8)
			}
		}
		learnt.names = append(learnt.names, name)
	}
	learnt.size = size + len(names)*int(unsafe.Sizeof(knownName{}))
	return learnt
}

// trimShapes forgets the shapes if they have grown large, as they do where objects serve as maps.
func (s *Scanner) trimShapes() {
	size := 0
	for i := range s.shapes {
		size += s.shapes[i].size
	}
	if size > maxIdleShapes {
		clear(s.shapes[:])
	}
}

// follow reads members from i on, for as long as they have the expected names and simple values: plain strings,
// true, false, null, and numbers with neither a sign nor an exponent. It notes their places, and returns
// their count and the position of the comma or brace after the last. All that it calls is inlined, which makes it fast.
func follow(data []byte, i int, expected []knownName, places []Place) (end, n int) {
	le := binary.LittleEndian
	for ; n < len(expected) && i < len(data)-shortKey; n++ {
		name, key := &expected[n], data[i:i+shortKey]
		if le.Uint64(key)&name.masks[0] != name.words[0] || le.Uint64(key[8:])&name.masks[1] != name.words[1] ||
			le.Uint64(key[16:])&name.masks[2] != name.words[2] {
			break
		}
		colon := i + len(name.quoted)
		places[n] = placeOf(i, colon)
		switch i = colon + 1; data[i] {
		case '"':
			if i = skipPlain(data, i+1) + 1; !is(data, i-1, '"') {
				return end, n
			}
		case 't':
			i = scanWord(data, i, "true")
		case 'f':
			i = scanWord(data, i, "false")
		case 'n':
			i = scanWord(data, i, "null")
		default:
			if i = scanInteger(data, i); is(data, i, '.') {
				i = scanDigits(data, i+1)
			}
		}
		if is(data, i, '}') {
			return i, n + 1
		} else if !is(data, i, ',') {
			break
		}
		end, i = i, i+1
	}
	return end, n
}
