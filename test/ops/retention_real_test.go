//go:build real

package ops

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// forgetfulKafka keeps the offsets of an empty group for a minute, which is the least that Kafka allows.
func forgetfulKafka(t *testing.T) *testenv.Cluster {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	dir, extra := t.TempDir(), filepath.Join(t.TempDir(), "extra.properties")
	if err := os.WriteFile(extra, []byte("offsets.retention.minutes=1\noffsets.retention.check.interval.ms=500\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	script := func(args ...string) string {
		output, err := exec.Command(filepath.Join(testenv.Root(), "test", "servers", "kafka.sh"), args...).CombinedOutput()
		if err != nil {
			t.Fatalf("kafka.sh %v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	t.Cleanup(func() { script("stop", dir) })
	return testenv.KafkaAt(t, regexp.MustCompile(`HOLDFAST_TEST_KAFKA=(\S+)`).FindStringSubmatch(script("start", dir, extra))[1])
}

func TestRealHeldOffsetsOutliveTheirRetention(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, forgetfulKafka(t), 1)
	s.produce(0, "good")
	w := s.start(s.connector("failed", "dlq: {}", "restart: {enabled: false}"), s.connector("stopped"), s.connector("idle"))
	for _, name := range []string{"failed", "stopped", "idle"} {
		s.awaitCommit(name, 0, 1)
	}
	s.call(w, "PUT /connectors/stopped/stop", http.StatusNoContent)
	s.http.Refuse("bad", http.StatusBadRequest)
	s.produce(0, "bad")
	w.Await("failed", "its failure", hasFailed)
	s.awaitCommit("idle", 0, 2)

	// A group that nothing keeps, with a younger commit, shows when the others' would have gone.
	time.Sleep(3 * time.Second)
	var offsets kadm.Offsets
	offsets.AddOffset(s.topic, 0, 1, -1)
	if err := s.kafka.Admin().CommitAllOffsets(t.Context(), s.group("unkept"), offsets); err != nil {
		t.Fatal(err)
	}
	time.Sleep(time.Minute)
	s.awaitCommit("unkept", 0, -1)
	for name, want := range map[string]int64{"failed": 1, "stopped": 1, "idle": 2} {
		if got, _ := s.kafka.Committed(s.group(name), s.topic, 0); got != want {
			t.Errorf("the commit of the %s connector is %d, want %d", name, got, want)
		}
	}
}
