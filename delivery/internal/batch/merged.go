package batch

import (
	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Merged ties together the records of a closed group, which are sent as one.
type Merged struct {
	aggregation.Closing
	// Size is how many records the group closed with. If a batch has fewer, they are a partial group.
	Size int

	// slot is its place in a list of groups that is being made, if that has it there.
	slot int
}

// Merges says that the store's batches are sent as one record for each group.
func (s *Store) Merges() bool { return s.cfg.Merger != nil }

// Tie puts all of a batch's records in a state and a domain, and in a closed group if merged is not nil.
func (s *Store) Tie(b *Batch, state State, d *Domain, merged *Merged) {
	if s.cfg.ByKey { // the batch is one record, which had no domain
		s.Move(b, state)
		b.keys = b.keys[:0]
		s.addKeys(b.runs[0], d)
		return
	}
	for _, r := range b.runs {
		s.leave(r)
		r.In.Domain, r.In.Merged = d, merged
		s.arrive(r, state)
	}
	s.setState(b, state)
}

// Join moves all the records of from, which is then Done, to the end of another batch.
func (s *Store) Join(into, from *Batch) {
	s.moveRuns(into, from)
	whole, isJoined := into.records.(*joined)
	if !isJoined {
		whole = &joined{}
		whole.add(into.records)
	}
	whole.add(from.records)
	into.records, from.records = whole, &joined{}
	into.Opened, into.payload = min(into.Opened, from.Opened), nil
	s.charge(into)
	s.retire(from)
}

// group is the records that a batch has of one closed group.
type group struct {
	merged *Merged
	// Its records are those from start to end, in a list that is sorted by group.
	start, end int
	// These are copies of what merged says.
	closing aggregation.Closing
	size    int
	// record is where its merged record lies in the frame. It is empty if there is none.
	recordAt, recordEnd int
}

// groupsOf lists a batch's groups in the order of their first records.
func groupsOf(b *Batch) (groups []group) {
	for _, r := range b.runs {
		m := r.In.Merged
		if m.slot >= len(groups) || groups[m.slot].merged != m {
			m.slot, groups = len(groups), append(groups, group{merged: m, closing: m.Closing, size: m.Size})
		}
		groups[m.slot].end += r.Len()
	}
	start := 0
	for i, g := range groups {
		groups[i].start, groups[i].end, start = start, start, start+g.end
	}
	return groups
}

// RankGroups numbers a batch's groups by their first records. The ranks hold until the batch changes.
func RankGroups(b *Batch) (count int, rankOf func(*Run) int) {
	return len(groupsOf(b)), func(r *Run) int { return r.In.Merged.slot }
}

// Matches says whether a rebuilt batch has that digest. A seal does not say how
// its groups closed. But all of them closed alike, so each way is tried.
func (s *Store) Matches(b *Batch, digest uint64) bool {
	if !s.Merges() {
		return s.Payload(b).Digest() == digest
	}
	for _, partial := range []bool{false, true} {
		for _, reason := range status.CloseReasons {
			for _, r := range b.runs {
				r.In.Merged.Closing = aggregation.Closing{By: string(reason), Partial: partial}
			}
			if b.payload = nil; s.Payload(b).Digest() == digest {
				return true
			}
		}
	}
	return false
}
