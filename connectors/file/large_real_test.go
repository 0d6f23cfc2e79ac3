//go:build real

package file

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// largeBatch passes the sizes at which zstd streams and Parquet starts a second row group.
func largeBatch(routed bool) *connectors.Batch {
	batch := fixture.Sealed(fixture.Batch(make([]string, 200)...))
	for i := range batch.Records {
		r := &batch.Records[i]
		if r.Value = []byte(`{"s":"` + fixture.Noise(byte(i), 100_000) + `"}`); routed {
			r.SourceTopic = "source"
		}
	}
	batch.Seal.InDoubt = true
	return batch
}

const largeParquet = `"format": "parquet", "compression": "none", "parquet": {"metadata": true, "columns": [{"name": "s", "type": "string"}]}`

func writeBothWays(t *testing.T, opened connectors.Sink, routed bool) {
	t.Helper()
	must(t, fixture.Cut(largeBatch(routed), 7).WriteTo(t.Context(), opened))
	must(t, opened.Write(t.Context(), largeBatch(routed)))
}

func TestRealLargeFilesFromPiecesAreRecognisedWhole(t *testing.T) {
	for _, settings := range []string{`"compression": "gzip"`, `"compression": "zstd"`, `"format": "json_array"`, largeParquet} {
		dir := t.TempDir()
		writeBothWays(t, openAt(t, dir, "{"+settings+"}"), true) // a sealed batch that is not recognised is fatal
		files := slices.Collect(maps.Values(contents(t, dir)))
		if len(files) != 1 {
			t.Fatalf("%s: %d files", settings, len(files))
		}
		if strings.Contains(settings, "zstd") {
			reader, err := zstd.NewReader(nil)
			must(t, err)
			plain, err := reader.DecodeAll([]byte(files[0]), nil)
			if reader.Close(); err != nil || len(plain) != 200*100_009 {
				t.Errorf("%d bytes came back (%v)", len(plain), err)
			}
		}
	}
}

func TestRealLargeFilesAreRecognisedWithoutASeal(t *testing.T) {
	for _, wholeFirst := range []bool{true, false} {
		dir := t.TempDir()
		opened := openAt(t, dir, `{"compression": "zstd"}`)
		for _, whole := range []bool{wholeFirst, !wholeFirst} {
			batch := largeBatch(false)
			if batch.Seal = nil; whole {
				must(t, opened.Write(t.Context(), batch))
			} else {
				must(t, fixture.Cut(batch, 7).WriteTo(t.Context(), opened))
			}
		}
		if files := contents(t, dir); len(files) != 1 {
			t.Errorf("got %v", slices.Collect(maps.Keys(files)))
		}
	}
}

func TestRealALargeRoutedFileStoredBeforeAnUpgradeIsRecognised(t *testing.T) {
	dir := t.TempDir()
	opened := openAt(t, dir, "{"+largeParquet+"}")
	must(t, opened.Write(t.Context(), largeBatch(false))) // the first release knew only the topic after routing
	before := contents(t, dir)
	if writeBothWays(t, opened, true); !maps.Equal(contents(t, dir), before) {
		t.Error("the files changed")
	}
}
