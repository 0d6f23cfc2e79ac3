// Package arena hands out short slices from memory that one batch after another reuses.
package arena

// maxKept bounds the elements that wait for the next batch.
const maxKept = 1 << 15

// Of is an arena of T. The zero value is ready for use by one goroutine.
type Of[T any] struct{ block []T }

// Take returns n zero elements, which stay in place until Reset.
func (a *Of[T]) Take(n int) []T {
	if n > cap(a.block)-len(a.block) {
		a.block = make([]T, 0, max(n, min(2*cap(a.block), maxKept)))
	}
	start := len(a.block)
	a.block = a.block[:start+n]
	return a.block[start : start+n : start+n]
}

// Reset takes back all that has been handed out.
func (a *Of[T]) Reset() {
	clear(a.block)
	if a.block = a.block[:0]; cap(a.block) > maxKept {
		a.block = nil
	}
}
