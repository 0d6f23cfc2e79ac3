package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"
)

// scanner validates and compacts JSON in one pass. It only recognises what is
// plainly right; jsontext, which is slower, words the errors and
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
