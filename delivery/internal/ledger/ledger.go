// Package ledger tracks which of a partition's records are unsettled, and so
// which offset may be committed. It is the idea that Holdfast is built on.
//
// Records are admitted in offset order, and settle in any order. The ledger is
// a linked list of the unsettled ones, in runs:
//
//	offsets   3 4 5 6 7 8 9 10 11 12
//	settled         x x x       x
//	runs     [3 4 5]     [9 10]   [12]    position 13
//
// Settling a run unlinks it. The head is therefore the oldest unsettled record,
// and its offset, 3 here, is the held offset: a commit of it loses nothing. The
// commit also lists what has settled beyond it, 6 to 8 and 11, so that the
// partition's next owner does not deliver those again.
//
// Offsets have gaps, where the log was compacted or a transform dropped a
// record, and listing every gap would fill the commit. So the ledger gives each
// admitted record a sequence number, and lists a gap between two runs only if
// their numbers show that a record settled there.
package ledger

import (
	"container/heap"
	"iter"
)

// Ledger is one partition's unsettled records.
type Ledger[T any] struct {
	// The runs are in offset order, do not overlap, and end before position.
	head, tail *Run[T]
	// loose has the runs that are not in that list.
	loose looseRuns[T]
	// position is the next offset to read. An offset below it that is in no run
	// is settled. It never moves back.
	position int64
	// remembered is what earlier owners settled at or beyond position.
	remembered Set
	// seq is the next record's sequence number, and numbered counts those of unsettled records.
	seq, numbered uint64
	// holes counts the neighbouring runs that have settled records between them.
	holes   int
	known   knownHoles
	changes uint64
}

// New returns a ledger that reads on from position, and skips what is remembered.
func New[T any](position int64, remembered Set) Ledger[T] {
	return Ledger[T]{position: position, remembered: remembered}
}

// Held returns the offset that may be committed.
func (l *Ledger[T]) Held() int64 {
	switch head := l.Head(); {
	case head != nil:
		return head.first
	case len(l.remembered) > 0 && l.remembered[0].First <= l.position:
		return l.remembered[0].Last + 1
	}
	return l.position
}

// Admit numbers the next record, which must then be inserted or extend a run.
// It returns false, and the record needs no work, if an earlier owner settled it.
// If listed is false the record takes no number, so commits never list it as settled.
func (l *Ledger[T]) Admit(offset int64, listed bool) (Entry, bool) {
	if l.forgetBefore(offset); len(l.remembered) > 0 && l.remembered[0].First <= offset {
		l.seq++
		return Entry{}, false
	}
	entry := Entry{Offset: offset, seq: l.seq, seqEnd: l.seq}
	if listed {
		entry.seqEnd++
	}
	l.seq = entry.seqEnd
	return entry, true
}

// AdmitMany adds count records, up to the offset last, to the newest run. It
// must not be used while [Ledger.Remembers] is true.
func (l *Ledger[T]) AdmitMany(count int, last int64) {
	l.seq += uint64(count)
	l.numbered += uint64(count)
	l.tail.last, l.tail.seqEnd, l.tail.count = last, l.seq, l.tail.count+int32(count)
}

// Advance says that every record below position has been admitted, or never will be.
func (l *Ledger[T]) Advance(position int64) {
	if l.position = max(l.position, position); l.tail != nil {
		l.position = max(l.position, l.tail.last+1)
	}
	l.forgetBefore(l.position)
	l.changes++
}

func (l *Ledger[T]) forgetBefore(offset int64) {
	for len(l.remembered) > 0 && l.remembered[0].Last < offset {
		l.remembered = l.remembered[1:]
	}
}

// Insert makes r a run of one record, and links it after left, or first if left is nil.
func (l *Ledger[T]) Insert(r, left *Run[T], e Entry) {
	r.first, r.last, r.seq, r.seqEnd, r.count = e.Offset, e.Offset, e.seq, e.seqEnd, 1
	if l.numbered += e.seqEnd - e.seq; e.loose {
		heap.Push(&l.loose, r)
		return
	}
	right := l.head
	if left != nil {
		right = left.next
	}
	l.holes += hole(left, r) + hole(r, right) - hole(left, right)
	l.join(left, r)
	l.join(r, right)
	if l.known.note(between(left, r)); e.Offset < l.position {
		l.known.forget() // the record has only moved, so its removal made no hole
	}
}

// Extend adds a record to a run that [Run.Adjoins] it.
func (l *Ledger[T]) Extend(r *Run[T], e Entry) {
	l.numbered += e.seqEnd - e.seq
	l.holes -= hole(r, r.next)
	r.last, r.seqEnd, r.count = e.Offset, e.seqEnd, r.count+1
	if l.holes += hole(r, r.next); e.Offset < l.position && !e.loose {
		l.known.forget()
	}
}

// Remove unlinks a run. Its records count as settled unless the caller inserts them again.
func (l *Ledger[T]) Remove(r *Run[T]) {
	l.numbered -= min(r.seqEnd-r.seq, uint64(r.count))
	l.unlist(r)
	l.changes++
}

func (l *Ledger[T]) unlist(r *Run[T]) {
	if r.Loose() {
		heap.Remove(&l.loose, int(r.loose-1))
		return
	}
	l.holes += hole(r.prev, r.next) - hole(r.prev, r) - hole(r, r.next)
	l.join(r.prev, r.next)
	l.known.note(between(r.prev, r.next))
	r.prev, r.next = nil, nil
}

func hole[T any](left, right *Run[T]) int {
	if left != nil && right != nil && left.seqEnd != right.seq {
		return 1
	}
	return 0
}

func (l *Ledger[T]) join(left, right *Run[T]) {
	if left == nil {
		l.head = right
	} else {
		left.next = right
	}
	if right == nil {
		l.tail = left
	} else {
		right.prev = left
	}
}

// Runs yields the runs in the order of their first offsets.
func (l *Ledger[T]) Runs() iter.Seq[*Run[T]] {
	return func(yield func(*Run[T]) bool) {
		r := l.head
		for _, loose := range l.loose.sorted() {
			for ; r != nil && r.first < loose.first; r = r.next {
				if !yield(r) {
					return
				}
			}
			if !yield(loose) {
				return
			}
		}
		for ; r != nil && yield(r); r = r.next {
		}
	}
}

// Head returns the oldest run, or nil.
func (l *Ledger[T]) Head() *Run[T] {
	if l.HasLoose() && (l.head == nil || l.loose[0].first < l.head.first) {
		return l.loose[0]
	}
	return l.head
}

// Tail returns the newest run that is not loose, or nil.
func (l *Ledger[T]) Tail() *Run[T] { return l.tail }

// Newest returns the tail if it has the record admitted last, and otherwise nil.
func (l *Ledger[T]) Newest() *Run[T] {
	if l.tail == nil || l.tail.seqEnd != l.seq {
		return nil
	}
	return l.tail
}

// Position returns the next offset to read.
func (l *Ledger[T]) Position() int64 { return l.position }

// Remembers says that records which an earlier owner settled lie ahead.
func (l *Ledger[T]) Remembers() bool { return len(l.remembered) > 0 }

// Holes counts the stretches of settled records between runs.
func (l *Ledger[T]) Holes() int { return l.holes }

// Settled counts the settled records beyond the head, which must exist. It may
// count too few if the head was cut from a loose run, and the log has gaps.
func (l *Ledger[T]) Settled() int64 { return max(int64(l.seq-l.Head().seq-l.numbered), 0) }

// Changes grows whenever what there is to commit may have changed.
func (l *Ledger[T]) Changes() uint64 { return l.changes }
