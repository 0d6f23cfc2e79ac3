//go:build real

package parquet

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealPyarrowReadsEveryType(t *testing.T) {
	python := testenv.Require(t, "HOLDFAST_TEST_PYTHON")
	dir := t.TempDir()
	save := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, name+".parquet"), data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for compression := range codecs {
		config, batch := everyType(t)
		save(compression, write(t, config, compression, batch))
	}

	// What only a record's own schema can say.
	number := &connectors.Schema{Type: connectors.TypeInt32}
	for name, c := range map[string]struct {
		schema *connectors.Schema
		value  string
	}{
		"scalar": {&connectors.Schema{Type: connectors.TypeString}, `"text"`},
		"schema": {&connectors.Schema{Type: connectors.TypeStruct, Optional: true, Fields: []connectors.Field{
			{Name: "unbounded", Schema: &connectors.Schema{Type: connectors.TypeDecimal, Scale: 2}},
			{Name: "varying", Schema: &connectors.Schema{Type: connectors.TypeDecimal, Scale: -1}},
			{Name: "empty", Schema: &connectors.Schema{Type: connectors.TypeStruct}},
			{Name: "a.b c", Schema: &connectors.Schema{Type: connectors.TypeArray, Items: number}},
			{Name: "map", Schema: &connectors.Schema{Type: connectors.TypeMap, Items: number}},
			{Name: "new", Schema: &connectors.Schema{Type: "not known yet"}},
		}}, `{"unbounded":1.05,"varying":0.0010,"empty":{},"a.b c":[1,2],"map":{"k":3},"new":null}`},
	} {
		batch := fixture.Batch(c.value)
		batch.Records[0].ValueSchema = c.schema
		save(name, write(t, Config{}, "", batch))
	}

	// Readers bound a page's header, and so the statistics in it.
	extremes := Config{Columns: []Column{{Name: "text", Type: "string"}, {Name: "f", Type: "float64"}}}
	save("extremes", write(t, extremes, "", fixture.Batch(`{"f":"NaN","text":"`+strings.Repeat("é", 10<<20)+`"}`, `{"f":1}`, `{"f":"NaN"}`)))

	if output, err := exec.CommandContext(t.Context(), python, "testdata/read_back.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
