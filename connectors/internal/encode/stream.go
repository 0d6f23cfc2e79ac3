package encode

import (
	"bytes"
	"io"
	"math"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
)

// NewWriter implements [Streamer].
func (t *Text) NewWriter(out io.Writer) Writer {
	writer := &textWriter{Text: t, out: out}
	if t.former {
		writer.holds = math.MaxInt
	} else if t.compression != nil {
		writer.holds = t.compression.holds
	}
	return writer
}

// Former implements [Evolved]. It returns nil unless a stream changes the bytes.
func (t *Text) Former() Encoder {
	if t.compression == nil || t.compression.holds == 0 {
		return nil
	}
	former := *t
	former.former = true
	return &former
}

// Memory implements [Frugal].
func (t *Text) Memory() int {
	if t.compression == nil {
		return 0
	}
	return t.compression.memory
}

type textWriter struct {
	*Text
	out io.Writer
	// holds is the size up to which the file is compressed in one go.
	holds int

	begun, hasRecords bool
	// plain has what is not yet passed on, and is nil if that is nothing.
	plain *Buffer
	// earlier has held text from before plain's. One buffer would take twice the memory as it grew.
	earlier     [][]byte
	earlierSize int
	stream      stream
}

func (w *textWriter) Add(piece *connectors.Batch, indexes []int) (kept []int, err error) {
	if w.plain != nil {
		w.earlier, w.earlierSize = append(w.earlier, bytes.Clone(w.plain.Bytes)), w.earlierSize+len(w.plain.Bytes)
		w.plain.Bytes = w.plain.Bytes[:0]
	}
	buffer := w.buffer()
	buffer.Bytes, kept = w.appendRecords(buffer.Bytes, piece, indexes, w.hasRecords)
	w.hasRecords = w.hasRecords || len(kept) > 0
	return kept, w.passOn()
}

// buffer returns where the next text goes.
func (w *textWriter) buffer() *Buffer {
	buffer, direct := w.out.(*Buffer)
	if !direct || w.compression != nil {
		if w.plain == nil {
			w.plain = NewBuffer()
		}
		buffer = w.plain
	}
	if !w.begun {
		buffer.Bytes, w.begun = append(buffer.Bytes, w.open...), true
	}
	return buffer
}

// passOn empties plain, unless the file may yet be compressed in one go.
func (w *textWriter) passOn() (err error) {
	switch {
	case w.plain == nil:
		return nil
	case w.compression == nil:
		_, err = w.out.Write(w.plain.Bytes)
	case w.stream == nil && w.earlierSize+len(w.plain.Bytes) <= w.holds:
		return nil
	default:
		err = w.compressMore()
	}
	w.plain.Release()
	w.plain = nil
	return err
}

func (w *textWriter) compressMore() error {
	if w.stream == nil {
		w.stream = w.compression.streams.Get().(stream)
		w.stream.Reset(w.out)
	}
	for _, text := range append(w.earlier, w.plain.Bytes) {
		if _, err := w.stream.Write(text); err != nil {
			return err
		}
	}
	w.earlier = nil
	return nil
}

func (w *textWriter) Close() error {
	buffer := w.buffer()
	buffer.Bytes = append(buffer.Bytes, w.close...)
	if err := w.passOn(); err != nil || w.compression == nil {
		return err
	}
	if w.stream == nil {
		return w.compressHeld()
	}
	err := w.stream.Close()
	w.stream.Reset(nil)
	w.compression.streams.Put(w.stream)
	return err
}

func (w *textWriter) compressHeld() (err error) {
	defer w.plain.Release()
	text := w.plain.Bytes
	if w.earlier != nil {
		text, w.earlier = slices.Concat(append(w.earlier, text)...), nil
	}
	if out, direct := w.out.(*Buffer); direct {
		out.Bytes, err = w.compression.appendTo(out.Bytes, text)
		return err
	}
	data, err := w.compression.appendTo(nil, text)
	if err == nil {
		_, err = w.out.Write(data)
	}
	return err
}
