package sealer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Metadata with seals cannot be cut to fit. So a batch is sealed only if there
// is room for its seal now, and for its offsets once it has settled.

// reserved is room kept for a seal of one span at the held offset. Settling that
// batch shrinks the metadata, so the partition can always go on.
const reserved = 2*(1+9) + checkpoint.DigestSize

// room tracks the size of a commit's metadata while seals are added.
type room struct {
	base        int64
	limit, used int
	// final and unmerged are what will be settled once every seal is. It all lies before end.
	final    ledger.Set
	unmerged []ledger.Set
	end      int64
}

func (r *room) fits(set ledger.Set, reserve int) bool {
	if r.used+checkpoint.SetSize(set, r.base)+checkpoint.DigestSize+reserve > r.limit {
		return false
	}
	if reserve == 0 || checkpoint.MostSetSize(r.base, max(r.end, set.Last()+1))+reserve <= r.limit {
		return true
	}
	for _, sealed := range r.unmerged {
		r.final = ledger.Union(r.final, sealed)
	}
	r.unmerged = nil
	return checkpoint.SetSize(ledger.Union(r.final, set), r.base)+reserve <= r.limit
}

func (r *room) add(set ledger.Set) {
	r.used += checkpoint.SetSize(set, r.base) + checkpoint.DigestSize
	r.unmerged, r.end = append(r.unmerged, set), max(r.end, set.Last()+1)
}

// addSeals seals as many batches as fit, and puts all seals in the state. It
// returns false if the state cannot be stored for now. The last commit then
// stays true, since sending its sealed batches again changes nothing.
func (st *Stream) addSeals(state *checkpoint.State) bool {
	if st.part.Has(batch.DeadLetter) {
		for r := range st.part.Ledger.Runs() {
			if b := r.In.Batch; b.State() == batch.DeadLetter && b.Cause.BatchID != "" {
				return false // Kafka must keep its batch's seal until the DLQ has the record
			}
		}
	}
	space := room{base: state.Offset, limit: st.room(state.Offset), used: checkpoint.SetSize(state.Settled, state.Offset), final: state.Settled, end: state.End()}
	for _, s := range st.seals {
		space.add(s.Offsets)
	}
	if st.part.Phase < batch.Halted {
		if st.crowded = st.proposeAll(&space) || space.used > space.limit; st.crowded {
			st.makeRoom(&space)
		}
		if st.setStuck(0); st.crowded && st.hasFailingSeal() {
			waiting := st.part.Load(batch.Sealing)
			st.setStuck(waiting.Bytes + waiting.Spooled)
		}
	}
	for _, s := range st.seals {
		state.Seals = append(state.Seals, s.Seal)
	}
	return space.used <= space.limit
}

// proposeAll seals batches in the order of their offsets, since settling the oldest
// is what frees room. It says whether one whose turn has come was left without a seal.
func (st *Stream) proposeAll(space *room) (full bool) {
	// The oldest batch is cut to fit only if no other is about to give its room back.
	if oldest := st.part.Oldest(); st.lacksSeal(oldest) && !st.expectsRoom() {
		st.proposePrefix(oldest, space, true)
	}
	st.requests = slices.DeleteFunc(st.requests, func(b *batch.Batch) bool {
		if b.State() == batch.Done {
			delete(st.requested, b)
		}
		return !st.requested[b]
	})
	slices.SortStableFunc(st.requests, func(a, b *batch.Batch) int { return cmp.Compare(a.Runs()[0].First(), b.Runs()[0].First()) })
	aheadFull := false
	for _, b := range st.requests {
		reserve, queued := st.reserve(space), b.State().Queued()
		if queued {
			reserve += space.limit / 2 // it must leave room for the batches that it waits for
		}
		if !st.requested[b] || queued && aheadFull {
			continue
		}
		if set := st.offsetsOf(b); space.fits(set, reserve) {
			st.propose(b, set, space)
		} else if aheadFull = true; !queued {
			full = true
			break
		}
	}
	st.requests = slices.DeleteFunc(st.requests, func(b *batch.Batch) bool { return !st.requested[b] })
	return full
}

// expectsRoom says that a sealed batch is on its way to the sink, and none is failing.
func (st *Stream) expectsRoom() bool {
	return st.part.Has(batch.Ready, batch.Writing) && !st.hasFailingSeal()
}

func (st *Stream) lacksSeal(b *batch.Batch) bool {
	return b.State() == batch.Sealing && st.sealOf[b] == nil
}

