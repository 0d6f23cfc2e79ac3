// Package ordering says whose turn it is among records that must reach the
// sink in order. It does not know what a batch, B, is or why one failed.
package ordering

import (
	"iter"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
)

// DomainOverhead is about what a domain takes in memory.
const DomainOverhead = 160

// Domain is records that must arrive in order: those of one key, or those of
// one partition within one group. Only its oldest records are active, which
// means in a buffer or on their way to the sink.
type Domain[B any] struct {
	// Queue has the later records, already cut into batches, oldest first. The
	// first may leave only when no record is active.
	Queue queue.FIFO[B]
	// Buffer is where the active records were put. While it is open it has all of
	// them, and Queue is empty.
	Buffer B

	id              xxh3.Uint128
	next            *Domain[B] // in its bucket of the table
	active, waiting int64
	touched         bool // it is in Domains.touched
}

// Count counts records in or, if negative, out.
func (d *Domain[B]) Count(active bool, records int64) {
	if active {
		d.active += records
	} else {
		d.waiting += records
	}
}

// Busy says that some of its records are active.
func (d *Domain[B]) Busy() bool { return d.active > 0 }

// Waiting returns the number of records in the queue.
func (d *Domain[B]) Waiting() int64 { return d.waiting }

// Idle says that it has no records.
func (d *Domain[B]) Idle() bool { return d.active == 0 && d.waiting == 0 }

// Domains holds the domains that have records.
type Domains[B any] struct {
	// Ids are 128-bit hashes, so no two keys share one by accident.
	byID   table[B]
	budget *budget.Budget
	// touched has every domain that lost records since the last Release.
	touched, spare []*Domain[B]
	warmed         *Domain[B] // keeps the compiler from dropping the reads of Warm
}

// New returns no domains.
func New[B any](b *budget.Budget) *Domains[B] {
	return &Domains[B]{byID: newTable[B](), budget: b}
}

// Get returns a domain, which is made if need be and must then be given a record.
func (ds *Domains[B]) Get(id xxh3.Uint128) *Domain[B] {
	link := ds.byID.link(id)
	d := *link
	if d == nil {
		if last := len(ds.spare) - 1; last >= 0 {
			d, ds.spare = ds.spare[last], ds.spare[:last]
		} else {
			d = &Domain[B]{}
		}
		d.id = id
		ds.byID.add(link, d)
		ds.budget.Add(DomainOverhead)
	}
	return d
}

// Warm says that Get is about to be asked for an id. Each search is a miss in the
// CPU's cache, and when many are warmed in a row the misses overlap.
func (ds *Domains[B]) Warm(id xxh3.Uint128) { ds.warmed = *ds.byID.bucket(id) }

// All yields the domains in no order.
func (ds *Domains[B]) All() iter.Seq[*Domain[B]] { return ds.byID.all() }

// Touch notes that a domain, which may be nil, has lost records.
func (ds *Domains[B]) Touch(d *Domain[B]) {
	if d != nil && !d.touched {
		d.touched = true
		ds.touched = append(ds.touched, d)
	}
}

// Release calls next for each domain whose queue has its turn, until that has
// active records again or no queue. It forgets the domains that are idle.
func (ds *Domains[B]) Release(next func(*Domain[B])) {
	for _, d := range ds.touched {
		ds.Warm(d.id)
	}
	for i := 0; i < len(ds.touched); i++ { // next may touch more
		d := ds.touched[i]
		for !d.Busy() && d.Queue.Len() > 0 {
			next(d)
		}
		if d.touched = false; d.Idle() {
			ds.byID.remove(d)
			ds.budget.Add(-DomainOverhead)
			d.Buffer, ds.spare = *new(B), append(ds.spare, d)
		}
	}
	ds.touched = ds.touched[:0]
}
