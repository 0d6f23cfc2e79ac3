package file

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func TestFoldersFollowAFieldAndAZone(t *testing.T) {
	dir := t.TempDir()
	sink := openAt(t, dir, `{"name": "{date}/{field:to}/{batch_id}", "time_zone": "Europe/Berlin", "null_values": "skip"}`)
	long := `{"to":"` + strings.Repeat("x", 300) + `"}`
	for range 2 {
		batch := fixture.Sealed(fixture.Batch(`{"to":"../a"}`, `{}`, `{"to":[]}`, `{"to":"../a","n":2}`, "text", long, ""))
		batch.Records[6].Value = nil
		fixture.Write(t, sink, batch, "ok ok reject ok reject ok ok")
	}
	expectFiles(t, dir, map[string]string{
		"2024-03-01/%2E.%2Fa/" + fixture.ID:                                          `{"to":"../a"}` + "\n" + `{"to":"../a","n":2}` + "\n",
		"2024-03-01/@null/" + fixture.ID:                                             "{}\n",
		"2024-03-01/" + strings.Repeat("x", 103) + "~0d4e2ca9e9cbced7/" + fixture.ID: long + "\n",
	})
}
