package batch

import (
	"encoding/hex"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Payload is a batch as the sink sees it, after the strategy.
type Payload struct {
	// Pieces takes the place of Frame if the batch is spooled.
	Frame  []byte
	Pieces *Pieces
	Count  int

	// id and digest depend only on the frame and the salt, so a partition's next
	// owner arrives at the same ones. They are a stored format.
	id           string
	digest, salt uint64
	hashing      sync.Once

	into []int // see aggregation.Strategy
	// order ranks merged records by their first sources, and faults says why each
	// source that was left out of one could not be merged.
	order  []int
	faults map[int]string
}

// NotSent is what [Payload.SentAs] returns if no record of a group could be merged.
const NotSent = -1

// Fault returns why the batch's record at index could not be merged, if it could not. Such a
// record stays with its group until that has an outcome, so that a seal covers it too.
func (p *Payload) Fault(index int) (message string, failed bool) {
	message, failed = p.faults[index]
	return message, failed
}

// HasFaults says that some record could not be merged.
func (p *Payload) HasFaults() bool { return len(p.faults) > 0 }

// PartOf returns which of so many parts the batch's record at index belongs in, if the batch is
// split. The oldest merged group is in the first, so the held offset never waits for a later part.
func (p *Payload) PartOf(index, parts int) int {
	rank := p.SentAs(index)
	if rank == NotSent {
		return 0
	} else if p.order != nil {
		rank = p.order[rank]
	}
	return ((rank+1)*parts - 1) / p.Count
}

// NewPayload returns the payload of count records that are sent as they are.
func NewPayload(frame []byte, count int, salt uint64) *Payload {
	return &Payload{Frame: frame, Count: count, salt: salt}
}

// ID returns the id that the payload is sent under, or "" if it is in pieces that are not yet scanned.
// The first call hashes the frame, and so must come before the batch changes. It may run beside any event.
func (p *Payload) ID() string {
	p.hashing.Do(func() {
		if p.Pieces == nil {
			p.identify(xxh3.Hash128Seed(p.Frame, p.salt))
		}
	})
	return p.id
}

// Digest returns the short form of the id, which seals hold.
func (p *Payload) Digest() uint64 {
	p.ID()
	return p.digest
}

func (p *Payload) identify(hash xxh3.Uint128) {
	sum := hash.Bytes()
	p.id, p.digest = hex.EncodeToString(sum[:]), hash.Lo
}

// Size returns the length of the frame.
func (p *Payload) Size() int64 {
	if p.Pieces != nil {
		return p.Pieces.Size()
	}
	return int64(len(p.Frame))
}

// SentAs returns the index of the sent record that stands for the batch's record at index.
func (p *Payload) SentAs(index int) int {
	if p.into == nil {
		return index
	}
	return p.into[index]
}

// Folded says that the strategy has changed what is sent.
func (p *Payload) Folded() bool { return p.into != nil }

func (p *Payload) footprint() int64 {
	if p != nil && p.Pieces != nil {
		return int64(9*len(p.into) + 8*len(p.Pieces.tombstones) + len(p.Pieces.ending))
	} else if p == nil || p.into == nil {
		return 0
	}
	return int64(len(p.Frame) + 8*len(p.into))
}

// Payload returns what the sink is sent for a batch that takes no more records.
func (s *Store) Payload(b *Batch) *Payload {
	switch {
	case b.payload != nil:
		return b.payload
	case s.Merges():
		m := s.newMerge(b)
		m.Run()
		b.payload = m.payload
	case b.Spooled():
		b.payload = s.spooledPayload(b)
	default:
		b.payload = s.fold(b)
	}
	s.charge(b)
	return b.payload
}

func (s *Store) fold(b *Batch) *Payload {
	frame, into := s.cfg.Strategy.Fold(b.records.Frame())
	count, sound := b.records.Len(), len(into) == b.records.Len()
	if sound {
		count = slices.Max(into) + 1
	} else if into == nil {
		sound = len(frame) == b.records.Size() || wire.Count(frame) == count
	}
	if !sound { // the sink's marks would be taken for other records
		panic("delivery: a Strategy that changes the number of records must return an index for each source record")
	}
	payload := NewPayload(frame, count, b.Partition().Salt)
	payload.into = into
	return payload
}
