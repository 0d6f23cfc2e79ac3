//go:build real

package file

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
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

func TestRealLargeFilesAreTheSameWholeAndInPieces(t *testing.T) {
	for _, settings := range []string{`"compression": "gzip"`, `"compression": "zstd"`, `"format": "json_array"`, largeParquet} {
		dir := t.TempDir()
		writeBothWays(t, openAt(t, dir, "{"+settings+"}"), true) // a sealed batch whose bytes differ is fatal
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

func TestRealLargeFilesStoredBeforeAnUpgradeAreRecognised(t *testing.T) {
	for _, c := range []struct {
		settings string
		routed   bool
	}{{`"compression": "zstd"`, false}, {largeParquet, false}, {largeParquet, true}} {
		dir, today := t.TempDir(), t.TempDir()
		// The first release wrote a file in one go, and knew only the topic after routing.
		former := openAt(t, dir, "{"+c.settings+"}").(*sink)
		former.Encoder = former.Encoder.(encode.Evolved).Former()
		must(t, former.Write(t.Context(), largeBatch(false)))
		before := contents(t, dir)
		must(t, openAt(t, today, "{"+c.settings+"}").Write(t.Context(), largeBatch(false)))
		if maps.Equal(contents(t, today), before) {
			t.Fatalf("%s: the batch is too small to be written otherwise", c.settings)
		}
		writeBothWays(t, openAt(t, dir, "{"+c.settings+"}"), c.routed)
		if !maps.Equal(contents(t, dir), before) {
			t.Errorf("%s: the files changed", c.settings)
		}
	}
}
