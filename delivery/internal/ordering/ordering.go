// Package ordering says whose turn it is among records that must reach the
// sink in order. It does not know what a batch, B, is or why one failed.
package ordering

import (
	"iter"
	"maps"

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
	byID   map[xxh3.Uint128]*Domain[B]
	budget *budget.Budget
	recent *Domain[B] // saves a look-up, as neighbouring records often share a domain
	// touched has every domain that lost records since the last Release.
	touched, spare []*Domain[B]
}

// New returns no domains.
func New[B any](b *budget.Budget) *Domains[B] {
	return &Domains[B]{byID: map[xxh3.Uint128]*Domain[B]{}, budget: b}
}

// Get returns a domain, which is made if need be and must then be given a record.
func (ds *Domains[B]) Get(id xxh3.Uint128) *Domain[B] {
	if ds.recent != nil && ds.recent.id == id {
		return ds.recent
	}
	d := ds.byID[id]
	if d == nil {
		if last := len(ds.spare) - 1; last >= 0 {
			d, ds.spare = ds.spare[last], ds.spare[:last]
		} else {
			d = &Domain[B]{}
		}
		d.id, ds.byID[id] = id, d
		ds.budget.Add(DomainOverhead)
	}
	ds.recent = d
	return d
}

// All yields the domains in no order.
func (ds *Domains[B]) All() iter.Seq[*Domain[B]] { return maps.Values(ds.byID) }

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
	for i := 0; i < len(ds.touched); i++ { // next may touch more
		d := ds.touched[i]
		for !d.Busy() && d.Queue.Len() > 0 {
			next(d)
		}
		if d.touched = false; d.Idle() {
			delete(ds.byID, d.id)
			ds.budget.Add(-DomainOverhead)
			d.Buffer, ds.recent, ds.spare = *new(B), nil, append(ds.spare, d)
		}
	}
	ds.touched = ds.touched[:0]
}
