package opensearch

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
)

// settingsOf reads the members of a JSON object, with url as the default node.
func settingsOf(t *testing.T, url, members string) map[string]any {
	t.Helper()
	tree := map[string]any{"urls": []any{url}}
	decoder := json.NewDecoder(strings.NewReader("{" + members + "}"))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

func openSink(t *testing.T, url, members string) connectors.Sink {
	t.Helper()
	var config Config
	if problems := options.Decode(settingsOf(t, url, members), &config); len(problems) > 0 {
		t.Fatal(problems)
	}
	opened, err := Plugin().Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.(io.Closer).Close() })
	return opened
}

// batchOf makes records from "value" or "key => value". A value of "-" is a tombstone.
func batchOf(topic string, firstOffset int64, lines ...string) *connectors.Batch {
	batch := &connectors.Batch{Attempt: 1, Logs: []connectors.Log{{TopicPartition: connectors.TopicPartition{Topic: topic}}}}
	for i, line := range lines {
		record := connectors.Record{Topic: topic, SourceTopic: topic, Offset: firstOffset + int64(i), Timestamp: time.Date(2024, 2, 29, 23, 0, 0, 0, time.UTC)}
		if key, value, keyed := strings.Cut(line, " => "); keyed {
			record.Key, line = []byte(key), value
		}
		if line != "-" {
			record.Value = []byte(line)
		}
		batch.Records = append(batch.Records, record)
	}
	return batch
}

func mustWrite(t *testing.T, s connectors.Sink, batch *connectors.Batch) *connectors.Batch {
	t.Helper()
	if err := s.Write(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	return batch
}

func wantMarks(t *testing.T, batch *connectors.Batch, class connectors.Class, want map[int]string) {
	t.Helper()
	marks := batch.Marks()
	if !slices.Equal(slices.Sorted(maps.Keys(marks)), slices.Sorted(maps.Keys(want))) {
		t.Fatalf("marks = %v, want %v", marks, want)
	}
	for index, phrase := range want {
		wantError(t, marks[index], class, phrase)
	}
}

func wantError(t *testing.T, err error, want connectors.Class, phrase string) {
	t.Helper()
	if err == nil || classOf(err) != want || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got class %d: %v; want class %d with %q", classOf(err), err, want, phrase)
	}
}

const (
	retry  = connectors.ClassRetry
	reject = connectors.ClassReject
	fatal  = connectors.ClassFatal
)
