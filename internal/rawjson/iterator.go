package rawjson

import (
	"encoding/binary"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
)

// Iterator visits the members of an object or the elements of an array. It
// does not validate them. On malformed JSON it stops early, and never panics.
type Iterator struct {
	json     []byte
	isObject bool
	// The current member is json[Start:End]. Its name ends at nameEnd, and its
	// value starts at valueStart.
	Start, End          int
	nameEnd, valueStart int
	escaped             bool     // the name has a backslash
	unescaped           [64]byte // spares Name an allocation
}

// Iterate returns an iterator over an object or an array.
func Iterate(container []byte) Iterator {
	return Iterator{json: container, isObject: IsObject(container)}
}

// Next moves to the next member or element, and reports whether there is one.
func (it *Iterator) Next() bool {
	json, at := it.json, it.End
	if at > 0 && json[at] != ',' {
		if at = skipSpace(json, at); !is(json, at, ',') {
			return false
		}
	}
	at = skipSpace(json, at+1)
	it.Start = at
	if it.isObject {
		if !is(json, at, '"') {
			return false
		}
		if it.nameEnd, it.escaped = skipPlain(json, at+1)+1, false; !is(json, it.nameEnd-1, '"') {
			it.nameEnd, it.escaped = endOfString(json, it.nameEnd-2)
		}
		at = skipSpace(json, skipSpace(json, it.nameEnd)+1)
	}
	var end int
	if !is(json, at, '"') {
		end = endOfOther(json, at)
	} else if end = skipPlain(json, at+1) + 1; !is(json, end-1, '"') {
		end, _ = endOfString(json, end-2)
	}
	if end == at || end >= len(json) {
		return false
	}
	it.valueStart, it.End = at, end
	return true
}

// Complete reports whether Next stopped at the closing bracket, rather than at
// something malformed.
func (it *Iterator) Complete() bool {
	at := skipSpace(it.json, max(it.End, 1))
	return is(it.json, at, '}') || is(it.json, at, ']')
}

// Value returns the current value.
func (it *Iterator) Value() []byte { return it.json[it.valueStart:it.End:it.End] }

// QuotedName returns the current member's name as it is written.
func (it *Iterator) QuotedName() []byte { return it.json[it.Start:it.nameEnd] }

// Name returns the text of the current member's name, which is valid until Next.
func (it *Iterator) Name() []byte {
	if it.escaped {
		return it.unescapeName()
	}
	return it.json[it.Start+1 : it.nameEnd-1]
}

func (it *Iterator) unescapeName() []byte {
	name, _ := jsontext.AppendUnquote(it.unescaped[:0], it.QuotedName()) // fails only on malformed JSON
	return name
}

// Member returns the value of the first member with that name. It returns nil
// if there is none, or if the value is not an object.
func Member(object []byte, name string) []byte {
	members := Iterate(object)
	for members.isObject && members.Next() {
		if string(members.Name()) == name {
			return members.Value()
		}
	}
	return nil
}

func skipSpace(json []byte, at int) int {
	for uint(at) < uint(len(json)) && json[at] <= ' ' {
		at++
	}
	return at
}

// endOfString returns the index after a string. It reads on from start, which is the opening quote or a plain byte.
func endOfString(json []byte, start int) (end int, escaped bool) {
	for at := start + 1; uint(at) < uint(len(json)); at++ {
		// Skip eight bytes at a time, up to the first quote or backslash.
		if at+8 < len(json) {
			word := binary.LittleEndian.Uint64(json[at : at+8])
			quotes, slashes := word^(ones*'"'), word^(ones*'\\')
			found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & (ones * 0x80)
			if found == 0 {
				at += 7
				continue
			}
			at += bits.TrailingZeros64(found) >> 3
		}
		switch json[at] {
		case '"':
			return at + 1, escaped
		case '\\':
			at, escaped = at+1, true
		}
	}
	return len(json), escaped
}

// endsScalar marks the bytes that may follow a number, true, false or null.
var endsScalar = [256]bool{',': true, '}': true, ']': true, ' ': true, '\t': true, '\r': true, '\n': true}

// endOfOther returns the index after a value that is not a string.
func endOfOther(json []byte, at int) int {
	if !is(json, at, '{') && !is(json, at, '[') {
		for uint(at) < uint(len(json)) && !endsScalar[json[at]] {
			at++
		}
		return at
	}
	for depth := 0; uint(at) < uint(len(json)); at++ {
		switch json[at] {
		case '"':
			end, _ := endOfString(json, at)
			at = end - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
	return len(json)
}
