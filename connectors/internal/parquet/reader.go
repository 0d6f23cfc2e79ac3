package parquet

import (
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// reader walks a record's JSON and checks it on the way, so that most records are read only once.
// What it cannot vouch for, it has the scanner judge whole. If that finds a fault, the rest reads as empty.
// Its caller must notice a name that repeats, or else call validate.
type reader struct {
	json []byte
	at   int
	// valid says that the record is known to be valid, and err why it is not.
	valid   bool
	err     error
	scanner rawjson.Scanner
}

func (r *reader) start(json []byte, valid bool) {
	r.json, r.at, r.valid, r.err = json, 0, valid, nil
}

// validate returns the whole record's fault as JSON.
func (r *reader) validate() error {
	if !r.valid {
		r.judge()
	}
	return r.err
}

// judge has the scanner check the whole record, even if it was said to be valid.
func (r *reader) judge() {
	if r.err != nil {
		return
	}
	_, r.err = r.scanner.Compact(r.json, rawjson.MaxDepth)
	if r.valid = r.err == nil; !r.valid {
		r.at = len(r.json)
	}
}

// finish returns the record's fault as JSON. If its value was read whole, only what follows is left to check.
func (r *reader) finish(whole bool) error {
	if !whole {
		return r.validate()
	}
	if r.peek(); r.at < len(r.json) {
		r.judge()
	}
	return r.err
}

// peek passes any whitespace and returns the next byte, or 0 at the end.
func (r *reader) peek() byte {
	for ; r.at < len(r.json); r.at++ {
		if c := r.json[r.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// skip passes a text if it comes next, with no whitespace before it.
func (r *reader) skip(text string) bool {
	end := r.at + len(text)
	if end > len(r.json) || string(r.json[r.at:end]) != text {
		return false
	}
	r.at = end
	return true
}

func (r *reader) skipByte(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

// more reports whether another member or element follows. With first, it starts at the opening bracket.
func (r *reader) more(first bool, closer byte) bool {
	if first {
		r.at++
		return !r.skipByte(closer)
	}
	if r.skipByte(',') {
		return true
	}
	if !r.skipByte(closer) {
		r.judge()
	}
	return false
}

// name reads a member's name and its colon. It uses the arena if the name has escapes.
func (r *reader) name(arena *columns.Arena) []byte {
	r.peek()
	name, ok := r.plainText()
	if !ok {
		if quoted := r.value(); rawjson.IsString(quoted) {
			name, _ = rawjson.Unquote(quoted, (*[]byte)(arena)) // it is valid
			ok = true
		}
	}
	if !ok || !r.skipByte(':') {
		r.judge()
	}
	return name
}

// value reads the next value whole. It returns nil if that is not valid.
func (r *reader) value() []byte {
	var value []byte
	if r.peek() > ' ' {
		cursor := rawjson.NewCursor(r.json[r.at:])
		value = cursor.Value()
		r.at += len(value)
	}
	if len(value) == 0 || !r.valid && !r.isValid(value) {
		if r.judge(); r.err != nil {
			return nil
		}
	}
	return value
}

// isValid leaves room for the depth that the columns around the value may have.
func (r *reader) isValid(value []byte) bool {
	_, err := r.scanner.Compact(value, rawjson.MaxDepth-2*columns.MaxDepth)
	return err == nil
}

// plainText reads a string if one comes next, and is ASCII without escapes.
func (r *reader) plainText() (text []byte, ok bool) {
	if r.at == len(r.json) || r.json[r.at] != '"' {
		return nil, false
	}
	start := r.at + 1
	end := rawjson.SkipPlain(r.json, start)
	if end == len(r.json) || r.json[end] != '"' {
		return nil, false
	}
	r.at = end + 1
	return r.json[start:end], true
}

// plainInteger reads a number if one comes next that is only a sign and up to so many digits.
func (r *reader) plainInteger(maxDigits int) (n int64, ok bool) {
	json, start := r.json, r.at
	negative := start < len(json) && json[start] == '-'
	if negative {
		start++
	}
	end := start
	for ; end < len(json) && json[end]-'0' <= 9; end++ {
		n = n*10 + int64(json[end]-'0')
	}
	switch digits := end - start; {
	case digits == 0, digits > maxDigits, digits > 1 && json[start] == '0':
		return 0, false
	case end < len(json) && (json[end] == '.' || json[end] == 'e' || json[end] == 'E'):
		return 0, false
	case negative:
		n = -n
	}
	r.at = end
	return n, true
}
