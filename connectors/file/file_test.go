package file

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func openAt(t testing.TB, dir, settings string) connectors.Sink {
	t.Helper()
	return fixture.Open(t, Plugin(), fmt.Sprintf(`{"dir": %q}`, dir), settings)
}

// contents returns every file under dir, drafts included.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func expectFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if got := contents(t, dir); !maps.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestRepeatWritesNothingAndMarksAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "there")
	for range 2 {
		fixture.Write(t, openAt(t, dir, `{}`), fixture.Sealed(fixture.Batch("bad\n", "a", "b")), "reject ok ok")
		expectFiles(t, dir, map[string]string{"orders-3-00000000000000000011-00000000000000000012-" + fixture.ID + ".txt": "a\nb\n"})
	}
}

func TestNoFileForNoRecords(t *testing.T) {
	dir := t.TempDir()
	fixture.Write(t, openAt(t, dir, `{}`), fixture.Batch("\n"), "reject")
	expectFiles(t, dir, nil)
}

func TestDefaultName(t *testing.T) {
	if config, _ := fixture.Config[Config](t, `{"dir": "d"}`); config.Name != defaultName {
		t.Errorf("the tag says %s", config.Name)
	}
	sink, batch := openAt(t, t.TempDir(), `{"format": "envelope", "compression": "zstd"}`), fixture.Batch("a")
	batch.Records[0].Topic = strings.Repeat("t", 249)
	fixture.Write(t, sink, batch, "ok")
	if !sink.(connectors.SinglePartitionSink).SinglePartition() {
		t.Error("a name with offsets takes mixed partitions")
	}
	if openAt(t, t.TempDir(), `{"name": "{batch_id}"}`).(connectors.SinglePartitionSink).SinglePartition() {
		t.Error("a name without offsets asks for one partition")
	}
}

func TestSplitsByName(t *testing.T) {
	dir := t.TempDir()
	batch := fixture.Keyed("../up=1", ".hidden=2", "../up=3", "../up=4")
	batch.Records[3].Timestamp = batch.Records[3].Timestamp.Add(time.Second)
	fixture.Write(t, openAt(t, filepath.Join(dir, "out"), `{"name": "{date}/{key}/{batch_id}"}`), batch, "ok ok ok ok")
	expectFiles(t, dir, map[string]string{
		"out/2024-02-29/%2E.%2Fup/" + fixture.ID: "1\n3\n",
		"out/2024-02-29/%2Ehidden/" + fixture.ID: "2\n",
		"out/2024-03-01/%2E.%2Fup/" + fixture.ID: "4\n",
	})
}

func TestOverlongNameRejectsOnlyItsRecords(t *testing.T) {
	sink := openAt(t, t.TempDir(), `{"name": "{key}{key}{batch_id}"}`)
	fixture.Write(t, sink, fixture.Keyed(strings.Repeat("k", 5000)+"=1", "k=2"), "reject ok")
}

const byOffset = `{"name": "{topic}+{partition}+{first_offset}.{ext}"}`

