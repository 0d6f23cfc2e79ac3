package ledger

// Entry is an admitted record. It takes the sequence numbers from seq up to
// seqEnd: one, or none if commits are not to list it once it has settled.
type Entry struct {
	Offset      int64
	seq, seqEnd uint64
	loose       bool // it is from a loose run, and so its number is a guess
}

// Loose says that the record can only be in a loose run.
func (e Entry) Loose() bool { return e.loose }

// Run is unsettled records with consecutive sequence numbers.
type Run[T any] struct {
	// In says where the records are. The ledger does not look at it.
	In T

	prev, next  *Run[T]
	first, last int64
	seq, seqEnd uint64
	count       int32
	loose       int32 // its place in the ledger's heap, from 1, or 0
}

// First returns the offset of the run's first record.
func (r *Run[T]) First() int64 { return r.first }

// Last returns the offset of its last.
func (r *Run[T]) Last() int64 { return r.last }

// Len returns the number of records.
func (r *Run[T]) Len() int { return int(r.count) }

// Prev returns the run before this one, or nil.
func (r *Run[T]) Prev() *Run[T] { return r.prev }

// Entry returns the entry of the run's nth record, which has that offset.
func (r *Run[T]) Entry(n int, offset int64) Entry {
	if r.Loose() {
		seq := min(r.seq+uint64(offset-r.first), r.seqEnd-uint64(r.Len()-n))
		return Entry{Offset: offset, seq: seq, seqEnd: seq + 1, loose: true}
	}
	return Entry{Offset: offset, seq: min(r.seq+uint64(n), r.seqEnd), seqEnd: min(r.seq+uint64(n)+1, r.seqEnd)}
}

// Adjoins says that the entry's record was admitted straight after the run's
// last or, if both are loose, at any time after.
func (r *Run[T]) Adjoins(e Entry) bool {
	if r.Loose() || e.loose {
		return r.Loose() && e.loose && r.last < e.Offset && r.seqEnd <= e.seq
	}
	return r.seqEnd == e.seq
}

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
