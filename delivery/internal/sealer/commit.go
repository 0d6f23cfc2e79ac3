package sealer

import (
	"slices"
	"sort"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

// commits is what Kafka has of a partition, and what it has been offered.
type commits struct {
	// committed and metadata are the last commit that Kafka acknowledged. The offset is -1 before the first.
	committed int64
	metadata  string
	// serial numbers the checkpoints. Only the newest one's acknowledgement counts.
	serial  uint64
	offered time.Duration // when the newest was made
	// unanswered says that the newest one may or may not be in Kafka.
	unanswered bool
	// A checkpoint is worth building if changed is set, or the ledger's Changes differs from seen.
	changed bool
	seen    uint64
	// frozen keeps the commit as it is, because its seals cannot be honoured.
	frozen bool
}

// Commit is one checkpoint.
type Commit struct {
	Offset   int64
	Metadata string
	Serial   uint64
}

// WantsCommit says that a batch waits for a commit.
func (z *Sealer) WantsCommit() bool { return z.wantsCommit }

// BeginCommit is called before the partitions are asked for their checkpoints.
func (z *Sealer) BeginCommit() { z.wantsCommit = false }

// CommitTime returns how long the last commit took.
func (z *Sealer) CommitTime() time.Duration { return z.commitTime }

// Offset returns the committed offset, or -1.
func (st *Stream) Offset() int64 { return st.committed }

// Held returns the offset that may be committed. That is the ledger's, unless a
// restored seal begins before any of its records has been read again.
func (st *Stream) Held() int64 {
	held := st.part.Ledger.Held()
	for _, s := range st.seals {
		held = min(held, s.Offsets[0].First)
	}
	return held
}

// Checkpoint returns what to commit, or false if there is nothing new.
func (st *Stream) Checkpoint() (Commit, bool) {
	z, records := st.sealer, &st.part.Ledger
	if st.frozen || !st.changed && st.seen == records.Changes() {
		return Commit{}, false
	}
	state := checkpoint.State{Offset: st.Held(), Topic: st.part.Topic, Lineage: st.lineage}
	var stop func(*batch.Run) bool
	if z.cfg.Ordered && !z.cfg.ExactlyOnce && !z.cfg.Store.Merges() && st.part.Has(batch.Repeat, batch.DeadLetter) {
		// After a crash the sink may accept a repeat, or a record that was on its way to the DLQ.
		// The later records must then be sent again too, or it would overwrite them. Merged
		// groups are spared that, since the ends of delivered ones would be merged again alone.
		stop = func(r *batch.Run) bool {
			return r.In.Batch.State() == batch.Repeat || r.In.Batch.State() == batch.DeadLetter
		}
	}
	state.Settled = records.SettledBeyond(state.Offset, stop)
	if !z.cfg.ExactlyOnce {
		state.Settled = cutToFit(state.Settled, state.Offset, st.room(state.Offset))
	} else if !st.addSeals(&state) {
		return Commit{}, false
	}
	metadata := checkpoint.Encode(st.part.Name, state)
	if len(metadata) > z.limit.Bytes() && !z.cfg.ExactlyOnce {
		metadata = ""
	}
	proposes := slices.ContainsFunc(st.seals, func(s *seal) bool { return !s.durable })
	if state.Offset == st.committed && metadata == st.metadata && !st.unanswered && !proposes {
		st.changed, st.seen = len(st.requests) > 0, records.Changes()
		return Commit{}, false
	}
	st.serial, st.offered = st.serial+1, z.cfg.Store.Now()
	st.unanswered = true
	return Commit{Offset: state.Offset, Metadata: metadata, Serial: st.serial}, true
}

// cutToFit drops the newest settled offsets. The next owner then repeats those
// records, each key's in order, and loses none.
func cutToFit(settled ledger.Set, base int64, room int) ledger.Set {
	keep := sort.Search(len(settled), func(n int) bool { return checkpoint.SetSize(settled[:n+1], base) > room })
	return settled[:keep]
}

func (st *Stream) room(offset int64) int {
	return st.sealer.limit.Room(offset, st.sealer.cfg.ExactlyOnce)
}

// NearlyFull estimates whether the settled offsets take three quarters of the metadata's room.
func (st *Stream) NearlyFull() bool {
	records := &st.part.Ledger
	// An open buffer at the held offset needs more records to close, not fewer. So may
	// the buffer that a repeat waits for.
	if oldest := st.part.Oldest().State(); records.Holes() == 0 || records.HasLoose() || oldest <= batch.Gathering || oldest == batch.Repeat {
		return false
	}
	room := int64(st.room(records.Held()))
	return room > 0 && checkpoint.EstimateSetSize(records.Holes(), records.Position()-records.Held()) >= room*3/4
}

// CommitsAll estimates whether a commit will have all that has settled, once the writes in flight have ended.
func (st *Stream) CommitsAll() bool {
	p, settling := st.part, st.part.Load(batch.Writing, batch.DeadLetter)
	if st.sealer.cfg.ExactlyOnce || settling.Records == 0 && p.SettledBefore <= p.Ledger.Held() {
		return true
	}
	size := checkpoint.EstimateSetSize(p.Ledger.Holes()+int(settling.Spans)+1, p.Ledger.Position()-p.Ledger.Held())
	return !p.Ledger.HasLoose() && size < int64(st.room(p.Ledger.Held()))*3/4
}

// Committed takes Kafka's acknowledgement, which lets the commit's sealed batches be written.
func (st *Stream) Committed(c Commit) {
	if st.part.Phase == batch.Dropped || c.Serial != st.serial {
		return
	}
	if st.unanswered {
		st.sealer.commitTime = st.sealer.cfg.Store.Now() - st.offered
	}
	st.committed, st.metadata, st.unanswered = c.Offset, c.Metadata, false
	st.sealer.limit.Accepted(len(c.Metadata))
	st.confirmSeals()
}

func (st *Stream) confirmSeals() {
	for _, s := range st.seals {
		if !s.durable {
			if s.durable = true; s.batch.State() == batch.Sealing && s.allowsWrite() {
				st.sealer.cfg.Ready(s.batch)
			}
		}
	}
}

// TooLarge takes Kafka's refusal of metadata of that size.
func (st *Stream) TooLarge(size int) {
	st.sealer.limit.Refused(size)
	st.withdraw(func(s *seal) bool { return !s.durable })
	st.sealer.wantsCommit = true
}
