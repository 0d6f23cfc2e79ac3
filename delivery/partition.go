package delivery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Assignment is a partition and its last commit.
type Assignment struct {
	connectors.TopicPartition
	// TopicID is zero if the broker has none.
	TopicID [16]byte
	// Offset is the commit or, if Committed is false, where to start.
	Offset    int64
	Committed bool
	Metadata  string
}

// Partition stands for one assignment of a partition. Once that is dropped,
// nothing said of it changes anything, even if the partition comes back.
type Partition struct {
	name     connectors.TopicPartition
	id       xxh3.Uint128
	topicTag uint32

	ledger
	// position is the next offset to admit.
	position int64
	// remembered is what earlier owners settled, at or beyond position.
	remembered spans
	load       [stateCount]load

	committed int64 // -1 if there is no commit
	metadata  string
	serial    uint64 // of the last checkpoint
	changed   bool   // since the last checkpoint that Kafka has
	inDoubt   bool   // the last checkpoint has not been acknowledged, yet may have landed
	// frozen keeps the commit as it is, when its seals cannot be honoured.
	frozen bool

	sealing

	draining, halted, dropped bool
	pause                     pause
	reconsidering             bool
	// fullSize is the size of its last batch's frame, if that was full.
	fullSize int
	// failing counts its failed writes since the last that was no failure.
	failing int
	// progressed is when a record last settled, or work last began.
	progressed instant
}

type load struct{ records, bytes, overhead int64 }

// Assign starts a partition. Records must then be admitted from a.Offset.
func (e *Engine) Assign(now time.Time, a Assignment) *Partition {
	e.setTime(now)
	p := &Partition{
		name:       a.TopicPartition,
		id:         xxh3.HashString128Seed(a.Topic, uint64(a.Partition)),
		topicTag:   topicTag(a.TopicID),
		position:   a.Offset,
		committed:  -1,
		changed:    true,
		progressed: e.now,
	}
	e.partitions = append(e.partitions, p)
	e.reconsiderAll()
	if a.Committed {
		p.committed, p.metadata = a.Offset, a.Metadata
		e.restore(p, a)
	}
	for e.cfg.ExactlyOnce && p.lineage == 0 {
		p.lineage = e.random.Uint64()
	}
	return p
}

func (e *Engine) restore(p *Partition, a Assignment) {
	stored, err := decodeMetadata(a.TopicPartition, a.Metadata)
	switch {
	case errors.Is(err, errUnreadable) && e.cfg.ExactlyOnce:
		p.halted, p.frozen = true, true
		e.fail(fmt.Errorf("the commit of %s has metadata that is damaged or from a newer Holdfast, so its sealed batches cannot be sent again as they were; "+
			"run the newer version, or run once with delivery.guarantee: at_least_once, which may repeat records", p))
	case err != nil, stored.offset != a.Offset, differ(stored.topicTag, p.topicTag):
		// Not ours, or left over from before a reset: deliver everything.
	default:
		p.remembered = stored.settled
		e.noteAccepted(a.Metadata)
		if e.cfg.ExactlyOnce {
			e.restoreSeals(p, stored)
		}
	}
}

// stored reads the metadata, and says whether it is Holdfast's and of this offset.
func (a Assignment) stored() (state storedState, current bool) {
	state, err := decodeMetadata(a.TopicPartition, a.Metadata)
	return state, err == nil && state.offset == a.Offset
}

// OfAnotherTopic says that the commit was made for an earlier topic of the
// same name, so its offset means nothing in this one.
func (a Assignment) OfAnotherTopic() bool {
	stored, current := a.stored()
	return a.Committed && current && differ(stored.topicTag, topicTag(a.TopicID))
}

// Reach returns the offset after the last that the commit has as settled or
// sealed, and whether its metadata is Holdfast's and of this offset.
func (a Assignment) Reach() (end int64, ours bool) {
	stored, current := a.stored()
	if !current {
		return a.Offset, false
	}
	end = a.Offset
	if len(stored.settled) > 0 {
		end = stored.settled.last() + 1
	}
	for _, s := range stored.seals {
		end = max(end, s.spans.last()+1)
	}
	return end, true
}

// differ says that two tags are of two topics. A topic gains an id when its
// brokers are upgraded, and is still the same one.
func differ(a, b uint32) bool { return a != 0 && b != 0 && a != b }

func topicTag(id [16]byte) uint32 {
	if id == [16]byte{} {
		return 0
	}
	return uint32(xxh3.Hash(id[:])) | 1
}

// String returns topic/partition.
func (p *Partition) String() string { return fmt.Sprintf("%s/%d", p.name.Topic, p.name.Partition) }

