package postgres

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

var errMalformed = errors.New("it is cut short or malformed")

// Repeated names are caught where they would lose a value, which is cheaper.
var allowRepeats = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

func validateJSON(document []byte) error {
	if jsontext.Value(document).IsValid(allowRepeats...) {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(document), allowRepeats...)
	if _, err := decoder.ReadValue(); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return errors.New("it is not exactly one value")
}

func startsObject(document []byte) bool {
	at := skipSpace(document, 0)
	return at < len(document) && document[at] == '{'
}

// eachMember calls visit with views of each quoted name (nil in an array) and
// value of an object or array. It does not validate them, and so is several
// times faster than a decoder, on JSON that has been through one already.
func eachMember(document []byte, visit func(name, value []byte) error) error {
	at := skipSpace(document, 0)
	isObject := document[at] == '{'
	// next steps over one bracket, comma or colon, and the value after it.
	next := func() []byte {
		start := skipSpace(document, min(at+1, len(document)))
		end := endOfValue(document, start)
		at = skipSpace(document, end)
		return document[start:end]
	}
	for first := true; first || document[at] == ','; first = false {
		var name []byte
		value := next()
		if isObject && len(value) > 0 {
			name, value = value, next()
		}
		switch {
		case at == len(document) || name != nil && name[0] != '"':
			return errMalformed
		case len(value) == 0 && first && name == nil:
			return nil
		case len(value) == 0:
			return errMalformed
		}
		if err := visit(name, value); err != nil {
			return err
		}
	}
	return nil
}

func skipSpace(document []byte, at int) int {
	for at < len(document) && document[at] <= ' ' {
		at++
	}
	return at
}

func endOfValue(document []byte, at int) int {
	for depth := 0; at < len(document); at++ {
		switch document[at] {
		case '"':
			at = endOfString(document, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return at
			}
		case ',', ':', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return at
			}
		}
	}
	return at
}

func endOfString(document []byte, at int) int {
	for at++; at < len(document); at++ {
		switch document[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return len(document)
}

// hasRepeatedName spares the full check where a value has a few names, all plainly different.
func hasRepeatedName(value []byte) bool {
	var names [16][]byte
	count := 0
	for at := 0; at < len(value); at++ {
		if value[at] != '"' {
			continue
		}
		end := endOfString(value, at)
		if colon := skipSpace(value, end); colon < len(value) && value[colon] == ':' {
			name := value[at:end]
			doubtful := count == len(names) || bytes.IndexByte(name, '\\') >= 0
			for _, earlier := range names[:count] {
				doubtful = doubtful || bytes.Equal(earlier, name)
			}
			if doubtful {
				return !jsontext.Value(value).IsValid()
			}
			names[count] = name
			count++
		}
		at = end - 1
	}
	return false
}

// unquote returns the text of a JSON string, in scratch if it has escapes.
func unquote(quoted []byte, scratch *[]byte) (text []byte, err error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	*scratch, err = jsontext.AppendUnquote((*scratch)[:0], quoted)
	return *scratch, err
}
