package batch

import (
	"iter"
	"slices"

	"github.com/holdfast-sink/holdfast/delivery/internal/ordering"
)

// Under ordering by key, neighbouring records seldom share a domain. A run for each
// would cost more than all the rest of the engine's work. So the runs then have no
// domain, and the batch lists that of each record.

// DomainOf returns the ordering domain, or nil, of the batch's record at index, which is in r.
func (b *Batch) DomainOf(index int, r *Run) *Domain {
	if b.keys != nil {
		return b.keys[index]
	}
	return r.In.Domain
}

// Domains yields the run and the ordering domain, or nil, of each record in turn.
func (b *Batch) Domains() iter.Seq2[*Run, *Domain] {
	return func(yield func(*Run, *Domain) bool) {
		index := 0
		for _, r := range b.runs {
			for end := index + r.Len(); index < end; index++ {
				if !yield(r, b.DomainOf(index, r)) {
					return
				}
			}
		}
	}
}

// addKeys lists the domains of the records that r, the last run of its batch, has been given.
func (s *Store) addKeys(r *Run, keys ...*Domain) {
	b, overhead := r.In.Batch, int32(0)
	for _, d := range keys {
		if d == nil {
			continue
		}
		if d.Idle() { // the first record answers for the domain's memory
			overhead += ordering.DomainOverhead
		}
		d.Count(b.state.active(), 1)
	}
	b.keys = append(b.keys, keys...)
	r.In.overhead += overhead
	r.In.Partition.loads[b.state].Overhead += int64(overhead)
}

// moveKeys is told that records go from one state to another.
func moveKeys(keys []*Domain, from, to State) {
	if from.active() == to.active() {
		return
	}
	for _, d := range keys {
		if d != nil {
			d.Count(from.active(), -1)
			d.Count(to.active(), 1)
		}
	}
}

// dropKeys counts all of a batch's records out of the domains that it lists.
func (s *Store) dropKeys(b *Batch) {
	for _, d := range b.keys {
		if d != nil {
			d.Count(b.state.active(), -1)
			s.cfg.Domains.Touch(d)
		}
	}
	b.keys = nil
}

// sortKeys is told that all of a batch's runs are about to be sorted.
func (b *Batch) sortKeys(order func(x, y *Run) int) {
	if b.keys == nil {
		return
	}
	keysOf, rest := map[*Run][]*Domain{}, slices.Clone(b.keys)
	for _, r := range b.runs {
		keysOf[r], rest = rest[:r.Len()], rest[r.Len():]
	}
	b.keys = b.keys[:0]
	for _, r := range slices.SortedStableFunc(slices.Values(b.runs), order) {
		b.keys = append(b.keys, keysOf[r]...)
	}
}
