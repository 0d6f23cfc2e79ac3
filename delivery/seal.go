package delivery

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Under exactly-once a batch is written only after a commit that holds its
// seal has been acknowledged, and the seal leaves the metadata only in a commit
// that also says what became of its records. Such metadata cannot be cut, so a
// seal is made only if there is room for it now and once it has settled.

// sealReserve is room kept for one plain seal at the held offset. Settling
// that seal shrinks the metadata, so the partition always gets on.
const sealReserve = 2*(1+9) + digestSize

// seal fixes a batch's records.
type seal struct {
	storedSeal
	part   *Partition
	parcel *parcel
	// durable says that Kafka has it.
	durable bool
	// sent says that some worker may have written the batch.
	sent bool
	// rebuilding says that it was restored, and not all its records are back.
	rebuilding bool
}

// sealing is a partition's state under exactly-once.
type sealing struct {
	// lineage is random, and lasts as long as the commit's metadata does. It
	// goes into batch ids, so that records read again after a reset are new.
	lineage    uint64
	seals      []*seal
	rebuilding []*seal
	unsealed   queue[*parcel]
	// crowded says that the last checkpoint had no room for a seal that is due.
	crowded bool
}

func (s *seal) allowsWrite() bool { return s != nil && s.durable && !s.rebuilding }

func (s *seal) forSink() *connectors.Seal {
	if s == nil {
		return nil
	}
	p := s.part
	return &connectors.Seal{
		Stream: fmt.Sprintf("%s-%d-%016x", p.name.Topic, p.name.Partition, p.lineage),
		Last:   s.spans.last(),
		Floor:  max(p.committed, 0),
	}
}

// lift takes the seal off a batch whose fate is known, or that was never sent.
func (s *seal) lift() {
	s.part.seals = slices.DeleteFunc(s.part.seals, func(other *seal) bool { return other == s })
	s.part.changed = true
	s.parcel.seal, s.parcel.sealRequested = nil, false
}

func (e *Engine) requestSeal(pc *parcel) {
	if pc.seal != nil {
		return
	}
	p := pc.runs[0].part
	if !pc.sealRequested {
		pc.sealRequested = true
		p.unsealed.push(pc)
	}
	p.changed, e.wantsCommit = true, true
}

func (p *Partition) hasProposals() bool {
	return slices.ContainsFunc(p.seals, func(s *seal) bool { return !s.durable })
}

func (e *Engine) confirmSeals(p *Partition) {
	for _, s := range p.seals {
		if !s.durable {
			if s.durable = true; s.parcel.state == stateSealing {
				e.makeReady(s.parcel)
			}
		}
	}
}

// withdrawSeals takes back seals of batches that were never sent, and says
// whether there were any. A waiting batch asks again when its turn comes.
func (e *Engine) withdrawSeals(p *Partition, picks func(*seal) bool) (withdrew bool) {
	newer := p.unsealed.all()
	p.unsealed = queue[*parcel]{}
	for _, s := range slices.Clone(p.seals) {
		if !picks(s) {
			continue
		}
		withdrew = true
		if s.lift(); s.parcel.state == stateSealing {
			e.requestSeal(s.parcel)
		}
	}
	for _, pc := range newer {
		p.unsealed.push(pc)
	}
	return withdrew
}

// sealRoom tracks what a partition's metadata takes while seals are added.
type sealRoom struct {
	base int64
	room int
	used int
	// final is what will be settled once every seal is.
	final spans
}

func (r *sealRoom) fits(set spans, reserve int) bool {
	return r.used+set.encodedSize(r.base)+digestSize+reserve <= r.room &&
		(reserve == 0 || union(r.final, set).encodedSize(r.base)+reserve <= r.room)
}

func (r *sealRoom) add(set spans) {
	r.used += set.encodedSize(r.base) + digestSize
	r.final = union(r.final, set)
}

// addSeals seals as many waiting batches as fit. It returns false if the
// partition's state cannot be stored for now; the last commit then stays true,
// as replaying its seals changes nothing.
func (e *Engine) addSeals(p *Partition, stored storedState) (storedState, bool) {
	for r := p.head; r != nil && p.records(stateLetter) > 0; r = r.next {
		if r.parcel.state == stateLetter && r.parcel.cause.BatchID != "" {
			return stored, false // its batch keeps its seal until the DLQ has it
		}
	}
	room := sealRoom{base: stored.offset, room: e.payloadRoom(stored.offset), used: stored.settled.encodedSize(stored.offset), final: stored.settled}
	for _, s := range p.seals {
		room.add(s.spans)
	}
	if !p.halted {
		if p.crowded = e.proposeSeals(p, &room) || room.used > room.room; p.crowded {
			e.makeRoomForSeals(p, &room)
		}
	}
	for _, s := range p.seals {
		stored.seals = append(stored.seals, s.storedSeal)
	}
	return stored, room.used <= room.room
}