func TestStaleWorkersReplaceNothing(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for i := range 12 {
		sink, batch := openAt(t, dir, byOffset), fixture.Batch([]string{"a", "b", "c"}[:1+i%3]...)
		writers.Go(func() {
			if err := sink.Write(t.Context(), batch); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	files := contents(t, dir)
	if got := slices.Sorted(maps.Values(files)); !slices.Equal(got, []string{"a\n", "a\nb\n", "a\nb\nc\n"}) {
		t.Errorf("got %q", files)
	}
	for name := range files {
		if !strings.HasSuffix(name, ".txt") {
			t.Errorf("%s lost its extension", name)
		}
	}
}

func TestEqualBytesFromTwoTopicsAreBothKept(t *testing.T) {
	dir := t.TempDir()
	sink := openAt(t, dir, byOffset)
	for _, source := range []string{"east", "west"} {
		batch := fixture.Batch("same")
		batch.ID, batch.Records[0].SourceTopic = source, source
		fixture.Write(t, sink, batch, "ok")
	}
	if files := contents(t, dir); len(files) != 2 {
		t.Errorf("got %q", files)
	}
}

func TestSealStopsWhereSamenessIsLost(t *testing.T) {
	dir := t.TempDir()
	if message := fixture.Write(t, openAt(t, dir, byOffset), fixture.Sealed(fixture.Batch("a")), "fatal"); !strings.Contains(message, "{batch_id}") {
		t.Errorf("no remedy in %v", message)
	}
	sink := openAt(t, dir, `{"name": "{batch_id}"}`)
	fixture.Write(t, sink, fixture.Sealed(fixture.Batch("a")), "ok")
	fixture.Write(t, sink, fixture.Sealed(fixture.Batch("b")), "fatal")
	expectFiles(t, dir, map[string]string{fixture.ID: "a\n"})
}

func TestParquetSchemaChangeInsideABatch(t *testing.T) {
	schemaOf := func(names ...string) *connectors.Schema {
		schema := &connectors.Schema{Type: connectors.TypeStruct}
		for _, name := range names {
			schema.Fields = append(schema.Fields, connectors.Field{Name: name, Schema: &connectors.Schema{Type: connectors.TypeInt32}})
		}
		return schema
	}
	dir := t.TempDir()
	sink := openAt(t, dir, `{"format": "parquet", "name": "{batch_id}.{ext}"}`)
	for range 2 {
		batch := fixture.Sealed(fixture.Batch(`{"a":1}`, `{"a":2,"b":3}`, `{"a":4}`, ``))
		batch.Records[0].ValueSchema, batch.Records[1].ValueSchema, batch.Records[2].ValueSchema = schemaOf("a"), schemaOf("a", "b"), schemaOf("a")
		batch.Records[3].Value = nil
		fixture.Write(t, sink, batch, "ok ok ok reject")
	}
	got := map[string]string{}
	for name, data := range contents(t, dir) {
		rows, err := parquet.Read[any](bytes.NewReader([]byte(data)), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		got[name] = fmt.Sprint(rows)
	}
	if want := map[string]string{fixture.ID + ".parquet": "[map[a:1] map[a:4]]", fixture.ID + "-1.parquet": "[map[a:2 b:3]]"}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestConfigProblems(t *testing.T) {
	for settings, want := range map[string]string{
		`{"name": "{key}.txt"}`:                          "name: every batch needs a name",
		`{"name": "{topic}-{first_offset}"}`:             "name: every batch needs a name",
		`{"name": "../{batch_id}"}`:                      "name: ",
		`{"compression": "snappy"}`:                      "compression: ",
		`{"format": "envelope", "null_values": "empty"}`: "null_values: ",
		`{"parquet": {"metadata": true}}`:                "parquet: ",
		`{"format": "parquet", "parquet": {"columns": [{"name": "a", "type": "int"}]}}`: "parquet.columns.0.type: ",
	} {
		if _, got := fixture.Config[Config](t, `{"dir": "d"}`, settings); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	sink, batch := openAt(t, t.TempDir(), `{}`), fixture.Batch(slices.Repeat([]string{"value"}, 5000)...)
	write := func() {
		batch.Records[0].Offset--
		if err := sink.Write(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	if allocations := testing.AllocsPerRun(3, write); allocations > 100 {
		t.Errorf("%v allocations for 5000 records", allocations)
	}
}

func TestAWitnessMakesNoFile(t *testing.T) {
	dir := t.TempDir()
	sink := openAt(t, dir, `{"name": "{topic}-{partition}-{last_offset}"}`)
	fixture.Write(t, sink, fixture.Batch("a", "b"), "ok ok")
	fixture.Write(t, sink, fixture.Witness(fixture.Batch("a", "b")), "ok")
	expectFiles(t, dir, map[string]string{"orders-3-00000000000000000011": "a\nb\n"})
}
