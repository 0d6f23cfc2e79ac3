package rawjson

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-sink/holdfast/internal/sizeclass"
)

// Scanner validates and compacts JSON in one pass, several times as fast as
// jsontext. It calls jsontext only to word an error, or to check an object that
// may have a name twice. The zero value is ready for use by one goroutine.
type Scanner struct {
	data      []byte
	maxDepth  int
	buf       []byte  // data[:copied] without its whitespace
	copied    int     // 0 until some whitespace is found
	names     []Place // of the objects that are open
	members   int     // how many of the names the outermost object left
	mayRepeat bool    // two names look the same, or a name has escapes
	tooDeep   bool
	shapes    [16]shape
}

const (
	// MaxDepth is the deepest nesting that jsontext accepts.
	MaxDepth = 10_000
	// maxKeptBuffer keeps one huge document from pinning its memory.
	maxKeptBuffer = 4 << 20
	// invalid is the position that a scan returns on failure.
	invalid = -1
)

// Compact returns data without its whitespace: data itself if it has none, and
// otherwise a copy that is valid until the next call. It refuses invalid UTF-8,
// a name that repeats within an object, and nesting deeper than maxDepth.
func (s *Scanner) Compact(data []byte, maxDepth int) ([]byte, error) {
	if cap(s.buf) > maxKeptBuffer {
		s.buf = nil
	}
	s.data, s.maxDepth, s.buf, s.names = data, maxDepth, s.buf[:0], s.names[:0]
	s.copied, s.members, s.mayRepeat, s.tooDeep = 0, 0, false, false
	end := s.value(s.skip(0), 0)
	if end != invalid {
		end = s.skip(end)
	}
	s.data = nil
	if cap(s.names) > maxKeptBuffer/8 {
		s.names, s.members = nil, 0
	}
	switch {
	case s.tooDeep:
		return nil, fmt.Errorf("nested more than %d levels deep", maxDepth)
	case end != len(data), s.mayRepeat && !jsontext.Value(data).IsValid():
		return nil, explain(data)
	case s.copied == 0:
		return data, nil
	}
	s.buf = append(s.buf, data[s.copied:]...)
	return s.buf, nil
}

// Trim ends the life of the last result, and lets go of all but a little memory.
func (s *Scanner) Trim() {
	if s.buf, s.members = sizeclass.Trim(s.buf), 0; cap(s.names) > 4*fewNames {
		s.names = nil
	}
	s.trimShapes()
}

func explain(data []byte) error {
	if len(data) == 0 {
		return errors.New("not JSON: it is empty")
	}
	value := jsontext.Value(bytes.Clone(data))
	err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false))
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return errors.New("not JSON")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("a JSON object has the key %.80q twice, and readers differ on which one counts", syntax.JSONPointer.LastToken())
	default:
		return fmt.Errorf("not JSON: at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
}

// skip steps over any whitespace at i, and leaves it out of the compact copy.
func (s *Scanner) skip(i int) int {
	if uint(i) < uint(len(s.data)) && s.data[i] > ' ' {
		return i
	}
	return s.dropSpace(i)
}

func (s *Scanner) dropSpace(start int) int {
	data, i := s.data, start
	for i < len(data) && (data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	if i > start {
		if cap(s.buf) < len(data) { // only at the first space, while it is empty
			s.buf = (*sizeclass.Get(len(data)))[:0]
		}
		s.buf = append(s.buf, data[s.copied:start]...)
		s.copied = i
	}
	return i
}

// value returns the end of the value that starts at i.
func (s *Scanner) value(i, depth int) int {
	data := s.data
	if uint(i) >= uint(len(data)) {
		return invalid
	}
	switch data[i] {
	case '"':
		end, _ := scanString(data, i+1)
		return end
	case '{', '[':
		if depth >= s.maxDepth {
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

func (s *Scanner) array(i, depth int) int {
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
