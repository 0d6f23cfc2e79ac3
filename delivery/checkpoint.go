package delivery

import (
	"sort"
	"time"
)

// Checkpoint is what to commit for one partition.
type Checkpoint struct {
	Partition *Partition
	Offset    int64
	Metadata  string

	serial uint64
}

// WantsCommit says that batches are waiting for a commit, which should
// therefore not wait for the interval.
func (e *Engine) WantsCommit() bool { return e.wantsCommit }

// Checkpoints returns what has changed since Kafka's last acknowledgement.
// Commit one call's checkpoints before asking for more.
func (e *Engine) Checkpoints(now time.Time) (checkpoints []Checkpoint) {
	e.setTime(now)
	e.wantsCommit = false
	for _, p := range e.partitions {
		if !p.changed || p.frozen {
			continue
		}
		stored, ok := e.stateToStore(p)
		if !ok {
			continue
		}
		metadata := encodeMetadata(p.name, stored)
		if len(metadata) > e.metadataLimit && !e.cfg.ExactlyOnce {
			metadata = ""
		}
		if stored.offset == p.committed && metadata == p.metadata && !p.inDoubt && !p.hasProposals() {
			p.changed = p.unsealed.len() > 0
			continue
		}
		p.serial++
		p.inDoubt = true
		checkpoints = append(checkpoints, Checkpoint{Partition: p, Offset: stored.offset, Metadata: metadata, serial: p.serial})
	}
	e.releaseDomains()
	return checkpoints
}

func (e *Engine) stateToStore(p *Partition) (storedState, bool) {
	stored := storedState{offset: p.held(), topicTag: p.topicTag, lineage: p.lineage}
	stored.settled = e.settledBeyond(p, stored.offset)
	if e.cfg.ExactlyOnce {
		return e.addSeals(p, stored)
	}
	// Cutting the newest part repeats records, each key's in order, and loses none.
	room := e.payloadRoom(stored.offset)
	keep := sort.Search(len(stored.settled), func(n int) bool { return stored.settled[:n+1].encodedSize(stored.offset) > room })
	stored.settled = stored.settled[:keep]
	return stored, true
}

// settledBeyond returns the offsets from held on that a successor may skip.
func (e *Engine) settledBeyond(p *Partition, held int64) (settled spans) {
	from, seq := held, p.seq
	if p.head != nil {
		seq = p.head.seq
	}
	for r := p.head; r != nil; r = r.next {
		if r.seq != seq {
			settled = settled.with(span{from, r.first - 1})
		}
		if r.parcel.state == stateLetter && e.cfg.Ordering != Unordered && !e.cfg.ExactlyOnce {
			// The sink may take it next time, and it must not then be the last word.
			return settled
		}
		from, seq = r.last+1, r.seqEnd
	}
	if seq != p.seq {
		settled = settled.with(span{from, p.position - 1})
	}
	for _, remembered := range p.remembered {
		settled = settled.with(span{max(remembered.first, held, p.position), remembered.last})
	}
	return settled
}

// Committed takes Kafka's acknowledgement of a checkpoint. After any other
// answer, or none, the next call to [Engine.Checkpoints] makes a new one.
func (e *Engine) Committed(now time.Time, c Checkpoint) {
	e.setTime(now)
	p := c.Partition
	if p.dropped || c.serial != p.serial {
		return
	}
	p.committed, p.metadata, p.inDoubt = c.Offset, c.Metadata, false
	e.noteAccepted(c.Metadata)
	e.confirmSeals(p)
}

func (e *Engine) noteAccepted(metadata string) {
	e.largestAccepted = max(e.largestAccepted, len(metadata))
	e.metadataLimit = max(e.metadataLimit, len(metadata))
	e.largestPossible = max(e.largestPossible, len(metadata))
}

// TooLarge takes Kafka's refusal of a checkpoint's metadata for its size.
func (e *Engine) TooLarge(c Checkpoint) {
	size := len(c.Metadata)
	if e.largestAccepted >= size {
		e.largestAccepted = 0 // the broker's limit has been lowered
	}
	e.largestPossible = min(e.largestPossible, size-1)
	e.metadataLimit = min(e.metadataLimit, max(e.largestAccepted, size*3/4))
	e.withdrawSeals(c.Partition, func(s *seal) bool { return !s.durable })
	e.wantsCommit = true
}
