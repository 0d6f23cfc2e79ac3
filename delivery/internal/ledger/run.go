package ledger

// Entry is an admitted record. It takes the sequence numbers from seq up to
// seqEnd: one, or none if commits are not to list it once it has settled.
type Entry struct {
	Offset      int64
	seq, seqEnd uint64
}

// Run is unsettled records with consecutive sequence numbers.
type Run[T any] struct {
	// In says where the records are. The ledger does not look at it.
	In T

	prev, next  *Run[T]
	first, last int64
	seq, seqEnd uint64
	count       int
}

// First returns the offset of the run's first record.
func (r *Run[T]) First() int64 { return r.first }

// Len returns the number of records.
func (r *Run[T]) Len() int { return r.count }

// Prev returns the run before this one, or nil.
func (r *Run[T]) Prev() *Run[T] { return r.prev }

// Entry returns the entry of the run's nth record, which has that offset.
func (r *Run[T]) Entry(n int, offset int64) Entry {
	return Entry{Offset: offset, seq: min(r.seq+uint64(n), r.seqEnd), seqEnd: min(r.seq+uint64(n)+1, r.seqEnd)}
}

// Adjoins says that the entry's record was admitted straight after the run's last.
func (r *Run[T]) Adjoins(e Entry) bool { return r.seqEnd == e.seq }

// Cover returns the offsets of runs that are in offset order. It spans the gaps
// in which no other record was admitted, to keep the set small.
func Cover[T any](runs []*Run[T]) (set Set) {
	for i, r := range runs {
		span := Span{r.first, r.last}
		if i > 0 && runs[i-1].seqEnd == r.seq {
			span.First = runs[i-1].last + 1
		}
		set = set.With(span)
	}
	return set
}
