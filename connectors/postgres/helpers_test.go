package postgres

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
)

// settingsOf reads the members of a JSON object over some base settings.
func settingsOf(t testing.TB, base map[string]any, members string) map[string]any {
	t.Helper()
	tree := maps.Clone(base)
	decoder := json.NewDecoder(strings.NewReader("{" + members + "}"))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

func configOf(t testing.TB, tree map[string]any) (config Config) {
	t.Helper()
	if problems := options.Decode(tree, &config); len(problems) > 0 {
		t.Fatal(problems)
	}
	return config
}

// recordsOf makes records of topic t from "value" or "key => value". A value of "-" is a tombstone.
func recordsOf(lines ...string) []connectors.Record {
	records := make([]connectors.Record, len(lines))
	for i, line := range lines {
		records[i] = connectors.Record{Topic: "t", SourceTopic: "t", Offset: int64(i), Timestamp: time.Date(2024, 2, 29, 23, 0, 0, 0, time.UTC)}
		if key, value, keyed := strings.Cut(line, " => "); keyed {
			records[i].Key, line = []byte(key), value
		}
		if line != "-" {
			records[i].Value = []byte(line)
		}
	}
	return records
}

func wantRejects(t testing.TB, batch *connectors.Batch, want map[int]string) {
	t.Helper()
	marks := batch.Marks()
	if !slices.Equal(slices.Sorted(maps.Keys(marks)), slices.Sorted(maps.Keys(want))) {
		t.Fatalf("marks = %v, want %v", marks, want)
	}
	for index, phrase := range want {
		wantError(t, marks[index], connectors.ClassReject, phrase)
	}
}

func wantError(t testing.TB, err error, want connectors.Class, phrase string) {
	t.Helper()
	if class, _ := connectors.Classify(err); err == nil || class != want || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got class %d: %v; want class %d with %q", class, err, want, phrase)
	}
}
