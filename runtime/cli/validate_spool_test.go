package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

func parseWithSpool(t *testing.T, spool, keys string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("f", []byte(spool+"\nconnectors: [{name: c, topics: [t], sink: {plugin: p}, "+keys+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestSizesThatWillNotBeReachedAreFound(t *testing.T) {
	const spool, small = "spool: {dir: d}", "spool: {dir: d, limit: 1GiB}"
	files, whole, merging := traits{maySpool: true, storesFiles: true}, traits{maySpool: true}, traits{}
	for _, c := range []struct {
		spool       string
		traits      traits
		aggregation string
		want        string
	}{
		{spool, files, "file_size: 128MiB", ""},
		{spool, files, "max_bytes: 2GiB", ""},
		{spool, whole, "max_bytes: 64MiB", ""},
		{"", files, "file_size: 1MiB", ""},
		{"", files, "file_size: 200MiB", "file_size: batches will close early for memory, before they reach 200 MiB"},
		{"", files, "file_size: 128MiB", "make batches smaller, or set spool.dir"},
		{spool, merging, "max_bytes: 200MiB", "does not use the spool"},
		{spool, whole, "max_bytes: 200MiB", "max_bytes: unless the sink takes batches in pieces, they will close early for memory, at 96 MiB"},
		{small, files, "file_size: 128MiB", "file_size: the spool will be full, and batches close early, if more than 1 fill"},
		{small, traits{maySpool: true, storesFiles: true, keepsOriginals: true}, "file_size: 128MiB", "before one batch is: spool.limit is 1.0 GiB, and a full batch takes about 1.5 GiB"},
		{spool, files, "file_size: 128MiB, max_bytes: 128MiB", "max_bytes: closes a buffer at 128 MiB"},
		{spool, files, "file_size: 128MiB, max_records: 1000", "max_records: closes a buffer at 1,000 records"},
	} {
		cfg := parseWithSpool(t, c.spool, "aggregation: {max_wait: 10m, "+c.aggregation+"}")
		if got := overriddenLimits(cfg, []traits{c.traits}); !strings.Contains(got.Error(), c.want) || len(got) != min(len(c.want), 1) {
			t.Errorf("%s with %q: got %q, want %q", c.aggregation, c.spool, got, c.want)
		}
	}
	got := overriddenLimits(parseWithSpool(t, spool, "aggregation: {file_size: 128MiB}"), []traits{files}).Error()
	if !strings.Contains(got, "max_wait: closes a buffer after 500ms") {
		t.Errorf("with the default max_wait, got %q", got)
	}
}

func TestDecodedRecordsCountTwiceInTheSpoolWithADLQ(t *testing.T) {
	for keys, want := range map[string]string{
		"dlq: {topic: letters}": "about 24 MiB", "value: {format: json}": "about 24 MiB", "value: {format: json}, dlq: {topic: letters}": "about 48 MiB",
	} {
		cfg := parseWithSpool(t, "spool: {dir: d, limit: 6MiB}", keys+", aggregation: {file_size: 4MiB}")
		if got := spooledWarning(cfg.Connectors[0].Aggregation, traitsOf(t.Context(), supervisor.Setup{}, cfg)[0], 6<<20, 64<<20); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestASpoolOfNoUseIsFound(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for keys, used := range map[string]bool{
		"delivery: {guarantee: exactly_once}":                true,
		"delivery: {guarantee: exactly_once, ordering: key}": false,
		"aggregation: {merge: 'len(records)'}":               false,
	} {
		cfg := parseWithSpool(t, "spool: {dir: "+file+"/d}", keys)
		got := spoolWarnings(cfg, traitsOf(t.Context(), supervisor.Setup{}, cfg)).Error()
		if strings.Contains(got, "spool: has no effect") == used || !strings.Contains(got, "f:1: spool.dir: cannot write") {
			t.Errorf("%s: got %q", keys, got)
		}
	}
}
