package merging

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/status"
)

type restoredGroup struct {
	in *batch.Batch
	id xxh3.Uint128
}

// Restore puts a record in the batch that an earlier owner sealed it in, and in its
// group there. That group ends where close_when or max_records ended it before.
func (m *Merges) Restore(b *batch.Batch, record *batch.Record, group xxh3.Uint128) {
	groups, key := m.restoring[record.Partition], restoredGroup{b, group}
	if groups == nil {
		groups = map[restoredGroup]*batch.Merged{}
		m.restoring[record.Partition] = groups
	}
	if groups[key] == nil {
		// The digest will tell how it closed, unless the log has lost the rest of the batch.
		groups[key] = &batch.Merged{Closing: aggregation.Closing{By: string(status.ClosedDrain), Partial: true}}
	}
	record.Merged, record.Domain = groups[key], m.domainOf(group)
	if record.Merged.Size++; record.Closes || record.Merged.Size >= m.cfg.Limits.MaxRecords {
		delete(groups, key)
	}
	if record.Domain != nil {
		record.Domain.Buffer = nil
	}
	m.Remembered(group, record.Closes)
	m.store.Add(b, record)
}

// Restored is told that a partition has no more sealed records to come.
func (m *Merges) Restored(p *batch.Partition) { delete(m.restoring, p) }
