package decode

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// cursor steps through JSON that the scanner has validated and compacted.
type cursor struct {
	json    []byte
	at      int
	scratch []byte
}

func (c *cursor) start(json []byte) { c.json, c.at, c.scratch = json, 0, reuse(c.scratch) }

func (c *cursor) peek() byte { return c.json[c.at] }

// more steps to a container's next element, or out of it. Its first call steps in.
func (c *cursor) more() bool {
	passed := c.json[c.at]
	c.at++
	if passed == '}' || passed == ']' {
		return false
	}
	if next := c.peek(); next == '}' || next == ']' {
		c.at++
		return false
	}
	return true
}

// key returns a member's name, which lasts until the next key or text.
func (c *cursor) key() []byte {
	name := c.text()
	c.at++
	return name
}

// text returns a string's content, which lasts until the next key or text.
func (c *cursor) text() []byte {
	start := c.at
	end, escaped := scanString(c.json, start+1)
	c.at = end
	if !escaped {
		return c.json[start+1 : end-1]
	}
	c.scratch, _ = jsontext.AppendUnquote(c.scratch[:0], c.json[start:end]) // valid already
	return c.scratch
}

// value returns the next value whole.
func (c *cursor) value() []byte {
	start, depth := c.at, 0
	for {
		switch c.peek() {
		case '"':
			c.at, _ = scanString(c.json, c.at+1)
		case '{', '[':
			c.at, depth = c.at+1, depth+1
		case '}', ']':
			c.at, depth = c.at+1, depth-1
		case ',', ':':
			c.at++
		case 't', 'n':
			c.at += len("true")
		case 'f':
			c.at += len("false")
		default:
			c.at = scanNumber(c.json, c.at)
		}
		if depth == 0 {
			return c.json[start:c.at]
		}
	}
}

// jsonKind is one of JSON's types.
type jsonKind string

const (
	jsonNull    jsonKind = "null"
	jsonBoolean jsonKind = "a boolean"
	jsonNumber  jsonKind = "a number"
	jsonString  jsonKind = "a string"
	jsonArray   jsonKind = "an array"
	jsonObject  jsonKind = "an object"
)

func (c *cursor) kind() jsonKind {
	switch c.peek() {
	case 'n':
		return jsonNull
	case 't', 'f':
		return jsonBoolean
	case '"':
		return jsonString
	case '[':
		return jsonArray
	case '{':
		return jsonObject
	default:
		return jsonNumber
	}
}

func (c *cursor) expect(want jsonKind) error {
	if got := c.kind(); got != want {
		return fmt.Errorf("found %s where the schema calls for %s", got, want)
	}
	return nil
}

func isNull(json []byte) bool { return bytes.Equal(json, []byte("null")) }
