package outcome

import (
	"errors"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Skip is an operator's order to make a dead letter of the first record of a run.
type Skip struct {
	Partition  *batch.Partition
	Offset     int64
	WholeBatch bool
}

// Skip carries out an order for a batch that has been tried. If the batch is
// being written, the order waits for that attempt to fail.
func (h *Handler) Skip(b *batch.Batch, order Skip) (status.Skipped, error) {
	if h.Sealed && !order.WholeBatch && h.Store.Payload(b).Count > 1 {
		return status.Skipped{}, errors.New("a sealed batch may already be written, and cutting it could repeat its other records; skip the whole batch, with --batch")
	}
	skipped, picks := status.Skipped{Pending: b.State() == batch.Writing}, h.covered(b, order)
	for index := range b.Records().Len() {
		if picks(index) {
			skipped.Records++
		}
	}
	if skipped.Pending {
		h.skips[b] = order
	} else {
		h.applySkip(b, order)
	}
	return skipped, nil
}

// covered says which of a batch's records an order covers: the one named, with
// any that it replaces or that replaces it. It is nil if the record is not in the batch.
func (h *Handler) covered(b *batch.Batch, order Skip) func(index int) bool {
	named := 0
	for _, r := range b.Runs() {
		if r.In.Partition == order.Partition && r.First() == order.Offset {
			if order.WholeBatch {
				return everyRecord
			}
			payload := h.Store.Payload(b)
			return func(index int) bool { return payload.SentAs(index) == payload.SentAs(named) }
		}
		named += r.Len()
	}
	return nil
}

// applySkip says whether the order, which may be empty, applied. What is left
// of the batch then goes again at once.
func (h *Handler) applySkip(b *batch.Batch, order Skip) bool {
	picks := h.covered(b, order)
	if picks == nil {
		return false
	}
	h.Sealer.Unseal(b)
	b.History.LastError = "skipped by an operator after: " + b.History.LastError
	if h.deadLetter(b, dlq.KindSkipped, h.Store.Payload(b).ID(), picks); b.State() == batch.Backoff {
		b.History.Reset(false)
		h.Sealer.Submit(b)
	} else if b.State() == batch.Ready {
		h.Withhold(b)
	}
	return true
}
