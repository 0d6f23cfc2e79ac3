package decode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// avroCodec converts Avro straight to JSON, because the library's decoder allocates for every field.
type avroCodec struct {
	union   bool
	roots   []*avroType
	schemas []*connectors.Schema
	// verbatim compiles the schema again, for [Decoder.KeepConnectTypes].
	verbatim func() (*avroCodec, error)
}

// variantFor returns the codec that gives values in the form that a decoder wants.
func (c *avroCodec) variantFor(d *Decoder) (*avroCodec, error) {
	if d.verbatim {
		return c.verbatim()
	}
	return c, nil
}

func (c *avroCodec) decode(d *Decoder, f frame) ([]byte, *connectors.Schema, error) {
	c, err := c.variantFor(d)
	if err != nil {
		return nil, nil, err
	}
	r := avroReader{out: &d.out, data: f.payload}
	var branch int
	if c.union {
		if branch, err = r.index(len(c.roots), "union"); err != nil {
			return nil, nil, err
		}
	}
	root := c.roots[branch]
	if !c.union && root.lacksLength(f.payload) {
		if err := d.out.avroBinary(f.payload, root); err != nil {
			return nil, nil, err
		}
		return d.out.buf, c.schemas[0], nil
	}
	if err := r.value(root, 0); err != nil {
		return nil, nil, err
	}
	if left := len(r.data) - r.at; left > 0 {
		return nil, nil, fmt.Errorf("%d bytes are left over after the value; it may have been written with another schema", left)
	}
	return d.out.buf, c.schemas[branch], nil
}

// lacksLength reports whether a whole record of this type is bytes with no
// length before them. Confluent's serializers write any top-level "bytes" so,
// whatever its logical type.
func (t *avroType) lacksLength(payload []byte) bool {
	switch t.kind {
	case avroBytes, avroDecimal:
		return !t.fixed
	case avroBigDecimal:
		// A big-decimal starts with the length of its digits, and its scale follows them. So a length
		// that covers the whole payload must be Avro's outer length.
		r := avroReader{data: payload}
		_, err := r.sized()
		return err != nil || r.at < len(payload)
	}
	return false
}

type avroReader struct {
	out  *output
	data []byte
	at   int
}

func (r *avroReader) long() (int64, error) {
	if r.at < len(r.data) && r.data[r.at] < 0x80 {
		b := int64(r.data[r.at])
		r.at++
		return b>>1 ^ -(b & 1), nil
	}
	v, size := binary.Varint(r.data[r.at:])
	if size == 0 {
		return 0, errTruncated
	}
	if size < 0 {
		return 0, errors.New("an integer has more than 64 bits")
	}
	r.at += size
	return v, nil
}

func (r *avroReader) int() (int, error) {
	v, err := r.long()
	if v != int64(int32(v)) {
		return 0, errors.New("an int has more than 32 bits")
	}
	return int(v), err
}

func (r *avroReader) index(choices int, of string) (int, error) {
	i, err := r.long()
	if err == nil && uint64(i) >= uint64(choices) {
		return 0, fmt.Errorf("the index %d is outside its %s of %d", i, of, choices)
	}
	return int(i), err
}

func (r *avroReader) take(size int64) ([]byte, error) {
	if uint64(size) > uint64(len(r.data)-r.at) {
		return nil, errTruncated
	}
	start := r.at
	r.at += int(size)
	return r.data[start:r.at], nil
}

func (r *avroReader) sized() ([]byte, error) {
	size, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(size)
}

