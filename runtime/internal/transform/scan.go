package transform

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// The decoder has already checked and compacted the JSON, so these functions
// only look for boundaries. On anything else they stop early and never panic.

var jsonNull = []byte("null")

func isNull(value []byte) bool   { return len(value) == 0 || value[0] == 'n' }
func isObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }
func isArray(value []byte) bool  { return len(value) > 0 && value[0] == '[' }
func isString(value []byte) bool { return len(value) > 1 && value[0] == '"' }
func isBool(value []byte) bool   { return len(value) > 0 && (value[0] == 't' || value[0] == 'f') }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isNumber(value []byte) bool { return len(value) > 0 && (value[0] == '-' || isDigit(value[0])) }

// kindOf names a value's kind for an error, which must not quote the data.
func kindOf(value []byte) string {
	switch {
	case isNull(value):
		return "null"
	case isObject(value):
		return "an object"
	case isArray(value):
		return "an array"
	case isString(value):
		return "a string"
	case isBool(value):
		return "a boolean"
	}
	return "a number"
}

// endOfString returns the index after the string whose quote is at start.
func endOfString(src []byte, start int) (end int, escaped bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for at := start + 1; at < len(src); at++ {
		// Eight bytes at a time, up to the first quote or backslash.
		for at+8 < len(src) {
			word := binary.LittleEndian.Uint64(src[at:])
			quotes, slashes := word^(ones*'"'), word^(ones*'\\')
			if found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs; found != 0 {
				at += bits.TrailingZeros64(found) / 8
				break
			}
			at += 8
		}
		switch src[at] {
		case '"':
			return at + 1, escaped
		case '\\':
			at, escaped = at+1, true
		}
	}
	return len(src), escaped
}

// endOfValue returns the index after the value that begins at start.
func endOfValue(src []byte, start int) int {
	switch src[start] {
	case '"':
		end, _ := endOfString(src, start)
		return end
	case '{', '[':
		depth := 0
		for at := start; at < len(src); at++ {
			switch src[at] {
			case '"':
				end, _ := endOfString(src, at)
				at = end - 1
			case '{', '[':
				depth++
			case '}', ']':
				if depth--; depth == 0 {
					return at + 1
				}
			}
		}
		return len(src)
	}
	at := start + 1
	for at < len(src) && src[at] != ',' && src[at] != '}' && src[at] != ']' {
		at++
	}
	return at
}

// members walks an object. After next, the member is object[start:end].
type members struct {
	object            []byte
	start, colon, end int
	escaped           bool // the name holds a backslash
}

func (m *members) next() bool {
	object, start := m.object, m.end+1
	if start >= len(object) || object[start] != '"' {
		return false
	}
	colon, escaped := endOfString(object, start)
	if colon+1 >= len(object) {
		return false
	}
	m.start, m.colon, m.end, m.escaped = start, colon, endOfValue(object, colon+1), escaped
	return true
}

// rawName is the member's name as it is spelt between its quotes.
func (m *members) rawName() []byte { return m.object[m.start+1 : m.colon-1] }
func (m *members) value() []byte   { return m.object[m.colon+1 : m.end : m.end] }

func (m *members) named(name string) bool {
	raw := m.rawName()
	if !m.escaped {
		return string(raw) == name
	}
	for len(raw) > 0 && name != "" {
		got, rawSize := nextRune(raw)
		want, size := utf8.DecodeRuneInString(name)
		if got != want {
			return false
		}
		raw, name = raw[rawSize:], name[size:]
	}
	return len(raw) == 0 && name == ""
}

// elements walks an array.
type elements struct {
	array      []byte
	start, end int
}

func (e *elements) next() bool {
	if e.start = e.end + 1; e.start >= len(e.array) || e.array[e.start] == ']' {
		return false
	}
	e.end = endOfValue(e.array, e.start)
	return true
}

func (e *elements) value() []byte { return e.array[e.start:e.end:e.end] }

// member returns the value of an object's field, or nil. The decoder lets no
// name repeat, so the first is the only one.
func member(object []byte, name string) []byte {
	for m := (members{object: object}); isObject(object) && m.next(); {
		if m.named(name) {
			return m.value()
		}
	}
	return nil
}

// nextRune reads one character from the inside of a JSON string.
func nextRune(raw []byte) (r rune, size int) {
	if raw[0] != '\\' || len(raw) < 2 {
		return utf8.DecodeRune(raw)
	}
	if at := bytes.IndexByte([]byte("bfnrt"), raw[1]); at >= 0 {
		return rune("\b\f\n\r\t"[at]), 2
	}
	if raw[1] != 'u' || len(raw) < 6 {
		return rune(raw[1]), 2
	}
	r = hexRune(raw[2:6])
	if utf16.IsSurrogate(r) && len(raw) >= 12 && raw[6] == '\\' && raw[7] == 'u' {
		if pair := utf16.DecodeRune(r, hexRune(raw[8:12])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func hexRune(digits []byte) (r rune) {
	for _, c := range digits {
		if !isDigit(c) {
			c = (c | 0x20) - 'a' + 10 + '0'
		}
		r = r<<4 | rune(c-'0')
	}
	return r
}

// unescape returns the text inside a JSON string. It copies only if it must.
func unescape(raw []byte) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	return appendUnescaped(make([]byte, 0, len(raw)), raw)
}

func appendUnescaped(dst, raw []byte) []byte {
	for len(raw) > 0 {
		r, size := nextRune(raw)
		dst, raw = utf8.AppendRune(dst, r), raw[size:]
	}
	return dst
}

// textOf returns a string's text, and any other value's JSON.
func textOf(value []byte) []byte {
	if isString(value) {
		return unescape(value[1 : len(value)-1])
	}
	return value
}

// appendString appends text as a JSON string. Text comes from the config, a
// topic's name or decoded JSON, so it is UTF-8.
func appendString[T string | []byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// quotedKey returns `"name":`.
func quotedKey(name string) []byte { return append(appendString(nil, name), ':') }

// appendComma separates what comes next from the member or element before it.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
