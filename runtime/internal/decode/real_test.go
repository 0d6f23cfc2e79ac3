//go:build real

package decode

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite testdata from its generators")

func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return out
}

func compareWithFile(t *testing.T, path string, fresh []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, fresh, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(readFile(t, path)), string(fresh)); diff != "" {
		t.Errorf("%s is not what its generator writes; -update rewrites it:\n%s", path, diff)
	}
}

func TestRealConnectRecords(t *testing.T) {
	classpath := testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	compareWithFile(t, connectRecordsFile, run(t, "java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-cp", classpath, "testdata/ConnectRecords.java"))
}

func TestRealRegistryRecords(t *testing.T) {
	python := testenv.Require(t, "HOLDFAST_TEST_PYTHON")
	fake, registry := newRegistry(t)
	var fresh registryFixture
	err := json.Unmarshal(run(t, python, "testdata/registry_records.py", fake.URL()), &fresh.Records)
	if err != nil {
		t.Fatal(err)
	}
	if fresh.Schemas, err = registry.client.api.AllSchemas(t.Context()); err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(fresh.Schemas, func(a, b sr.SubjectSchema) int { return a.ID - b.ID })
	encoded, err := json.MarshalIndent(fresh, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	compareWithFile(t, registryRecordsFile, append(encoded, '\n'))
}
