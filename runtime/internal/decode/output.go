package decode

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// output writes values in the JSON forms that connectors.Type fixes.
type output struct {
	buf   []byte
	limit int
	// Once buf is longer than checked, the limit and the claim are looked at again.
	checked int
	claim   *scratch.Claim
	// lastSize is what buf held when it was trimmed, which is a guess at the next record.
	lastSize int

	// Scratch space.
	digits   []byte
	big      big.Int
	keys     []span // of the maps that are open
	embedded rawjson.Scanner
}

type span struct{ start, end int }

func reuse(buf []byte) []byte {
	if cap(buf) > maxKeptBuffer {
		return nil
	}
	return buf[:0]
}

func (o *output) reset(inputSize int) {
	o.buf, o.keys = reuse(o.buf), o.keys[:0]
	o.limit, o.checked = baseOutput+outputPerByte*inputSize, scratch.Small
	if size := max(inputSize, o.lastSize); size > cap(o.buf) {
		o.buf, o.lastSize = sizeclass.Grow(o.buf, size+size/4), 0
	}
}

func (o *output) trim() {
	if size := len(o.buf); size > 0 {
		o.lastSize = min(size, scratch.Small)
	}
	o.buf = sizeclass.Trim(o.buf)
	if o.embedded.Trim(); cap(o.keys) > maxIdleItems {
		o.keys = nil
	}
}

// enter checks the limits on depth and size, at each container and each of its elements.
func (o *output) enter(depth int) error {
	if depth >= MaxDepth {
		return errTooDeep
	}
	return o.checkSize()
}

func (o *output) checkSize() error {
	if len(o.buf) > o.checked {
		return o.swell()
	}
	return nil
}

// swell makes room for a large value to grow by half. Left to append, it would leave five times
// its size as garbage.
func (o *output) swell() error {
	size := len(o.buf)
	if size > o.limit {
		return errTooLarge
	}
	if err := o.claim.Need(size + size/2); err != nil {
		return err
	}
	if cap(o.buf) < size+size/8 {
		o.buf = sizeclass.Grow(o.buf, size+size/2)
	}
	o.checked = min(size+size/2, cap(o.buf)-size/16, o.limit)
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

// endKey finishes the map key that was written at start, and quotes it if it is not a string.
func (o *output) endKey(start int) {
	if o.buf[start] != '"' {
		o.buf = append(slices.Insert(o.buf, start, '"'), '"')
	}
	o.keys = append(o.keys, span{start, len(o.buf)})
	o.char(':')
}

// endMap closes the map whose keys start at o.keys[first].
func (o *output) endMap(first int) error {
	keys := o.keys[first:]
	o.keys = o.keys[:first]
	compare := func(a, b span) int { return bytes.Compare(o.buf[a.start:a.end], o.buf[b.start:b.end]) }
	slices.SortFunc(keys, compare)
	for i := 1; i < len(keys); i++ {
		if compare(keys[i-1], keys[i]) == 0 {
			return fmt.Errorf("a map has the key %s twice", clip(string(o.buf[keys[i].start:keys[i].end])))
		}
	}
	o.end('}')
	return nil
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
	if rawjson.IsPlain(v) {
		o.buf = append(append(append(o.buf, '"'), v...), '"')
		return nil
	}
	if !utf8.Valid(v) {
		return errNotUTF8
	}
	o.validText(v)
	return nil
}

func (o *output) validText(v []byte) { o.buf = rawjson.AppendString(o.buf, v) }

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
func quoted(name string) string { return string(rawjson.AppendString(nil, name)) }
