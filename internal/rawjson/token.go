package rawjson

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

func is(data []byte, i int, c byte) bool { return uint(i) < uint(len(data)) && data[i] == c }

func hasAt(data []byte, i int, text string) bool {
	end := i + len(text)
	return end <= len(data) && string(data[i:end]) == text
}

func scanWord(data []byte, i int, word string) int {
	if hasAt(data, i, word) {
		return i + len(word)
	}
	return invalid
}

func scanNumber(data []byte, i int) int {
	if is(data, i, '-') {
		i++
	}
	if i = scanInteger(data, i); is(data, i, '.') {
		i = scanDigits(data, i+1)
	}
	if is(data, i, 'e') || is(data, i, 'E') {
		if i++; is(data, i, '+') || is(data, i, '-') {
			i++
		}
		i = scanDigits(data, i)
	}
	return i
}

func scanInteger(data []byte, i int) int {
	if is(data, i, '0') {
		return i + 1
	}
	return scanDigits(data, i)
}

func scanDigits(data []byte, start int) int {
	i := start
	for uint(i) < uint(len(data)) && data[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

// ones times a byte is a word with that byte in all eight places.
const ones = 0x0101010101010101

// special is zero if eight bytes hold no quote, backslash, control character
// or non-ASCII byte. Otherwise its lowest bit is in the first such byte.
func special(word uint64) uint64 {
	// Flipping one bit puts the quote next to the control characters, so one subtraction finds both.
	return ((word ^ ones*2 - ones*0x21) | (word ^ ones*'\\' - ones)) & (ones * 0x80)
}

// skipPlain returns the position of the first special byte from i on. It may stop sooner, in the last seven bytes.
func skipPlain(data []byte, i int) int {
	for ; i <= len(data)-8; i += 8 {
		if mask := special(binary.LittleEndian.Uint64(data[i : i+8])); mask != 0 {
			return i + bits.TrailingZeros64(mask)>>3
		}
	}
	return i
}

// SkipPlain returns the position of the first quote, backslash, control character or non-ASCII byte
// from i on, or len(data).
func SkipPlain(data []byte, i int) int {
	for i = skipPlain(data, i); i < len(data) && isPlain(data[i]); {
		i++
	}
	return i
}

func isPlain(c byte) bool { return ' ' <= c && c < utf8.RuneSelf && c != '"' && c != '\\' }

// IsPlain reports whether text is ASCII that needs no escapes in a JSON string.
func IsPlain(text []byte) bool {
	// The last load overlaps the others, as a loop over the last bytes would be mispredicted.
	switch n, le := len(text), binary.LittleEndian; {
	case n >= 8:
		return skipPlain(text, 0) > n-8 && special(le.Uint64(text[n-8:])) == 0
	case n >= 4:
		return special(uint64(le.Uint32(text))|uint64(le.Uint32(text[n-4:]))<<32) == 0
	default:
		return n == 0 || isPlain(text[0]) && isPlain(text[n/2]) && isPlain(text[n-1])
	}
}

// scanString validates the string whose text starts at i, and returns the
// position after its closing quote.
func scanString(data []byte, i int) (end int, escaped bool) {
	for i = skipPlain(data, i); i < len(data); i = skipPlain(data, i) {
		switch c := data[i]; {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			if i, escaped = scanEscape(data, i), true; i == invalid {
				return invalid, false
			}
		case c < ' ':
			return invalid, false
		case c < utf8.RuneSelf:
			i++
		default:
			for size := 0; i < len(data) && data[i] >= utf8.RuneSelf; i += size {
				if _, size = utf8.DecodeRune(data[i:]); size == 1 {
					return invalid, false
				}
			}
		}
	}
	return invalid, false
}

func scanEscape(data []byte, i int) int {
	if i+1 >= len(data) {
		return invalid
	}
	switch data[i+1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	}
	// A UTF-16 surrogate is valid only as a high one followed by a low one.
	const high, low, half = 0xD800, 0xDC00, 0xFC00
	switch unit := codeUnit(data, i); {
	case unit == invalid, unit&half == low:
		return invalid
	case unit&half != high:
		return i + 6
	case codeUnit(data, i+6)&half == low:
		return i + 12
	}
	return invalid
}

// codeUnit reads the \uXXXX at i.
func codeUnit(data []byte, i int) int {
	if i+6 > len(data) || data[i] != '\\' || data[i+1] != 'u' {
		return invalid
	}
	unit := 0
	for _, c := range data[i+2 : i+6] {
		switch {
		case c-'0' <= 9:
			unit = unit<<4 | int(c-'0')
		case c|0x20-'a' <= 5:
			unit = unit<<4 | int(c|0x20-'a'+10)
		default:
			return invalid
		}
	}
	return unit
}
