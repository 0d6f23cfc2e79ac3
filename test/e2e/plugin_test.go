package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const (
	moodySink = "./test/e2e/testdata/holdfast-sink-moody"
	toMoody   = `sink: {plugin: moody, config: {dir: "$DIR"}}`
)

func (s *scene) startMoody(keys ...string) *harness.Worker {
	return harness.Start(s.T, s.kafka, s.config(keys...), moodySink)
}

func distinct(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }

func TestARecordThatCrashesThePluginIsIsolated(t *testing.T) {
	for _, at := range []int{0, 7} {
		t.Run(fmt.Sprint("at offset ", at), func(t *testing.T) {
			s := newScene(t, 1)
			good := values("v", 0, 7)
			s.produce(0, slices.Insert(slices.Clone(good), at, "poison")...)
			s.startMoody(toMoody, withDLQ, quickRetries, "aggregation: {max_records: 8, max_wait: 1h}")
			s.awaitCommit(0, 8)
			s.want("dead letters", s.deadLetters(), []string{"poison"})
			s.want("written", distinct(s.fileLines()), good)
			s.wantText("the cause", header(s.kafka.ReadAll(s.dlq)[0], "__connect.errors.exception.message"), "cannot stand poison")
		})
	}
}

func TestAPluginThatCrashesOnEverythingDrainsNothing(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("moody", 0, 2)...)
	w := s.startMoody(toMoody, withDLQ, quickRetries, "aggregation: {max_records: 2}")
	c := w.Await("c", "many crashes", func(c status.Connector) bool { return len(c.Instances) > 0 && c.Instances[0].Restarts >= 11 })
	s.wantText("the last exit", c.Instances[0].LastExit, "exit status 2")
	s.wantText("the log", w.Log(), "cannot stand moody")
	s.wantCommit(0, 0)

	if err := os.WriteFile(filepath.Join(s.dir, ".calm"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.awaitCommit(0, 2)
	s.want("dead letters", s.deadLetters(), nil)
	s.want("written", distinct(s.fileLines()), values("moody", 0, 2))
}

func TestAHungPluginIsRestartedAndItsBatchGoesAgain(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a", "hang")
	w := s.startMoody(toMoody, withDLQ, "delivery: {timeout: 500ms}", "aggregation: {max_records: 2}")
	s.awaitCommit(0, 2)
	s.want("written", distinct(s.fileLines()), []string{"a", "hang"})
	if restarts := w.Connector("c").Instances[0].Restarts; restarts != 1 {
		t.Fatalf("the plugin restarted %d times, want 1", restarts)
	}
}

func TestInstancesShareTheWorkAndNoneOutlivesTheWorker(t *testing.T) {
	s := newScene(t, 1)
	w := s.startMoody(`sink: {plugin: moody, instances: 3, config: {dir: "$DIR"}}`, "aggregation: {max_records: 1}", "delivery: {ordering: none}")
	c := w.Await("c", "three instances", func(c status.Connector) bool {
		return len(c.Instances) == 3 && !slices.ContainsFunc(c.Instances, func(i status.Instance) bool { return !i.Up })
	})
	s.produce(0, values("v", 0, 60)...)
	s.awaitCommit(0, 60)
	s.wantInAnyOrder("written", s.fileLines(), values("v", 0, 60))

	w.Kill()
	for _, instance := range c.Instances {
		if _, err := os.Stat(filepath.Join(s.dir, fmt.Sprint(instance.PID))); err != nil {
			t.Errorf("an instance wrote nothing: %v", err)
		}
		testenv.Eventually(t, "the plugin to end", func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", instance.PID))
			return syscall.Kill(instance.PID, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestExactlyOnceRefusesAPluginThatDoesNotDeclareIt(t *testing.T) {
	s := newScene(t, 0)
	w := harness.NewWorker(t, s.kafka, s.config(toMoody, "delivery: {guarantee: exactly_once}"), moodySink)
	output, code := w.Command("validate")
	if s.wantText("the output", output, "delivery.guarantee", "does not declare"); code != 2 {
		t.Fatalf("validate exited with %d", code)
	}
}

func TestExactlyOnceRefusesASinkConfigThatCannotKeepIt(t *testing.T) {
	s := newScene(t, 0)
	sink := `sink: {plugin: file, config: {dir: "$DIR", name: "{topic}-{partition}-{first_offset}"}}`
	output, _ := harness.NewWorker(t, s.kafka, s.config(sink, exactlyOnce)).Command("validate")
	s.wantText("the output", output, "exactly_once cannot be kept", "{batch_id}")
}
