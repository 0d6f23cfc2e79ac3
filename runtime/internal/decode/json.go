package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"
)

// scanner validates and compacts JSON in one pass. It only recognises what is
// plainly right; jsontext, which is several times slower, words the errors and
// settles the doubts.
type scanner struct {
	data    []byte
	buf     []byte   // data[:copied] without its whitespace
	copied  int      // 0 while the data has been compact
	names   []uint64 // hashes of the names in the objects that are open
	doubt   bool     // an object may have a name twice
	tooDeep bool
}

// invalid is the position that a scan returns on failure.
const invalid = -1

// compact returns data itself if there is no whitespace to remove.
func (s *scanner) compact(data []byte) ([]byte, error) {
	if len(data) > 0 && data[0] == 0xEF {
		data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	*s = scanner{data: data, buf: reuse(s.buf), names: s.names[:0]}
	end := s.value(s.skip(0), 0)
	if end != invalid {
		end = s.skip(end)
	}
	s.data = nil
	if cap(s.names) > maxKeptBuffer/8 {
		s.names = nil
	}
	switch {
	case s.tooDeep:
		return nil, errTooDeep
	case end != len(data), s.doubt && !jsontext.Value(data).IsValid():
		return nil, explainJSON(data)
	case s.copied == 0:
		return data, nil
	}
	s.buf = append(s.buf, data[s.copied:]...)
	return s.buf, nil
}

func explainJSON(data []byte) error {
	if len(data) == 0 {
		return errors.New("not JSON: it is empty")
	}
	if len(data) >= 5 && data[0] == 0 {
		return errors.New("not JSON: it starts like a schema registry's framing; try the format avro, protobuf or json_schema")
	}
	value := jsontext.Value(bytes.Clone(data))
	err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false))
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return errors.New("not JSON")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("a JSON object has the key %q twice, and readers differ on which one counts", clip(syntax.JSONPointer.LastToken()))
	default:
		return fmt.Errorf("not JSON: at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
}

// skip steps over any whitespace at i.
func (s *scanner) skip(i int) int {
	if i < len(s.data) && s.data[i] > ' ' {
		return i
	}
	return s.dropSpace(i)
}

func (s *scanner) dropSpace(start int) int {
	data, i := s.data, start
	for i < len(data) && (data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	if i > start {
		s.buf = append(s.buf, data[s.copied:start]...)
		s.copied = i
	}
	return i
}

// value returns the end of the value that starts at i.
func (s *scanner) value(i, depth int) int {
	data := s.data
	if i >= len(data) {
		return invalid
	}
	switch data[i] {
	case '"':
		end, _ := scanString(data, i+1)
		return end
	case '{', '[':
		if depth >= maxDepth {
			s.tooDeep = true
			return invalid
		}
		if data[i] == '{' {
			return s.object(s.skip(i+1), depth+1)
		}
		return s.array(s.skip(i+1), depth+1)
	case 't':
		return scanWord(data, i, "true")
	case 'f':
		return scanWord(data, i, "false")
	case 'n':
		return scanWord(data, i, "null")
	default:
		return scanNumber(data, i)
	}
}

func (s *scanner) array(i, depth int) int {
	data := s.data
	if is(data, i, ']') {
		return i + 1
	}
	for {
		if i = s.value(i, depth); i == invalid {
			return invalid
		}
		if i = s.skip(i); is(data, i, ']') {
			return i + 1
		}
		if !is(data, i, ',') {
			return invalid
		}
		i = s.skip(i + 1)
	}
}

// fewNames is how many names are compared one by one; more are sorted.
const fewNames = 64

func (s *scanner) object(i, depth int) int {
	data := s.data
	if is(data, i, '}') {
		return i + 1
	}
	first := len(s.names)
	var seen uint64 // a Bloom filter of this object's names
	for {
		if !is(data, i, '"') {
			return invalid
		}
		end, escaped := scanString(data, i+1)
		if end == invalid {
			return invalid
		}
		hash := xxh3.Hash(data[i+1 : end-1])
		bit := uint64(1) << (hash & 63)
		if escaped || seen&bit != 0 && len(s.names)-first < fewNames && slices.Contains(s.names[first:], hash) {
			s.doubt = true
		}
		seen |= bit
		s.names = append(s.names, hash)

		if i = s.skip(end); !is(data, i, ':') {
			return invalid
		}
		if i = s.value(s.skip(i+1), depth); i == invalid {
			return invalid
		}
		if i = s.skip(i); !is(data, i, ',') {
			break
		}
		i = s.skip(i + 1)
	}
	if !is(data, i, '}') {
		return invalid
	}
	if names := s.names[first:]; len(names) > fewNames {
		slices.Sort(names)
		s.doubt = s.doubt || len(slices.Compact(names)) < len(names)
	}
	s.names = s.names[:first]
	return i + 1
}

func is(data []byte, i int, c byte) bool { return uint(i) < uint(len(data)) && data[i] == c }

func scanWord(data []byte, i int, word string) int {
	if end := i + len(word); end <= len(data) && string(data[i:end]) == word {
		return end
	}
	return invalid
}

func scanNumber(data []byte, i int) int {
	if is(data, i, '-') {
		i++
	}
	if is(data, i, '0') {
		i++
	} else if i = scanDigits(data, i); i == invalid {
		return invalid
	}
	if is(data, i, '.') {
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

func scanDigits(data []byte, start int) int {
	i := start
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

// special is zero if eight bytes hold no quote, backslash, control character
// or non-ASCII byte. Otherwise its lowest bit is in the first such byte.
func special(word uint64) uint64 {
	const ones = 0x0101010101010101
	return (word | (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) & (ones * 0x80)
}

// scanString returns the position after the closing quote of the string whose text starts at i.
func scanString(data []byte, i int) (end int, escaped bool) {
	for i < len(data) {
		if i+8 <= len(data) {
			mask := special(binary.LittleEndian.Uint64(data[i:]))
			if mask == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(mask) / 8
		}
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
			_, size := utf8.DecodeRune(data[i:])
			if size == 1 {
				return invalid, false
			}
			i += size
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
