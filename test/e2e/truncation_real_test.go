//go:build real

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// A broker that comes back without its log's tail is a new leader with fewer
// records, as after an unclean election.
func TestRealTruncationWhileTheWorkerIsDown(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	dir := t.TempDir()
	script := func(args ...string) string {
		output, err := exec.Command(filepath.Join(testenv.Root(), "test", "servers", "kafka.sh"), args...).CombinedOutput()
		if err != nil {
			t.Fatalf("kafka.sh %v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	t.Cleanup(func() { script("stop", dir) })
	broker := regexp.MustCompile(`HOLDFAST_TEST_KAFKA=(\S+)`).FindStringSubmatch(script("start", dir))[1]
	s := sceneOn(t, testenv.KafkaAt(t, broker), 1)

	s.produce(0, values("old", 0, 5)...)
	segment := filepath.Join(dir, "1", "data", s.topic+"-0", "00000000000000000000.log")
	kept, err := os.Stat(segment)
	if err != nil {
		t.Fatal(err)
	}
	s.produce(0, values("old", 5, 10)...)
	w := s.start("aggregation: {max_wait: 0s}", "offset_out_of_range: earliest")
	s.awaitCommit(0, 10)
	s.stopCleanly(w)

	script("stop", dir)
	if err := os.Truncate(segment, kept.Size()); err != nil {
		t.Fatal(err)
	}
	script("restart", dir, "1")
	s.kafka = testenv.KafkaAt(t, broker) // a producer with no sequence in the lost tail
	s.produce(0, values("new", 5, 12)...)

	w.Start()
	s.awaitCommit(0, 12)
	s.want("delivered", s.http.Lines(), slices.Concat(values("old", 0, 10), values("new", 5, 12)))
	s.wantText("the log", w.Log(), "truncated to offset 5")

	// A restart that loses nothing starts a new epoch too.
	s.stopCleanly(w)
	script("stop", dir)
	script("restart", dir, "1")
	s.produce(0, "new12")
	w.Start()
	s.awaitCommit(0, 13)
	s.want("delivered after that", s.http.Lines()[17:], []string{"new12"})
	s.wantLogGone(w, 0)
}
