package kafka

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"math"
)

// wireReader reads Kafka's primitive types from one message. It trusts no
// length. After the first error it reads nothing and returns zeros.
type wireReader struct {
	source   io.Reader
	remain   int
	flexible bool // compact lengths and tagged fields
	err      error
	scratch  [16]byte
}

func readerOf(message []byte) *wireReader {
	return &wireReader{source: bytes.NewReader(message), remain: len(message)}
}

// has reports whether n more bytes can be read, and fails the reader if not.
func (r *wireReader) has(n int) bool {
	if r.err == nil && (n < 0 || n > r.remain) {
		r.err = errMalformed
	}
	return r.err == nil
}

func (r *wireReader) fill(b []byte) {
	if r.has(len(b)) {
		r.remain -= len(b)
		_, r.err = io.ReadFull(r.source, b)
	}
	if r.err != nil {
		clear(b)
	}
}

func (r *wireReader) skip(n int) {
	if !r.has(n) {
		return
	}
	if n <= len(r.scratch) {
		r.fixed(n)
		return
	}
	r.remain -= n
	_, r.err = io.CopyN(io.Discard, r.source, int64(n))
}

func (r *wireReader) fixed(n int) []byte {
	r.fill(r.scratch[:n])
	return r.scratch[:n]
}

func (r *wireReader) int8() int8     { return int8(r.fixed(1)[0]) }
func (r *wireReader) int16() int16   { return int16(binary.BigEndian.Uint16(r.fixed(2))) }
func (r *wireReader) int32() int32   { return int32(binary.BigEndian.Uint32(r.fixed(4))) }
func (r *wireReader) int64() int64   { return int64(binary.BigEndian.Uint64(r.fixed(8))) }
func (r *wireReader) uuid() [16]byte { return [16]byte(r.fixed(16)) }

func (r *wireReader) uvarint() int {
	var value uint64
	for shift := 0; shift < 35; shift += 7 {
		b := r.fixed(1)[0]
		value |= uint64(b&0x7f) << shift
		if b < 0x80 && value <= math.MaxInt32 {
			return int(value)
		} else if b < 0x80 {
			break
		}
	}
	r.has(-1)
	return 0
}

// length reads the size of an array or of bytes. Null counts as empty.
func (r *wireReader) length() int {
	var n int
	if r.flexible {
		n = r.uvarint() - 1
	} else {
		n = int(r.int32())
	}
	if n < 0 || !r.has(n) {
		return 0
	}
	return n
}

// each reads an array's length and yields once per element, until an error.
func (r *wireReader) each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, n := 0, r.length(); i < n && r.err == nil && yield(i); {
			i++
		}
	}
}

func (r *wireReader) bytes() []byte {
	b := make([]byte, r.length())
	r.fill(b)
	return b
}

// string reads a string. Null counts as empty.
func (r *wireReader) string() string {
	var n int
	if r.flexible {
		n = r.length()
	} else {
		n = max(int(r.int16()), 0)
	}
	if n > math.MaxInt16 { // the protocol's limit
		r.has(-1)
		return ""
	}
	b := make([]byte, n)
	r.fill(b)
	return string(b)
}

func (r *wireReader) skipTags() {
	if !r.flexible {
		return
	}
	for n := r.uvarint(); n > 0 && r.err == nil; n-- {
		r.uvarint()
		r.skip(r.uvarint())
	}
}

// wireWriter appends Kafka's primitive types.
type wireWriter struct {
	out      []byte
	flexible bool
}

func (w *wireWriter) int8(v int8)    { w.out = append(w.out, byte(v)) }
func (w *wireWriter) int16(v int16)  { w.out = binary.BigEndian.AppendUint16(w.out, uint16(v)) }
func (w *wireWriter) int32(v int32)  { w.out = binary.BigEndian.AppendUint32(w.out, uint32(v)) }
func (w *wireWriter) int64(v int64)  { w.out = binary.BigEndian.AppendUint64(w.out, uint64(v)) }
func (w *wireWriter) varint(v int64) { w.out = binary.AppendVarint(w.out, v) }
func (w *wireWriter) raw(b []byte)   { w.out = append(w.out, b...) }

func (w *wireWriter) length(n int) {
	if w.flexible {
		w.out = binary.AppendUvarint(w.out, uint64(n)+1)
	} else {
		w.int32(int32(n))
	}
}

func (w *wireWriter) string(s string) {
	if w.flexible {
		w.length(len(s))
	} else {
		w.int16(int16(len(s)))
	}
	w.out = append(w.out, s...)
}

func (w *wireWriter) noTags() {
	if w.flexible {
		w.int8(0)
	}
}

// sizeAt writes, at an int32's place, the number of bytes that follow it.
func (w *wireWriter) sizeAt(at int) {
	binary.BigEndian.PutUint32(w.out[at:], uint32(len(w.out)-at-4))
}
