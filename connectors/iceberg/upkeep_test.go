package iceberg

import (
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
)

// history has ten appends a second apart, whose ids are their sequence numbers, and keeps them for three seconds.
func history() *catalog.Metadata {
	m := &catalog.Metadata{LastSequence: 10, Properties: map[string]string{maxAgeProperty: "3000"}, Refs: map[string]catalog.Ref{catalog.Main: {SnapshotID: 10}}}
	for id := int64(1); id <= 10; id++ {
		m.Snapshots = append(m.Snapshots, catalog.Snapshot{ID: id, ParentID: new(id - 1), Sequence: id, Millis: 1000 * id, RawSummary: []byte(`{"operation":"append"}`)})
	}
	return m
}

func TestOnlyHistoryThatNothingElseNeedsExpires(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*catalog.Metadata)
		want   int
	}{
		"as it is":            {func(*catalog.Metadata) {}, 6},
		"no age":              {func(m *catalog.Metadata) { clear(m.Properties) }, 0},
		"shared files":        {func(m *catalog.Metadata) { m.Properties["gc.enabled"] = "false" }, 0},
		"shared files, typed": {func(m *catalog.Metadata) { m.Properties["gc.enabled"] = "False" }, 0},
		"a least count":       {func(m *catalog.Metadata) { m.Properties["history.expire.min-snapshots-to-keep"] = "8" }, 2},
		"the branch's age": {func(m *catalog.Metadata) {
			m.Refs[catalog.Main] = catalog.Ref{SnapshotID: 10, MaxSnapshotAge: new(int64(7000))}
		}, 2},
		"a tag":               {func(m *catalog.Metadata) { m.Refs["audit"] = catalog.Ref{SnapshotID: 2} }, 0},
		"a rollback":          {func(m *catalog.Metadata) { m.Refs[catalog.Main] = catalog.Ref{SnapshotID: 3} }, 0},
		"a fork":              {func(m *catalog.Metadata) { m.Snapshots[8].ParentID = new(int64(2)) }, 0},
		"a compaction at 5th": {func(m *catalog.Metadata) { m.Snapshots[4].RawSummary = []byte(`{"operation":"replace"}`) }, 3},
	} {
		m := history()
		c.change(m)
		if old, _ := expirable(m, time.UnixMilli(10_000)); len(old) != c.want {
			t.Errorf("%s: %d snapshots expire, want %d", name, len(old), c.want)
		}
	}
}

func TestFateOfACommitIsReadFromTheTable(t *testing.T) {
	m := history()
	m.Snapshots = m.Snapshots[4:]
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
		{99, 11, 403, lost},
	} {
		a := &attempt{snapshot: &catalog.Snapshot{ID: c.id, ParentID: new(c.sequence - 1), Sequence: c.sequence}, status: c.status}
		if got := a.fateIn(m); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
