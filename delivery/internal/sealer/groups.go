package sealer

import (
	"slices"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

// A batch of merged groups whose seal does not fit is cut between groups. Only
// when nothing else can move is a group itself cut, into two partial ones.

// reserve returns the room that a seal must leave. A merged group is seldom one
// span, so more is kept for the one at the held offset.
func (st *Stream) reserve(space *room) int {
	if st.sealer.cfg.Store.Merges() {
		return max(reserved, space.limit/32)
	}
	return reserved
}

// proposeGroups seals as many of a batch's oldest groups as fit, and splits off the rest.
func (st *Stream) proposeGroups(b *batch.Batch, space *room) bool {
	set := st.offsetsOf(b)
	count, rankOf := batch.RankGroups(b)
	for runs := slices.Clone(b.Runs()); !space.fits(set, st.reserve(space)); set = ledger.Cover(runs) {
		if count /= 2; count == 0 {
			return false
		}
		runs = slices.DeleteFunc(runs, func(r *batch.Run) bool { return rankOf(r) >= count })
	}
	st.keepGroups(b, count)
	st.propose(b, set, space)
	return true
}

// cutOldestGroup seals as much of the group at the held offset as fits.
func (st *Stream) cutOldestGroup(b *batch.Batch, space *room) bool {
	st.sealer.cfg.Store.Sort(b)
	st.keepGroups(b, 1)
	return st.proposeOffsets(b, space, true)
}

// keepGroups leaves a sorted batch with that many of its oldest groups.
func (st *Stream) keepGroups(b *batch.Batch, count int) {
	if all, rankOf := batch.RankGroups(b); count < all {
		st.sealer.cfg.Store.Split(b, 2, func(_ int, r *batch.Run) int { return min(rankOf(r)/count, 1) })
	}
}