// held returns the committable offset.
func (p *Partition) held() int64 {
	held := p.position
	if p.head != nil {
		held = p.head.first
	} else if len(p.remembered) > 0 && p.remembered[0].first <= held {
		held = p.remembered[0].last + 1
	}
	// A restored seal may begin before any of its records has been read again.
	for _, s := range p.seals {
		held = min(held, s.spans[0].first)
	}
	return held
}

func (p *Partition) records(states ...state) (sum int64) {
	for _, s := range states {
		sum += p.load[s].records
	}
	return sum
}

// Drain flushes the partitions' records at once, and leaves other partitions
// their buffers. Nothing more is admitted for them.
func (e *Engine) Drain(now time.Time, parts ...*Partition) {
	e.setTime(now)
	for _, p := range parts {
		if p.draining = true; len(p.rebuilding) > 0 {
			e.Halt(now, p) // a half-read seal cannot go, nor can what follows it
		}
	}
	for _, pc := range parcelsOf(parts) {
		switch {
		case pc.state == stateWaiting:
			pc.complete = true
		case pc.state != stateOpen:
		case e.cfg.Ordering == ByKey || !slices.ContainsFunc(pc.runs, func(r *run) bool { return !r.part.draining }):
			// A key may span partitions, and must not end up in two batches.
			e.close(pc)
		default:
			flushed := e.newParcel(stateBehind, pc.group, pc.opened)
			e.carve(pc, func(_ int, r *run) *parcel {
				if r.part.draining {
					return flushed
				}
				return pc
			})
			e.close(flushed)
		}
	}
	e.releaseDomains()
}

// Drained says that the partition has nothing left that could settle.
func (e *Engine) Drained(p *Partition) bool {
	if !p.halted {
		return p.head == nil
	}
	return p.records(stateWriting) == 0 && (p.records(stateLetter) == 0 || !e.cfg.HasDLQ)
}

// Halt sends no more of the partitions' records, so that the writes in flight
// can end before a deadline. The rest still hold the offset.
func (e *Engine) Halt(now time.Time, parts ...*Partition) {
	e.setTime(now)
	for _, p := range parts {
		p.draining, p.halted = true, true
	}
	parcels := parcelsOf(parts)
	// Later halves go first, so that none is sent because an earlier one left.
	for _, pc := range parcels {
		if pc.state == stateBehind {
			e.shedHalted(pc)
		}
	}
	for _, pc := range parcels {
		if pc.state != stateWriting && !pc.posting {
			e.shedHalted(pc)
		}
	}
	// A seal binds the next owner, so none is left on a batch that was never sent.
	for _, p := range parts {
		e.withdrawSeals(p, func(*seal) bool { return true })
	}
	e.releaseDomains()
}

// MoveOn goes on reading at a later offset, as the log has lost the records
// before it. What was read, settled or sealed stays so, but for restored seals
// that can no longer be rebuilt.
func (e *Engine) MoveOn(now time.Time, p *Partition, offset int64) {
	p.rebuilding = slices.DeleteFunc(p.rebuilding, func(s *seal) bool {
		if !slices.ContainsFunc(s.spans, func(sp span) bool { return sp.first < offset && sp.last >= p.position }) {
			return false
		}
		if s.lift(); s.parcel.state == stateSealing {
			e.requestSeal(s.parcel)
		}
		return true
	})
	e.Admit(now, p, &Intake{Position: offset, Fetched: now})
}

// Drop forgets partitions that were revoked or lost.
func (e *Engine) Drop(now time.Time, parts ...*Partition) {
	for _, p := range parts {
		p.dropped = true
	}
	e.Halt(now, parts...)
	e.partitions = slices.DeleteFunc(e.partitions, func(p *Partition) bool { return p.dropped })
	e.reconsiderAll()
}

// shedHalted moves a parcel's records of halted partitions to limbo.
func (e *Engine) shedHalted(pc *parcel) {
	leaves := func(r *run) bool { return r.part.dropped || r.part.halted && pc.state != stateLetter }
	if !slices.ContainsFunc(pc.runs, leaves) {
		return
	}
	e.carve(pc, func(_ int, r *run) *parcel {
		if leaves(r) {
			return e.limbo
		}
		return pc
	})
}

func parcelsOf(parts []*Partition) (parcels []*parcel) {
	seen := map[*parcel]bool{}
	for _, p := range parts {
		for r := p.head; r != nil; r = r.next {
			if r.parcel.state != stateLimbo && !seen[r.parcel] {
				seen[r.parcel] = true
				parcels = append(parcels, r.parcel)
			}
		}
	}
	return parcels
}
