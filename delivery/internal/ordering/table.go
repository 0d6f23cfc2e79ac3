package ordering

import (
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

// table finds domains by their ids. Under ordering by key nearly every record adds one and
// removes one, which takes several times as long in a Go map: that would hash the id again, and
// search twice to add it. Here the domains of a bucket are chained, and most buckets are empty.
type table[B any] struct {
	buckets []*Domain[B]
	count   int
	// An id is multiplied by a random number, so that no producer can choose keys which all share a bucket.
	scramble uint64
	shift    int
}

const bucketsPerDomain = 4 // at least

func newTable[B any]() table[B] {
	t := table[B]{scramble: rand.Uint64() | 1}
	t.resize(16)
	return t
}

func (t *table[B]) bucket(id xxh3.Uint128) **Domain[B] {
	return &t.buckets[(id.Hi^id.Lo)*t.scramble>>(t.shift&63)]
}

// link returns what points to an id's domain, or else the nil at the end of its chain.
func (t *table[B]) link(id xxh3.Uint128) **Domain[B] {
	link := t.bucket(id)
	for *link != nil && (*link).id != id {
		link = &(*link).next
	}
	return link
}

// add takes the link that was found for the domain's id.
func (t *table[B]) add(link **Domain[B], d *Domain[B]) {
	*link, d.next = d, nil
	if t.count++; bucketsPerDomain*t.count > len(t.buckets) {
		t.resize(2 * len(t.buckets))
	}
}

func (t *table[B]) remove(d *Domain[B]) {
	link := t.bucket(d.id)
	for *link != d {
		link = &(*link).next
	}
	*link = d.next
	t.count--
}

func (t *table[B]) resize(size int) {
	old := *t
	t.buckets, t.shift = make([]*Domain[B], size), 64-bits.TrailingZeros(uint(size))
	for d := range old.all() {
		bucket := t.bucket(d.id)
		*bucket, d.next = d, *bucket
	}
}

// all lets each domain that it yields be chained elsewhere.
func (t *table[B]) all() iter.Seq[*Domain[B]] {
	return func(yield func(*Domain[B]) bool) {
		for _, d := range t.buckets {
			for d != nil {
				next := d.next
				if !yield(d) {
					return
				}
				d = next
			}
		}
	}
}
