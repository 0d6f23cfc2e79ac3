package decode

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// output writes values in the JSON forms that connectors.Type fixes.
type output struct {
	buf   []byte
	limit int

	// Scratch space for decimals.
	digits []byte
	big    big.Int
}

func reuse(buf []byte) []byte {
	if cap(buf) > maxKeptBuffer {
		return nil
	}
	return buf[:0]
}

func (o *output) reset(inputSize int) {
	o.buf = reuse(o.buf)
	o.limit = baseOutput + outputPerByte*inputSize
}

// enter guards each step into a container, and each of its elements.
func (o *output) enter(depth int) error {
	if depth >= maxDepth {
		return errTooDeep
	}
	if len(o.buf) > o.limit {
		return errTooLarge
	}
	return nil
}

func (o *output) char(c byte)      { o.buf = append(o.buf, c) }
func (o *output) literal(s string) { o.buf = append(o.buf, s...) }
func (o *output) raw(json []byte)  { o.buf = append(o.buf, json...) }
func (o *output) boolean(v bool)   { o.buf = strconv.AppendBool(o.buf, v) }
func (o *output) integer(v int64)  { o.buf = strconv.AppendInt(o.buf, v, 10) }

// end closes a container whose elements were each followed by a comma.
func (o *output) end(closer byte) {
	if last := len(o.buf) - 1; o.buf[last] == ',' {
		o.buf[last] = closer
	} else {
		o.char(closer)
	}
}

func (o *output) float(v float64, bitSize int) {
	switch {
	case math.IsNaN(v):
		o.literal(`"NaN"`)
	case math.IsInf(v, 1):
		o.literal(`"Infinity"`)
	case math.IsInf(v, -1):
		o.literal(`"-Infinity"`)
	default:
		form := byte('f')
		if size := math.Abs(v); size != 0 && (size < 1e-6 || size >= 1e21) {
			form = 'e'
		}
		o.buf = strconv.AppendFloat(o.buf, v, form, -1, bitSize)
	}
}

func (o *output) bytes(v []byte) {
	o.char('"')
	o.buf = append(base64.StdEncoding.AppendEncode(o.buf, v), '"')
}

func (o *output) text(v []byte) error {
	if isPlain(v) {
		o.buf = append(append(append(o.buf, '"'), v...), '"')
		return nil
	}
	if !utf8.Valid(v) {
		return errNotUTF8
	}
	o.validText(v)
	return nil
}

func (o *output) validText(v []byte) {
	o.buf, _ = jsontext.AppendQuote(o.buf, v) // fails only on invalid UTF-8
}

// isPlain reports whether text is ASCII that needs no escapes.
func isPlain(text []byte) bool {
	for ; len(text) >= 8; text = text[8:] {
		if special(binary.LittleEndian.Uint64(text)) != 0 {
			return false
		}
	}
	for _, c := range text {
		if c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

func (o *output) uuid(v []byte) {
	o.char('"')
	o.buf = append(appendUUID(o.buf, v), '"')
}

func appendUUID(buf, v []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		buf, v = append(hex.AppendEncode(buf, v[:size]), '-'), v[size:]
	}
	return hex.AppendEncode(buf, v)
}

// quoted returns a name from a schema as a JSON string.
func quoted(name string) string {
	json, _ := jsontext.AppendQuote(nil, name) // a schema's text is valid UTF-8
	return string(json)
}
