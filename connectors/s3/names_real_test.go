//go:build real

package s3

import (
	"maps"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// Amazon takes such a key, but a store that keeps objects as files does not.
func TestRealALongSegmentRejectsOnlyItsRecord(t *testing.T) {
	for _, settings := range []string{`{}`, `{"conditional_writes": false}`} {
		store := newRealStore(t)
		sink := store.open(t, `{"name": "{key}-{key}-{batch_id}.{ext}"}`, settings)
		long := strings.Repeat("k", 120)
		fixture.Write(t, sink, fixture.Keyed(long+"=1", "k=2"), "reject ok")
		if got := store.contents(t); len(got) != 1 {
			t.Errorf("%s: the store has %.300q", settings, got)
		}
	}
}

// The first release wrote an encoded null as a line, and named the object after its offset.
func TestRealABatchStoredBeforeAnUpgradeIsRecognised(t *testing.T) {
	store := newRealStore(t)
	sink := store.open(t, `{"name": "{first_offset}-{batch_id}"}`)
	typed := func(id string) *connectors.Batch {
		batch := fixture.Sealed(fixture.Batch("null", "1"))
		batch.ID, batch.Seal.InDoubt = id, true
		batch.Records[0].ValueJSON, batch.Records[0].ValueSchema = true, &connectors.Schema{Type: connectors.TypeAny}
		return batch
	}
	fixture.Write(t, sink, fixture.Sealed(fixture.Batch("null", "1")), "ok ok")
	fixture.Write(t, sink, typed(fixture.ID), "ok ok")
	fixture.Write(t, sink, typed("unwritten"), "reject ok")
	want := map[string]string{"00000000000000000010-" + fixture.ID: "null\n1\n", "00000000000000000011-unwritten": "1\n"}
	if got := store.contents(t); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
