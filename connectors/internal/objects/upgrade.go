package objects

import (
	"context"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
)

// formerRecords returns a copy of the batch's records, changed so that they encode to the bytes
// that the first release wrote. That release may have stored this sealed batch just before an
// upgrade. It returns nil if the batch cannot have been stored, or if the bytes would be the same.
func (s *Sink) formerRecords(batch *connectors.Batch) []connectors.Record {
	if batch.Seal == nil || !batch.Seal.InDoubt {
		return nil
	}
	records, differ := slices.Clone(batch.Records), false
	for i := range records {
		differ = s.Encoder.Backdate(&records[i]) || differ
	}
	if !differ {
		return nil
	}
	return records
}

// findFormer reports whether the store holds a part in the first release's encoding. If so, the
// part counts as written.
func (s *Sink) findFormer(ctx context.Context, batch *connectors.Batch, records []connectors.Record, part *parts.Part) (found bool, err error) {
	if records == nil {
		return false, nil
	}
	former := &connectors.Batch{Records: records}
	data, kept, err := s.Encoder.Encode(nil, former, slices.Clone(part.Indexes))
	if err != nil || len(kept) == 0 {
		return false, err
	}
	name, err := s.nameOf(batch, &parts.Part{Variant: part.Variant, Indexes: kept})
	if err != nil {
		return false, err
	}
	if found, err = s.Store.Holds(ctx, name, data); !found {
		return false, err
	}
	for index, outcome := range former.Marks() {
		batch.Mark(index, outcome)
	}
	part.Indexes = kept
	// Its writer may have died before making it durable.
	return true, s.Store.Create(ctx, name, data)
}
