package batch

import (
	"cmp"
	"slices"
	"sync"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// largestGuess keeps one huge result from making the next batch take that for each of its own.
const largestGuess = 1 << 10

// merger keeps the calls of a Merger from overlapping, as some are made outside events.
type merger struct {
	mu sync.Mutex
	// usualSize is a guess at a merged record's size, from the last batch.
	usualSize int
}

// Merge makes the payload of a batch of closed groups. It has all that it needs of
// the batch but its bytes, which must stay where they are until it has run.
type Merge struct {
	Batch *Batch

	store  *Store
	salt   uint64
	groups []group
	frames [][]byte
	// stretches says which group each record of the frames is in.
	stretches []stretch
	payload   *Payload
	// cancelled is guarded by the merger's lock.
	cancelled bool
}

type stretch struct{ group, records int32 }

func (s *Store) newMerge(b *Batch) *Merge {
	m := &Merge{Batch: b, store: s, salt: b.Partition().Salt, groups: groupsOf(b)}
	for _, r := range b.runs {
		if last, slot := len(m.stretches)-1, int32(r.In.Merged.slot); last >= 0 && m.stretches[last].group == slot {
			m.stretches[last].records += int32(r.Len())
		} else {
			m.stretches = append(m.stretches, stretch{slot, int32(r.Len())})
		}
	}
	parts := []storage{b.records}
	if whole, isJoined := b.records.(*joined); isJoined {
		parts = whole.parts
	}
	for _, part := range parts {
		m.frames = append(m.frames, part.Frame())
	}
	return m
}

// Unmerged says that a batch is to be given to [Store.StartMerge] before it is sealed or sent.
func (s *Store) Unmerged(b *Batch) bool { return s.cfg.MergesInTasks && s.Merges() && b.payload == nil }

// StartMerge returns a merge to be run outside any event.
func (s *Store) StartMerge(b *Batch) *Merge {
	b.merge = s.newMerge(b)
	return b.merge
}

// EndMerge takes a merge that has run. It changes nothing if the batch has lost records meanwhile.
func (s *Store) EndMerge(m *Merge) {
	if b := m.Batch; b.merge == m {
		b.merge, b.payload = nil, m.payload
		s.charge(b)
	}
}

// cancelMerge returns once no merge will read the batch's bytes.
func (s *Store) cancelMerge(b *Batch) {
	if b.merge != nil {
		s.merger.mu.Lock()
		defer s.merger.mu.Unlock()
		b.merge.cancelled, b.merge = true, nil
	}
}

// sources returns the records by group, and the index in the batch of each.
func (m *Merge) sources() (sources []wire.Record, indexes []int) {
	count := 0
	for _, s := range m.stretches {
		count += int(s.records)
	}
	sources, indexes = make([]wire.Record, count), make([]int, count)
	frame, frames, index := []byte(nil), m.frames, 0
	for _, s := range m.stretches {
		g := &m.groups[s.group]
		for range s.records {
			if len(frame) == 0 {
				frame, frames = frames[0], frames[1:]
			}
			sources[g.end], frame = wire.Next(frame)
			indexes[g.end], g.end, index = index, g.end+1, index+1
		}
	}
	return sources, indexes
}

// Run merges the groups.
func (m *Merge) Run() {
	shared := &m.store.merger
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if m.cancelled {
		return
	}
	sources, indexes := m.sources()
	merged := make([]byte, 0, shared.usualSize*len(m.groups))
	var faults map[int]string
	for i := range m.groups {
		g := &m.groups[i]
		g.closing.Partial = g.closing.Partial || g.end-g.start < g.size
		var errs []error
		g.recordAt = len(merged)
		merged, errs = mergeOrBlame(m.store.cfg.Merger, merged, sources[g.start:g.end], g.closing)
		g.recordEnd = len(merged)
		for n, err := range errs {
			if faults == nil {
				faults = map[int]string{}
			}
			if err != nil {
				faults[indexes[g.start+n]] = err.Error()
			}
		}
	}
	shared.usualSize = min(len(merged)/len(m.groups)*9/8, largestGuess)
	m.payload = m.arrange(merged, indexes)
	m.payload.faults = faults
}

// arrange makes the payload of the merged records. Those of a single partition
// go in offset order, which the partition's next owner arrives at too.
func (m *Merge) arrange(merged []byte, indexes []int) *Payload {
	groups := m.groups
	var ranks []int // of the groups that have a record, in the order of the frame
	for rank, g := range groups {
		if g.recordEnd > g.recordAt {
			ranks = append(ranks, rank)
		}
	}
	recordOf := func(rank int) wire.Record { return merged[groups[rank].recordAt:groups[rank].recordEnd] }
	sent := slices.Clone(ranks)
	if m.store.cfg.SinglePartition {
		slices.SortStableFunc(sent, func(x, y int) int { return cmp.Compare(recordOf(x).Offset(), recordOf(y).Offset()) })
	}
	frame, into, order := make([]byte, 0, len(merged)), slices.Repeat([]int{NotSent}, len(indexes)), make([]int, len(sent))
	for at, rank := range sent {
		frame = append(frame, recordOf(rank)...)
		order[at], _ = slices.BinarySearch(ranks, rank)
		for _, index := range indexes[groups[rank].start:groups[rank].end] {
			into[index] = at
		}
	}
	payload := NewPayload(frame, len(sent), m.salt)
	payload.into, payload.order = into, order
	payload.ID() // while outside any event
	return payload
}
