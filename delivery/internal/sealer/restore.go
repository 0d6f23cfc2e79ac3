package sealer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

// Open starts a new partition, with its ledger and salt, from its last commit.
// If committed is false there is none, and last.Offset is only where to start.
func (z *Sealer) Open(p *batch.Partition, last Commit, committed bool) *Stream {
	st := &Stream{sealer: z, part: p, commits: commits{committed: -1, changed: true}}
	z.streams[p] = st
	var stored checkpoint.State
	if committed {
		stored = st.read(last)
	}
	p.Ledger, p.Salt = ledger.New[batch.Place](last.Offset, stored.Settled), z.cfg.Salt
	p.SettledBefore = stored.End()
	if !z.cfg.ExactlyOnce {
		return st
	}
	st.sealOf, st.requested = map[*batch.Batch]*seal{}, map[*batch.Batch]bool{}
	for st.lineage = stored.Lineage; st.lineage == 0; {
		st.lineage = z.cfg.Random.Uint64()
	}
	for _, restored := range stored.Seals {
		st.seals = append(st.seals, &seal{Seal: restored, durable: true, sent: true, inDoubt: true, rebuilding: true})
		st.restoredEnd = max(st.restoredEnd, restored.Offsets.Last()+1)
	}
	p.Salt, st.rebuilding = st.lineage, slices.Clone(st.seals)
	return st
}

// read returns what a commit's metadata says, or an empty state if it is another
// program's or left from before a reset. Everything is then delivered.
func (st *Stream) read(last Commit) checkpoint.State {
	z := st.sealer
	st.committed, st.metadata = last.Offset, last.Metadata
	stored, err := checkpoint.Decode(st.part.Name, last.Metadata)
	if errors.Is(err, checkpoint.ErrUnreadable) && z.cfg.ExactlyOnce {
		st.part.Phase, st.frozen = batch.Halted, true
		z.cfg.Fail(fmt.Errorf("the commit of %s has metadata that is damaged or from a newer Holdfast, so its sealed batches cannot be sent again as they were; "+
			"run the newer version, or run once with delivery.guarantee: at_least_once, which may repeat records", st.part))
	}
	if err != nil || stored.Offset != last.Offset || stored.Topic.Differs(st.part.Topic) {
		return checkpoint.State{}
	}
	z.limit.Accepted(len(last.Metadata))
	return stored
}

// Rebuilding says that some records which an earlier owner sealed are yet to be read.
func (st *Stream) Rebuilding() bool { return len(st.rebuilding) > 0 }

// Lacks says that a batch is a restored one, and some of its records are yet to be read.
func (st *Stream) Lacks(b *batch.Batch) bool { return st.sealOf[b] != nil && st.sealOf[b].rebuilding }

// BatchFor returns the batch that an earlier owner sealed an offset in, or nil.
// For its first record the batch is made, in that record's group.
func (st *Stream) BatchFor(offset int64, group xxh3.Uint128) *batch.Batch {
	for _, s := range st.rebuilding {
		if !s.Offsets.Contains(offset) {
			continue
		}
		if s.batch == nil {
			s.batch = st.sealer.cfg.Store.New(batch.Sealing, group)
			s.batch.Complete, st.sealOf[s.batch] = true, s
		}
		return s.batch
	}
	return nil
}

// FinishRebuilding submits the restored batches whose offsets have all been
// read. It fails the connector if one did not come out as it was sealed.
func (st *Stream) FinishRebuilding() {
	z := st.sealer
	st.rebuilding = slices.DeleteFunc(st.rebuilding, func(s *seal) bool {
		if s.Offsets.Last() >= st.part.Ledger.Position() {
			return false
		}
		if s.unchecked = s.batch != nil && s.batch.Unscanned(); s.unchecked || st.check(s) {
			if s.rebuilding = false; s.batch.State() == batch.Sealing {
				z.Submit(s.batch)
			}
		}
		return true
	})
}

// check says whether a rebuilt batch is as it was sealed, and fails the connector if not.
func (st *Stream) check(s *seal) bool {
	if s.batch != nil && st.sealer.cfg.Store.Matches(s.batch, s.Digest) {
		return true
	}
	st.frozen = true
	st.sealer.cfg.Fail(fmt.Errorf("the batch sealed for %s offsets %d to %d no longer comes out the same, so sending it again could repeat or lose records: "+
		"its format, transforms or strategy changed, the schema registry now answers differently, or compaction removed some of it; "+
		"restore the config until the batch is delivered, or run once with delivery.guarantee: at_least_once, which may repeat it",
		st.part, s.Offsets[0].First, s.Offsets.Last()))
	return false
}

// SkipTo gives up the restored seals that need records which the log has lost,
// from the ledger's position up to offset. What was read of them is sealed anew.
func (st *Stream) SkipTo(offset int64) {
	lost := func(span ledger.Span) bool { return span.First < offset && span.Last >= st.part.Ledger.Position() }
	st.rebuilding = slices.DeleteFunc(st.rebuilding, func(s *seal) bool {
		if !slices.ContainsFunc(s.Offsets, lost) {
			return false
		}
		st.reseal(s)
		return true
	})
}
