package outcome

import (
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
)

// mostParts finds one record among a thousand in two splits.
const mostParts = 32

// split cuts a batch, whose write took so long, to find the records at fault.
//
// Halves need the fewest writes. Under exactly-once, though, each split waits for a
// commit. So all the parts are sealed in that one commit where they can be, and the
// slower a commit is than a write, the more parts there are.
func (h *Handler) split(b *batch.Batch, took time.Duration) {
	payload, count := h.Store.Payload(b), 2
	together := h.Sealed && !payload.Folded() && (!h.ByKey || keysAreDistinct(b))
	if together {
		count = min(max(int(h.Sealer.CommitTime()/max(took, 1)), 2), mostParts, payload.Count)
	}
	h.Totals.Splits++
	b.History.Reset(true)
	partOf := func(index int, _ *batch.Run) int { return payload.PartOf(index, count) }
	if records := b.Records().Len(); payload.Folded() && h.Store.MustStayInOrder(b) {
		// Nothing of it is written, so each half may be folded on its own.
		partOf = func(index int, _ *batch.Run) int { return index * count / records }
	}
	parts := h.Store.Split(b, count, partOf)
	if h.Sealer.Submit(b); together {
		for _, later := range parts[1:] {
			h.Sealer.Expect(later)
		}
	}
}

// keysAreDistinct says that no two records must be kept in order. That matters
// under ordering by key, where a partition's next owner sends all sealed batches at once.
func keysAreDistinct(b *batch.Batch) bool {
	seen := map[*batch.Domain]bool{}
	for _, d := range b.Domains() {
		if d != nil && seen[d] {
			return false
		}
		seen[d] = true
	}
	return true
}