func (r *avroReader) value(t *avroType, depth int) error {
	o := r.out
	switch t.kind {
	case avroNull:
		o.literal("null")
	case avroBoolean:
		b, err := r.take(1)
		if err != nil {
			return err
		}
		if b[0] > 1 {
			return errors.New("a boolean is neither 0 nor 1")
		}
		o.boolean(b[0] == 1)
	case avroInt, avroLong:
		v, err := r.long()
		switch {
		case err != nil:
			return err
		case t.kind == avroInt && v != int64(int32(v)):
			return errors.New("an int has more than 32 bits")
		case t.temporal != nil:
			return o.temporal(v, *t.temporal)
		}
		o.integer(v)
	case avroFloat:
		b, err := r.take(4)
		if err != nil {
			return err
		}
		o.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
	case avroDouble:
		b, err := r.take(8)
		if err != nil {
			return err
		}
		o.float(math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
	case avroString:
		b, err := r.sized()
		if err != nil {
			return err
		}
		return o.textAs(b, t.form)
	case avroEnum:
		i, err := r.index(len(t.symbols), "enum")
		if err != nil {
			return err
		}
		o.literal(t.symbols[i])
	case avroUnion:
		i, err := r.index(len(t.branches), "union")
		if err != nil {
			return err
		}
		return r.value(t.branches[i], depth)
	case avroRecord:
		return r.record(t, depth)
	case avroPair:
		return r.pair(t, depth)
	case avroArray, avroMap:
		return r.blocks(t, depth)
	case avroVariableDecimal:
		scale, err := r.int()
		if err != nil {
			return err
		}
		b, err := r.sized()
		if err != nil {
			return err
		}
		return o.unscaled(b, decimalType{scale: scale})
	default:
		return r.binary(t)
	}
	return nil
}

// binary reads the types that are made of bytes or fixed.
func (r *avroReader) binary(t *avroType) error {
	var b []byte
	var err error
	if t.fixed {
		b, err = r.take(int64(t.size))
	} else {
		b, err = r.sized()
	}
	if err != nil {
		return err
	}
	return r.out.avroBinary(b, t)
}

func (o *output) avroBinary(b []byte, t *avroType) error {
	switch t.kind {
	case avroDecimal:
		return o.unscaled(b, t.decimal)
	case avroBigDecimal:
		return o.bigDecimal(b)
	case avroUUID:
		o.uuid(b)
	case avroDuration:
		for i, prefix := range [...]string{`{"months":`, `,"days":`, `,"milliseconds":`} {
			o.literal(prefix)
			o.integer(int64(binary.LittleEndian.Uint32(b[4*i:])))
		}
		o.char('}')
	default:
		o.bytes(b)
	}
	return nil
}

func (o *output) bigDecimal(encoded []byte) error {
	r := avroReader{data: encoded}
	unscaled, err := r.sized()
	if err != nil {
		return err
	}
	scale, err := r.int()
	if err != nil {
		return err
	}
	if r.at < len(encoded) {
		return errors.New("a big-decimal has bytes left over")
	}
	return o.unscaled(unscaled, decimalType{scale: scale})
}

func (r *avroReader) record(t *avroType, depth int) error {
	o := r.out
	if err := o.enter(depth); err != nil {
		return err
	}
	if len(t.fields) == 0 {
		o.char('{')
	}
	for i := range t.fields {
		f := &t.fields[i]
		o.literal(f.prefix)
		if f.typ.kind == avroString && f.typ.form == plainText && r.shortText() {
			continue
		}
		if err := r.value(f.typ, depth+1); err != nil {
			return inField(f.name, err)
		}
	}
	o.char('}')
	return nil
}

// shortText copies a string whose length takes one byte, if it needs no escapes, as most do not.
// If it reports false, it has read nothing.
func (r *avroReader) shortText() bool {
	rest := r.data[r.at:]
	if len(rest) == 0 || rest[0]&0x81 != 0 { // the length goes on, or is negative
		return false
	}
	end := 1 + int(rest[0]>>1)
	if end > len(rest) || !rawjson.IsPlain(rest[1:end]) {
		return false
	}
	// The length's byte is copied too, and makes way for the opening quote.
	o := r.out
	start := len(o.buf)
	o.raw(rest[:end])
	o.buf[start] = '"'
	o.char('"')
	r.at += end
	return true
}

// blocks reads an array or a map. A block's count cannot be checked against the bytes left, since an
// item may take none. The limit on output stops a false count.
func (r *avroReader) blocks(t *avroType, depth int) error {
	o := r.out
	if err := o.enter(depth); err != nil {
		return err
	}
	firstKey := len(o.keys)
	if t.kind == avroMap {
		o.char('{')
	} else {
		o.char('[')
	}
	for index := 0; ; {
		count, err := r.long()
		if err != nil {
			return err
		}
		if count == 0 {
			break
		}
		size, hasSize := int64(0), count < 0
		if hasSize {
			if size, err = r.long(); err != nil {
				return err
			}
			count = -max(count, -math.MaxInt64)
		}
		start := r.at
		for range count {
			if err := r.item(t, depth); err != nil {
				return inItem(index, err)
			}
			index++
		}
		if hasSize && size != int64(r.at-start) {
			return errors.New("a block of items is not of its stated size")
		}
	}
	if t.kind == avroMap {
		return o.endMap(firstKey)
	}
	o.end(']')
	return nil
}

func (r *avroReader) item(t *avroType, depth int) error {
	o := r.out
	if t.kind == avroMap {
		key, err := r.sized()
		if err != nil {
			return err
		}
		start := len(o.buf)
		if err := o.text(key); err != nil {
			return err
		}
		o.endKey(start)
	}
	if err := r.value(t.items, depth+1); err != nil {
		return err
	}
	o.char(',')
	return o.enter(depth)
}
