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

// seal fixes a batch's records.
type seal struct {
	storedSeal
	part   *Partition
	parcel *parcel
	// durable says that Kafka has it, in a commit that lets it be written.
	durable bool
	// sent says that some worker may have written the batch.
	sent bool
	// inDoubt says that an attempt which has ended may have stored it.
	inDoubt bool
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
	// restoredEnd is the offset after the last that an earlier owner sealed.
	restoredEnd int64
	// crowded says that the last checkpoint had no room for a seal that is due.
	crowded bool
}

func (s *seal) allowsWrite() bool { return s != nil && s.durable && !s.rebuilding }

func (s *seal) isRebuilding() bool { return s != nil && s.rebuilding }

func (s *seal) forSink() *connectors.Seal {
	if s == nil {
		return nil
	}
	p := s.part
	return &connectors.Seal{
		Stream:  fmt.Sprintf("%s-%d-%016x", p.name.Topic, p.name.Partition, p.lineage),
		Last:    s.spans.last(),
		Floor:   max(p.committed, 0),
		InDoubt: s.inDoubt,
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

// awaitNextCommit keeps back the batches whose turn has not come, after one was
// given up unwritten. While Kafka has that one's seal, a successor would send
// it again, and the sink might then take it, after later records of its keys.
func (p *Partition) awaitNextCommit() {
	p.serial++ // a commit on its way still has that seal
	for _, s := range p.seals {
		if s.rebuilding || s.parcel.state == stateWaiting {
			s.durable = false
		}
	}
}

func (e *Engine) confirmSeals(p *Partition) {
	for _, s := range p.seals {
		if !s.durable {
			if s.durable = true; s.parcel.state == stateSealing && !s.rebuilding {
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
		if s.sent || !picks(s) {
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
