package delivery

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

func (e *Engine) restoreSeals(p *Partition, stored storedState) {
	p.lineage = stored.lineage
	for _, restored := range stored.seals {
		// It has a parcel of its own only once its first record is back.
		p.seals = append(p.seals, &seal{storedSeal: restored, part: p, parcel: e.limbo, durable: true, sent: true, inDoubt: true, rebuilding: true})
		p.restoredEnd = max(p.restoredEnd, restored.spans.last()+1)
	}
	p.rebuilding = slices.Clone(p.seals)
}

// rebuild puts a record back in the batch that an earlier owner sealed it in.
// It returns false if there is none.
func (e *Engine) rebuild(it *item, group xxh3.Uint128) bool {
	p, offset := it.part, it.record.Offset()
	at := slices.IndexFunc(p.rebuilding, func(s *seal) bool { return s.spans.contains(offset) })
	if at < 0 {
		return false
	}
	s := p.rebuilding[at]
	if s.parcel == e.limbo {
		s.parcel = e.newParcel(stateSealing, group, e.now)
		s.parcel.seal, s.parcel.complete = s, true
	}
	pc := s.parcel
	// The first record's group stands for all, in case group_by has changed.
	if it.domain = e.domainOf(it, pc.group); it.domain != nil {
		if e.cfg.Ordering == ByPartition && len(pc.runs) == 0 && !it.domain.idle() {
			pc.state = stateWaiting
			e.enqueue(it.domain, pc)
		}
		e.closeHolder(it.domain)
	}
	e.place(pc, it, p.tail)
	return true
}

// finishRebuilding lets go the restored batches whose offsets have all been
// read, if each came out as it was sealed.
func (e *Engine) finishRebuilding(p *Partition) {
	p.rebuilding = slices.DeleteFunc(p.rebuilding, func(s *seal) bool {
		if s.spans.last() >= p.position {
			return false
		}
		if s.parcel == e.limbo || e.pack(s.parcel).hash.Lo != s.digest {
			p.frozen = true
			e.fail(fmt.Errorf("the batch sealed for %s offsets %d to %d no longer comes out the same, so sending it again could repeat or lose records: "+
				"its format, transforms or strategy changed, the schema registry now answers differently, or compaction removed some of it; "+
				"restore the config until the batch is delivered, or run once with delivery.guarantee: at_least_once, which may repeat it",
				p, s.spans[0].first, s.spans.last()))
			return true
		}
		if s.rebuilding = false; s.parcel.state == stateSealing {
			e.close(s.parcel)
		}
		return true
	})
}
