//go:build real

package columns_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/file"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealReadersTakePortableAndInferredFiles(t *testing.T) {
	python, dir := testenv.Require(t, "HOLDFAST_TEST_PYTHON"), t.TempDir()
	write := func(folder, format, compression string, batch *connectors.Batch, want string, settings ...string) {
		merged := "{" + strings.Join(settings, ",") + "}"
		sink := fixture.Open(t, file.Plugin(), fmt.Sprintf(`{"dir":%q,"name":"{batch_id}.{ext}","format":%q,"compression":%q,%[2]q:%[4]s}`,
			filepath.Join(dir, format, folder), format, compression, merged))
		fixture.Write(t, sink, batch, want)
	}
	everyType := func(folder, format, compression, settings string) {
		columns, batch := fixture.EveryType()
		write(folder, format, compression, batch, "ok reject ok ok", strings.Trim(columns, "{}"), `"metadata":true`, settings)
	}
	for _, compression := range []string{"none", "deflate", "snappy", "zstd"} {
		everyType(compression, "avro", compression, `"types":"native"`)
	}
	for _, format := range []string{"parquet", "avro"} {
		everyType("portable", format, "snappy", `"types":"portable","truncate_times":true`)

		// Two batches whose numbers would tempt inference to two types.
		write("inferred", format, "snappy", fixture.Batch(`{"id":9007199254740993,"price":10,"tags":[],"user-id":"a"}`), "ok")
		batch := fixture.Batch(`{"id":2,"price":0.10,"tags":["x"],"at":{"lat":-33.86785123456789}}`, `{"id":3,"ID":4,"price":"free"}`, `{"id":5,"price":1}`)
		batch.ID = "later"
		write("inferred", format, "snappy", batch, "ok ok ok")
	}

	// A database's extremes.
	extremes := strings.Trim(fixture.Columns("day:date clock:time at:timestamp millis:local_timestamp(3)"), "{}")
	for _, format := range []string{"parquet", "avro"} {
		for types, want := range map[string]string{"native": "ok ok ok ok reject", "portable": "ok ok ok ok ok"} {
			write("extremes_"+types, format, "none", fixture.Batch(
				`{"day":"infinity","clock":"24:00:00.000000","at":"infinity","millis":"infinity"}`,
				`{"day":"-infinity","at":"-infinity","millis":"-infinity"}`,
				`{"day":"+5874897-12-31","at":"+294246-12-31T23:59:59.999999Z","millis":"+10000-02-29T00:00:00.001"}`,
				`{"day":"-0043-03-15","at":"-4712-01-01T00:00:00Z"}`,
				`{"clock":"-838:59:59.000000"}`), want, extremes, `"types":"`+types+`"`)
		}
	}

	// More than one row group, with ids that rise, so that a filter must pass over some.
	// With native types, a whole batch would be one row group, as in the first release.
	values := make([]string, 20_000)
	for i := range values {
		values[i] = fmt.Sprintf(`{"id":%d,"text":"%01000d"}`, i, i)
	}
	write("large", "parquet", "none", fixture.Batch(values...), strings.TrimSpace(strings.Repeat("ok ", len(values))),
		strings.Trim(fixture.Columns("id:int64 text:string"), "{}"), `"types":"portable"`)

	command := exec.CommandContext(t.Context(), python, "testdata/read_back.py", dir)
	command.Env = append(os.Environ(), "TZ=UTC")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
