package delivery

// run is a stretch of one partition's unsettled records that were fetched
// together and sit side by side in one parcel. Its offsets may have gaps, where
// the log has none or a transform dropped them.
type run struct {
	prev, next *run
	part       *Partition
	parcel     *parcel
	domain     *domain // nil if the records are not ordered

	first, last int64
	// seq and seqEnd number the records among those that the partition has
	// admitted. Where one run's seqEnd is the next one's seq, nothing worth
	// remembering has settled between them.
	seq, seqEnd uint64
	count       int
	bytes       int64
	// overhead is its part of the bookkeeping, which dwarfs a small record.
	overhead int64

	fetched instant
	since   instant // when the records entered their parcel's state
}

// ledger is one partition's unsettled records, in offset order. Settling a run
// unlinks it, so the head is always the oldest.
type ledger struct {
	head, tail *run
	// holes counts neighbours with settled records between them.
	holes int
	// seq is the number of the next record to be admitted.
	seq uint64
	// unnumbered counts the unsettled records that took no number.
	unnumbered int64
}

func hole(left, right *run) int {
	if left != nil && right != nil && left.seqEnd != right.seq {
		return 1
	}
	return 0
}

// insert links r after left, or first if left is nil.
func (l *ledger) insert(r, left *run) {
	right := l.head
	if left != nil {
		right = left.next
	}
	l.holes += hole(left, r) + hole(r, right) - hole(left, right)
	l.join(left, r)
	l.join(r, right)
}

func (l *ledger) remove(r *run) {
	l.holes += hole(r.prev, r.next) - hole(r.prev, r) - hole(r, r.next)
	l.join(r.prev, r.next)
}

// extend makes r reach to a later record.
func (l *ledger) extend(r *run, offset int64, seqEnd uint64) {
	l.holes -= hole(r, r.next)
	r.last, r.seqEnd = offset, seqEnd
	l.holes += hole(r, r.next)
}

func (l *ledger) join(left, right *run) {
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

func (e *Engine) newRun() *run {
	e.used += runOverhead
	r := e.spareRuns
	if r == nil {
		return &run{}
	}
	e.spareRuns = r.next
	return r
}

func (e *Engine) recycleRun(r *run) {
	e.used -= runOverhead
	*r = run{next: e.spareRuns}
	e.spareRuns = r
}
