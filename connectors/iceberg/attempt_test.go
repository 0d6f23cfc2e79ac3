package iceberg

import (
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
)

func TestFateOfACommitIsReadFromTheTable(t *testing.T) {
	// Of ten snapshots, whose ids are their sequence numbers, the first four have expired.
	m := &catalog.Metadata{LastSequence: 10, Refs: map[string]catalog.Ref{catalog.Main: {SnapshotID: 10}}}
	for id := int64(5); id <= 10; id++ {
		m.Snapshots = append(m.Snapshots, catalog.Snapshot{ID: id, ParentID: new(id - 1), Sequence: id})
	}
	for _, c := range []struct {
		id, sequence int64
		status       int
		want         fate
	}{
		{7, 7, 409, landed},
		{99, 7, 0, lost},
		{99, 3, 409, unknown},
		{99, 11, 502, pending},
		{99, 11, 409, pending}, // the table that was read may be stale
		{99, 11, 429, pending},
		{99, 11, 403, lost},
	} {
		a := &attempt{snapshot: &catalog.Snapshot{ID: c.id, ParentID: new(c.sequence - 1), Sequence: c.sequence}, status: c.status}
		if got := a.fateIn(m); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
