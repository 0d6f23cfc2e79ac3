package checkpoint

import "hash/crc32"

// Limit is the size of metadata that is worth trying. Brokers do not tell their
// offset.metadata.max.bytes, so it is learnt from what they take and refuse.
type Limit struct {
	// accepted <= bytes <= possible, where accepted is the largest size that a
	// broker took, and possible the largest that none has refused.
	accepted, bytes, possible int
}

// Largest is the longest string in Kafka's protocol.
const Largest = 32767

// NewLimit starts at the brokers' default.
func NewLimit() Limit { return Limit{bytes: 4096, possible: Largest} }

// Bytes returns the limit.
func (l *Limit) Bytes() int { return l.bytes }

// Room returns the bytes that sets and digests may take in a commit of that offset.
func (l *Limit) Room(offset int64, hasLineage bool) int {
	fixed := uvarintLen(uint64(offset)) + 4 + 1 + crc32.Size
	if hasLineage {
		fixed += 1 + 8 // a second byte for the count of seals, and the lineage
	}
	return (l.bytes-len(prefix))*3/4 - fixed
}

// Accepted notes that a broker took metadata of that size.
func (l *Limit) Accepted(size int) {
	l.accepted, l.bytes, l.possible = max(l.accepted, size), max(l.bytes, size), max(l.possible, size)
}

// Refused notes that a broker found that size too large.
func (l *Limit) Refused(size int) {
	if l.accepted >= size {
		l.accepted = 0 // the broker's setting has been lowered
	}
	l.possible = min(l.possible, size-1)
	l.bytes = min(l.bytes, max(l.accepted, size*3/4))
}

// Raise moves the limit up to the largest size not yet refused, and says whether it moved.
func (l *Limit) Raise() bool {
	raised := l.bytes < l.possible
	l.bytes = l.possible
	return raised
}
