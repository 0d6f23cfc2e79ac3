package rawjson

// Cursor reads a document from start to end, for a caller that descends into
// every value. An [Iterator] at each level would read nested values again and
// again. The document must be valid, or the methods may panic.
type Cursor struct {
	json []byte
	at   int // never at whitespace
}

// NewCursor returns a cursor at the document's first value.
func NewCursor(json []byte) Cursor { return Cursor{json, skipSpace(json, 0)} }

// Peek returns the first byte of the next value.
func (c *Cursor) Peek() byte { return c.json[c.at] }

// Kind returns the kind of the next value.
func (c *Cursor) Kind() Kind { return KindOf(c.json[c.at:]) }

// More enters the object or array at the cursor, or moves on within the current
// one. It reports whether a member or element follows, which the caller must read.
func (c *Cursor) More() bool {
	passed := c.Peek()
	c.at = skipSpace(c.json, c.at+1)
	if passed == '}' || passed == ']' {
		return false
	}
	if next := c.Peek(); next == '}' || next == ']' {
		c.at = skipSpace(c.json, c.at+1)
		return false
	}
	return true
}

// Name reads a member's name and its colon. It uses space as [Unquote] does.
func (c *Cursor) Name(space *[]byte) []byte {
	name := c.Text(space)
	c.at = skipSpace(c.json, c.at+1)
	return name
}

// Expect reads a member's name and its colon if they are written as key, which comes from [Key].
func (c *Cursor) Expect(key string) bool {
	if !hasAt(c.json, c.at, key) {
		return false
	}
	c.at = skipSpace(c.json, c.at+len(key))
	return true
}

// Text reads a string and returns its text. It uses space as [Unquote] does.
func (c *Cursor) Text(space *[]byte) []byte {
	start := c.at
	end, escaped := skipPlain(c.json, start+1)+1, false
	if !is(c.json, end-1, '"') {
		end, escaped = endOfString(c.json, end-2)
	}
	c.at = skipSpace(c.json, end)
	if !escaped {
		return c.json[start+1 : end-1]
	}
	text, _ := Unquote(c.json[start:end], space) // fails only on malformed JSON
	return text
}

// Value reads the next value whole.
func (c *Cursor) Value() []byte {
	start, end := c.at, 0
	if c.Peek() != '"' {
		end = endOfOther(c.json, start)
	} else if end = skipPlain(c.json, start+1) + 1; !is(c.json, end-1, '"') {
		end, _ = endOfString(c.json, end-2)
	}
	c.at = skipSpace(c.json, end)
	return c.json[start:end]
}