// proposeSeals says whether a batch whose turn has come was left without a seal.
func (e *Engine) proposeSeals(p *Partition, room *sealRoom) (full bool) {
	if p.head != nil && p.head.parcel.state == stateSealing && p.head.parcel.seal == nil {
		e.sealPrefix(p.head.parcel, room, true)
	}
	var left queue[*parcel]
	for p.unsealed.len() > 0 {
		pc := p.unsealed.pop()
		if pc.seal != nil || !pc.sealRequested || pc.state == stateGone {
			continue
		}
		if !full {
			reserve := sealReserve
			if pc.state == stateWaiting {
				reserve += room.room / 2 // it must leave room for what it waits for
			}
			if set := e.spansOf(pc); room.fits(set, reserve) {
				e.propose(pc, set, room)
				continue
			}
			full = pc.state != stateWaiting
		}
		left.push(pc)
	}
	p.unsealed = left
	return full
}

// makeRoomForSeals sees to it that something will settle and free room, and
// fails the connector only when nothing can.
func (e *Engine) makeRoomForSeals(p *Partition, room *sealRoom) {
	sealsNext := func(pc *parcel) bool {
		return pc.state == stateSealing && pc.seal == nil && e.sealPrefix(pc, room, false)
	}
	switch {
	case p.head != nil && p.head.parcel.state == stateOpen:
		e.close(p.head.parcel)
	case p.records(stateReady, stateWriting, stateBackoff, stateLetter) > 0, len(p.rebuilding) > 0:
	case room.used <= room.room && slices.ContainsFunc(p.seals, func(s *seal) bool { return s.parcel.state == stateSealing }):
	case slices.ContainsFunc(p.unsealed.all(), sealsNext):
	case e.withdrawSeals(p, func(s *seal) bool { return !s.durable || !s.sent && s.parcel.state == stateWaiting }):
		e.wantsCommit = true
	case e.metadataLimit < e.largestPossible:
		e.metadataLimit, e.wantsCommit = e.largestPossible, true
	default:
		e.fail(fmt.Errorf("the seals of %s do not fit in %d bytes of commit metadata; raise the brokers' offset.metadata.max.bytes, or lower aggregation.max_records",
			p, e.metadataLimit))
	}
}

// blocker returns the run that keeps the partition's held offset from moving.
// That is the oldest, unless a failing batch has the room that its seal needs.
func (p *Partition) blocker() *run {
	if p.crowded && p.head.parcel.state == stateSealing {
		for r := p.head; r != nil; r = r.next {
			if r.parcel.seal.allowsWrite() && r.parcel.failures > 0 {
				return r
			}
		}
	}
	return p.head
}

// sealPrefix seals as much of a batch as fits, and leaves the rest to follow.
func (e *Engine) sealPrefix(pc *parcel, room *sealRoom, atHeld bool) bool {
	whole := e.spansOf(pc)
	set := whole
	for len(set) > 1 && !room.fits(set, sealReserve) {
		set = set[:len(set)/2]
	}
	reserve := sealReserve
	if atHeld && len(set) == 1 {
		reserve = 0
	}
	if !room.fits(set, reserve) {
		return false
	}
	if len(set) < len(whole) {
		e.cutOff(pc, func(_ int, r *run) bool { return r.first > set.last() })
	}
	e.propose(pc, set, room)
	return true
}

func (e *Engine) propose(pc *parcel, set spans, room *sealRoom) {
	p := pc.runs[0].part
	pc.seal = &seal{storedSeal: storedSeal{spans: set, digest: e.pack(pc).hash.Lo}, part: p, parcel: pc}
	p.seals = append(p.seals, pc.seal)
	room.add(set)
}

// spansOf puts a batch's records in offset order, which is how a replay will
// find them, and returns the offsets that it covers.
func (e *Engine) spansOf(pc *parcel) (set spans) {
	byOffset := func(a, b *run) int { return cmp.Compare(a.first, b.first) }
	if !slices.IsSortedFunc(pc.runs, byOffset) {
		e.reorder(pc, byOffset)
	}
	for i, r := range pc.runs {
		covered := span{r.first, r.last}
		if i > 0 && pc.runs[i-1].seqEnd == r.seq {
			covered.first = pc.runs[i-1].last + 1
		}
		set = set.with(covered)
	}
	return set
}

func (e *Engine) reorder(pc *parcel, order func(a, b *run) int) {
	records := map[*run][]item{}
	frame, originals := pc.buffer.Frame(), pc.buffer.Originals()
	for _, r := range pc.runs {
		for range r.count {
			var it item
			if it.record, frame = wire.Next(frame); len(originals) > 0 {
				it.original, originals = wire.Next(originals)
			}
			records[r] = append(records[r], it)
		}
	}
	slices.SortFunc(pc.runs, order)
	var sorted aggregation.Buffer
	for _, r := range pc.runs {
		for _, it := range records[r] {
			sorted.Add(it.record, it.original)
		}
	}
	e.unpack(pc)
	e.used += sorted.Footprint() - pc.buffer.Footprint()
	pc.buffer.Release()
	pc.buffer = sorted
}
