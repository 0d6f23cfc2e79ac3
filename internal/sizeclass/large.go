package sizeclass

import (
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A buffer of huge bytes or more gives its pages back to the system as soon as it is done with.
	// The garbage collector would do so only after its successor had been filled.
	huge = 16 << 20
	// A buffer of movedInSteps bytes or more gives them back as it is copied, moveStep at a time.
	// For a smaller one, the page faults would cost more than the memory is worth.
	movedInSteps = 64 << 20
	moveStep     = 4 << 20
)

// unzeroed returns a buffer whose pages take up memory only once they are written. make would
// write zeros to all of them, and a Builder is the only way to allocate without that.
func unzeroed(size int) []byte {
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(b.String()), size)
}

// discard gives the whole pages inside buffer back to the system. They stay usable, with any content.
func discard(buffer []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) & uintptr(page-1))
	if length := (len(buffer) - skip) &^ (page - 1); length > 0 {
		_ = unix.Madvise(buffer[skip:][:length], unix.MADV_DONTNEED) // the collector frees them in any case
	}
}

// Move appends from to a buffer with room for it. Afterwards from has any content, so that a
// very large buffer is never in memory twice.
func Move(to, from []byte) []byte {
	if len(from) < movedInSteps {
		return append(to, from...)
	}
	for piece := range slices.Chunk(from, moveStep) {
		to = append(to, piece...)
		discard(piece)
	}
	return to
}

// Draining is a buffer that is read once, from its start, and then dropped.
type Draining struct{ rest []byte }

// Drain returns a buffer that gives its pages back as it is read, if it is very large.
func Drain(buffer []byte) Draining {
	if len(buffer) < movedInSteps {
		return Draining{}
	}
	return Draining{buffer}
}

// Keep says that only the buffer's last unread bytes are still needed.
func (d *Draining) Keep(unread int) {
	if read := len(d.rest) - unread; read >= moveStep {
		discard(d.rest[:read])
		d.rest = d.rest[read:]
	}
}
