// Package rawjson checks and reads JSON as bytes, without building Go values.
//
// A [Scanner] validates a document once. After that, an [Iterator] or a
// [Cursor] only has to find where each value ends, which is several times
// faster than a decoder. A "value" here is the text of one JSON value, with
// no whitespace around it.
package rawjson

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is one of JSON's types, worded for an error message.
type Kind string

// The kinds of value.
const (
	Null    Kind = "null"
	Boolean Kind = "a boolean"
	Number  Kind = "a number"
	String  Kind = "a string"
	Array   Kind = "an array"
	Object  Kind = "an object"
)

// KindOf tells a value's kind by its first byte. An absent value is Null.
func KindOf(value []byte) Kind {
	if len(value) == 0 {
		return Null
	}
	switch value[0] {
	case 'n':
		return Null
	case 't', 'f':
		return Boolean
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// IsNull reports whether a value is null or absent.
func IsNull(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

// IsObject reports whether a value is an object.
func IsObject(value []byte) bool { return is(value, 0, '{') }

// IsArray reports whether a value is an array.
func IsArray(value []byte) bool { return is(value, 0, '[') }

// IsString reports whether a value is a string.
func IsString(value []byte) bool { return len(value) > 1 && value[0] == '"' }

// Unquote returns the text of a string value. If the string has escapes, the
// text is appended to *space. Otherwise it is a slice of quoted.
func Unquote(quoted []byte, space *[]byte) ([]byte, error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	start := len(*space)
	grown, err := jsontext.AppendUnquote(*space, quoted)
	*space = grown
	return grown[start:], err
}

// AppendString appends text, which must be valid UTF-8, as a JSON string.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only on invalid UTF-8
	return dst
}

// Key returns `"name":`, the start of an object's member.
func Key(name string) string { return string(AppendString(nil, name)) + ":" }

// HasNull reports whether a value is null, or has a null anywhere inside it.
func HasNull(value []byte) bool {
	inString := false
	for at := 0; at < len(value); at++ {
		switch c := value[at]; {
		case c == '\\':
			at++
		case c == '"':
			inString = !inString
		case c == 'n' && !inString: // no other literal has that letter
			return true
		}
	}
	return false
}
