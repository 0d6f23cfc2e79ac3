package examples

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// newWorker takes an example's file unchanged. The examples fix their topics'
// names, so each test has a cluster of its own.
func newWorker(t *testing.T, kafka *testenv.Cluster, example, plugin string, env ...string) *harness.Worker {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", example))
	must(t, err)
	w := harness.NewWorker(t, kafka, "", plugin)
	must(t, os.WriteFile(w.Config, text, 0o600))
	w.Env = append(env, "KAFKA_BROKERS="+strings.Join(kafka.Brokers, ","), "ADMIN_LISTEN="+w.Admin,
		"HOLDFAST_PLUGINS_DIRS="+filepath.Dir(testenv.Binary(t, plugin)))
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stop(t *testing.T, w *harness.Worker) {
	t.Helper()
	if code := w.Stop(); code != 0 {
		t.Fatalf("the worker exited with %d", code)
	}
}

func deadLetters(kafka *testenv.Cluster, topic string) (values []string) {
	for _, letter := range kafka.ReadAll(topic) {
		values = append(values, string(letter.Value))
	}
	return values
}

func realKafka(t *testing.T) *testenv.Cluster {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	return testenv.Kafka(t)
}

// awaitCommits waits until a connector has committed all that its topic holds.
func awaitCommits(t *testing.T, kafka *testenv.Cluster, connector, topic string) {
	t.Helper()
	ends, err := kafka.Admin().ListEndOffsets(t.Context(), topic)
	must(t, errors.Join(err, ends.Error()))
	for partition, end := range ends[topic] {
		testenv.Eventually(t, connector+" to commit its last record", func() bool {
			offset, _ := kafka.Committed("holdfast-"+connector, topic, partition)
			return offset == end.Offset
		})
	}
}
