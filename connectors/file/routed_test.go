package file

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

const withMetadata = `{"format": "parquet", "name": "{batch_id}.{ext}", "parquet": {"metadata": true, "columns": [{"name": "n", "type": "INT32"}]}}`

// routed has two records at one offset, from two topics. The second's key is an encoded null.
func routed() *connectors.Batch {
	batch := fixture.Keyed(`"k"={"n":1}`, `null={"n":2}`)
	for i, source := range []string{"orders.eu", "orders.us"} {
		r := &batch.Records[i]
		r.SourceTopic, r.Offset, r.KeyJSON = source, 7, true
	}
	return batch
}

// nullable has a null that was encoded in a union, and then a number.
func nullable() *connectors.Batch {
	batch := fixture.Batch("null", "1")
	for i := range batch.Records {
		batch.Records[i].ValueJSON, batch.Records[i].ValueSchema = true, &connectors.Schema{Type: connectors.TypeAny}
	}
	return batch
}

func TestParquetMetadataIsTheRecordsPlaceInKafka(t *testing.T) {
	dir := t.TempDir()
	fixture.Write(t, openAt(t, dir, withMetadata), routed(), "ok ok")
	rows, err := parquet.ReadFile[struct {
		Topic  string  `parquet:"_topic"`
		Offset int64   `parquet:"_offset"`
		Key    *string `parquet:"_key"`
	}](filepath.Join(dir, fixture.ID+".parquet"))
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprint(row.Topic, " ", row.Offset, " ", row.Key != nil))
	}
	if want := "orders.eu 7 true, orders.us 7 false"; err != nil || strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q (%v)", got, want, err)
	}
}

func TestAnEncodedNullIsANullValue(t *testing.T) {
	for policy, want := range map[string]struct{ verdicts, text string }{
		"reject": {"reject ok", "1\n"}, "skip": {"ok ok", "1\n"}, "empty": {"ok ok", "\n1\n"},
	} {
		dir := t.TempDir()
		fixture.Write(t, openAt(t, dir, `{"name": "{batch_id}", "null_values": "`+policy+`"}`), nullable(), want.verdicts)
		expectFiles(t, dir, map[string]string{fixture.ID: want.text})
	}
}

// The files under testdata were written by the first release.
func TestABatchStoredBeforeAnUpgradeIsRecognised(t *testing.T) {
	for settings, makeBatch := range map[string]func() *connectors.Batch{withMetadata: routed, `{"name": "{first_offset}-{batch_id}.{ext}"}`: nullable} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
			t.Fatal(err)
		}
		before, batch := contents(t, dir), fixture.Sealed(makeBatch())
		batch.Seal.InDoubt = true
		fixture.Write(t, openAt(t, dir, settings), batch, "ok ok")
		if after := contents(t, dir); !maps.Equal(after, before) {
			t.Errorf("%s: %d files became %d", settings, len(before), len(after))
		}
	}

	dir, batch := t.TempDir(), fixture.Sealed(nullable())
	batch.Seal.InDoubt = true
	fixture.Write(t, openAt(t, dir, `{"name": "{batch_id}"}`), batch, "reject ok")
	expectFiles(t, dir, map[string]string{fixture.ID: "1\n"})
}

func TestAPathTooLongForTheSystemRejectsOnlyItsRecord(t *testing.T) {
	sink := openAt(t, t.TempDir(), `{"name": "`+strings.Repeat("{key}/", 40)+`{batch_id}"}`)
	fixture.Write(t, sink, fixture.Keyed(strings.Repeat("k", 120)+"=1", "k=2"), "reject ok")
}
