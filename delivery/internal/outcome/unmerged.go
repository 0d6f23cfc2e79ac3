package outcome

import (
	"fmt"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/dlq"
)

// Ready is given each batch that may be written.
func (h *Handler) Ready(b *batch.Batch) {
	if !h.Withhold(b) {
		h.Dispatcher.Add(b)
	}
}

// Withhold keeps a batch from the sink if its merging has failed so that it must, and says whether it did.
func (h *Handler) Withhold(b *batch.Batch) bool {
	switch {
	case h.Store.Merges() && !h.HasDLQ && h.Store.Payload(b).HasFaults():
		h.stopAtFault(b)
	case h.hasNothingToSend(b):
		// It becomes letters in the next event, since the caller may be going through the seals.
		h.Store.Move(b, batch.Backoff)
		h.retries.Set(&b.Timer, b, h.Store.Now())
	default:
		return false
	}
	return true
}

func (h *Handler) hasNothingToSend(b *batch.Batch) bool {
	return h.Store.Merges() && h.Store.Payload(b).Count == 0
}

// stopAtFault fails the connector before anything of the batch is written, so
// that its groups are still whole once the merge is mended.
func (h *Handler) stopAtFault(b *batch.Batch) {
	h.Store.Move(b, batch.Backoff)
	cursor := batch.Cursor{Frame: b.Records().Frame()}
	for index := range b.Records().Len() {
		record, _ := cursor.Next()
		if message, failed := h.Store.Payload(b).Fault(index); failed {
			b.History.LastError = message
			h.Fail(fmt.Errorf("the record at %s/%d offset %d cannot be merged (%s), and there is no DLQ; mend the cause, or set dlq.topic and reload",
				record.SourceTopic(), record.Partition(), record.Offset(), message))
			return
		}
	}
}

// unmerged returns the letters for the record at index if it could not be merged, and otherwise nil.
func (s *sorter) unmerged(index int) *batch.Batch {
	message, failed := s.payload.Fault(index)
	if !failed {
		return nil
	}
	return s.with(message, dlq.Cause{Stage: dlq.StageTransform, Kind: dlq.KindMerge, Message: message, BatchID: s.payload.ID()})
}