// makeRoom sees to it that something will settle and so free room. It takes the
// first way that works, and fails the connector only if there is none.
func (st *Stream) makeRoom(space *room) {
	z := st.sealer
	switch oldest := st.part.Oldest(); {
	case oldest.State() == batch.Gathering, oldest.State() == batch.Open && !z.cfg.Store.Merges():
		z.cfg.Close(oldest)
	case st.part.Has(batch.Scanning, batch.Ready, batch.Writing, batch.Backoff, batch.DeadLetter), len(st.rebuilding) > 0:
		// Those records will settle by themselves.
	case space.used <= space.limit && slices.ContainsFunc(st.seals, func(s *seal) bool { return s.batch.State() == batch.Sealing }):
		// This very commit lets a batch go.
	case slices.ContainsFunc(st.requests, func(b *batch.Batch) bool { return st.lacksSeal(b) && st.proposePrefix(b, space, false) }):
		// A part of some batch fitted.
	case oldest.State() == batch.Open:
		z.cfg.Close(oldest) // only now, since a merged group that is closed early is partial
	case z.cfg.Store.Merges() && st.lacksSeal(oldest) && st.cutOldestGroup(oldest, space):
	case st.withdraw(func(s *seal) bool { return !s.durable || s.batch.State().Queued() }), z.limit.Raise():
		z.wantsCommit = true
	default:
		z.cfg.Fail(fmt.Errorf("the seals of %s do not fit in %d bytes of commit metadata; raise the brokers' offset.metadata.max.bytes, or lower aggregation.max_records",
			st.part, z.limit.Bytes()))
	}
}

// proposePrefix seals as much of a batch as fits, and splits off the rest.
func (st *Stream) proposePrefix(b *batch.Batch, space *room, holdsOffset bool) bool {
	if st.sealer.cfg.Store.Merges() {
		return st.proposeGroups(b, space)
	}
	return st.proposeOffsets(b, space, holdsOffset)
}

func (st *Stream) proposeOffsets(b *batch.Batch, space *room, holdsOffset bool) bool {
	whole := st.offsetsOf(b)
	set := whole
	for len(set) > 1 && !space.fits(set, reserved) {
		set = set[:len(set)/2]
	}
	reserve := reserved
	if holdsOffset && len(set) == 1 {
		reserve = 0
	}
	if !space.fits(set, reserve) {
		return false
	}
	if len(set) < len(whole) {
		if merged := b.Runs()[0].In.Merged; merged != nil {
			merged.By = string(status.ClosedMetadata)
		}
		st.sealer.cfg.Store.Split(b, 2, func(_ int, r *batch.Run) int {
			if r.First() > set.Last() {
				return 1
			}
			return 0
		})
	}
	st.propose(b, set, space)
	return true
}

func (st *Stream) propose(b *batch.Batch, set ledger.Set, space *room) {
	if delete(st.requested, b); b.Unscanned() { // it asks again once it has its turn, and a digest
		if b.State() == batch.Sealing {
			st.sealer.cfg.Scan(b)
		}
		return
	}
	s := &seal{Seal: checkpoint.Seal{Offsets: set, Digest: st.sealer.cfg.Store.Payload(b).Digest()}, batch: b}
	st.seals, st.sealOf[b] = append(st.seals, s), s
	space.add(set)
}

// offsetsOf first sorts the batch, since the next owner will read its records in offset order.
func (st *Stream) offsetsOf(b *batch.Batch) ledger.Set {
	st.sealer.cfg.Store.Sort(b)
	return ledger.Cover(b.Runs())
}

// Crowds says that a batch's seal takes room which the oldest batch may need.
func (st *Stream) Crowds(b *batch.Batch) bool { return st.crowded && st.sealOf[b].allowsWrite() }

func (st *Stream) hasFailingSeal() bool {
	return slices.ContainsFunc(st.seals, func(s *seal) bool { return s.batch != nil && s.batch.History.Failures() > 0 })
}

func (st *Stream) setStuck(bytes int64) {
	st.sealer.stuckBytes += bytes - st.stuckBytes
	st.stuckBytes = bytes
}

// StuckBytes returns the size of the batches that cannot be sealed until a failing one settles.
func (z *Sealer) StuckBytes() int64 { return z.stuckBytes }

// TooWide estimates whether the partition's oldest buffer must close now, to be
// sealed whole. Beside its seal, the metadata will have the offsets that settle
// among those of the other buffers, which are most when half of them have settled.
func (st *Stream) TooWide(oldest *batch.Batch) bool {
	first, spans := oldest.Runs()[0].First(), int(st.part.Load(batch.Open, batch.Waiting).Spans)
	width, room := st.part.Ledger.Position()-first, int64(st.room(first))
	own := checkpoint.EstimateSetSize(max(min(len(oldest.Runs()), spans), 1), width)
	return spans > 1 && own+checkpoint.EstimateSetSize(max(spans/2, 1), width) >= room*7/8
}
