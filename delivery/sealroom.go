package delivery

import (
	"fmt"
	"slices"
)

// sealReserve is room kept for one plain seal at the held offset. Settling
// that seal shrinks the metadata, so the partition always gets on.
const sealReserve = 2*(1+9) + digestSize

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
	case e.withdrawSeals(p, func(s *seal) bool { return !s.durable || s.parcel.state == stateWaiting }):
		e.wantsCommit = true
	case e.metadataLimit < e.largestPossible:
		e.metadataLimit, e.wantsCommit = e.largestPossible, true
	default:
		e.fail(fmt.Errorf("the seals of %s do not fit in %d bytes of commit metadata; raise the brokers' offset.metadata.max.bytes, or lower aggregation.max_records",
			p, e.metadataLimit))
	}
}

// blocker returns the run that keeps the partition's held offset from moving.
// That is the oldest, unless a failing batch has the room that its seal needs,
// or is the half that goes before it.
func (p *Partition) blocker() *run {
	head := p.head.parcel
	for r := p.head; r != nil; r = r.next {
		hasRoom := p.crowded && head.state == stateSealing && r.parcel.seal.allowsWrite()
		if r.parcel.failures > 0 && (hasRoom || head.state == stateBehind && r.parcel.precedes(head)) {
			return r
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
