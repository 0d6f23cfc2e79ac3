package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestBufferedRecordsHoldTheCommit(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 14)...)
	w := s.start("aggregation: {max_records: 5, max_wait: 1h}")

	c := w.Await("c", "14 records read and 10 committed", func(c status.Connector) bool {
		return c.Totals.Read == 14 && c.Partitions[0].Committed == 10
	})
	s.wantCommit(0, 10)
	s.wantText("the hold", c.Partitions[0].Hold.WaitingFor, "a buffer at 4 of 5")
	s.want("delivered", s.http.Lines(), values("v", 0, 10))

	s.produce(0, "v14")
	s.awaitCommit(0, 15)
	s.want("the last batch", s.http.Batches()[2], values("v", 10, 15))
}

func TestBatchesOfOneCommitAsTheyAreDelivered(t *testing.T) {
	s := newScene(t, 1)
	s.start("aggregation: {max_records: 1, max_wait: 1h}")
	for n, value := range values("v", 0, 4) {
		s.produce(0, value)
		s.awaitCommit(0, int64(n+1))
		s.want("delivered", s.http.Lines(), values("v", 0, n+1))
	}
}

func TestBuffersCloseOnAgeAndOnBytes(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 7)...)
	s.start("aggregation: {max_bytes: 6, max_wait: 300ms}")
	s.awaitCommit(0, 7)
	s.want("the first batch", s.http.Batches()[0], values("v", 0, 3))
	s.want("the last batch", s.http.Batches()[2], []string{"v6"})
}

func TestEachPartitionHasABatchInFlight(t *testing.T) {
	s := newScene(t, 4)
	for partition := range int32(4) {
		s.produce(partition, values(string('a'+partition), 0, 50)...)
	}
	release := make(chan struct{})
	free := sync.OnceFunc(func() { close(release) })
	defer free()
	s.http.Answer(func([]string) int { <-release; return http.StatusOK })
	// Otherwise two partitions that are read side by side may share their first batch.
	w := s.start("aggregation: {max_records: 10, max_wait: 1h, group_by: [partition]}")

	if c := w.Await("c", "everything read", hasRead(200)); c.InFlightBatches != 4 {
		t.Fatalf("%d batches are in flight, want one for each of 4 partitions", c.InFlightBatches)
	}
	free()
	lines := s.http.AwaitLines(200)
	for _, prefix := range []string{"a", "b", "c", "d"} {
		s.want("partition "+prefix, slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, prefix) }), values(prefix, 0, 50))
	}
}

func TestGroupByGivesSeparateBuffers(t *testing.T) {
	s := newScene(t, 1)
	for n, tenant := range []string{"a", "b", "a", "a", "b"} {
		s.kafka.Produce(&kgo.Record{Topic: s.topic, Value: []byte(values(tenant, n, n+1)[0]), Headers: []kgo.RecordHeader{{Key: "tenant", Value: []byte(tenant)}}})
	}
	s.start("aggregation: {max_records: 3, max_wait: 1h, group_by: [{header: tenant}]}")
	s.awaitCommit(0, 1)
	s.want("the full buffer", s.http.Lines(), []string{"a0", "a2", "a3"})
}

func TestReplacedRecordsShareTheirSurvivorsFate(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a:1", "b:1", "a:2", "b:bad", "c:1")
	s.http.Refuse("bad", http.StatusBadRequest)
	s.start("aggregation: {max_records: 5, max_wait: 1h, strategy: latest_per_key}", withDLQ)
	s.awaitCommit(0, 5)
	s.want("delivered", s.http.Lines(), []string{"a:2", "c:1"})
	s.want("dead letters", s.deadLetters(), []string{"b:1", "b:bad"})
}

func TestAFilterThatDropsEverythingLeavesNoLag(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 20)...)
	s.start(`transforms: [{drop_if: true}]`)
	s.awaitCommit(0, 20)
	s.want("delivered", s.http.Lines(), nil)
}

func TestStartFromLatestSkipsOnlyWhatWasThere(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "old")
	w := s.start("start_from: latest", "aggregation: {max_wait: 0s}")
	s.awaitCommit(0, 1)
	s.stopCleanly(w)
	s.produce(0, "new")
	w.Start()
	s.awaitCommit(0, 2)
	s.want("delivered", s.http.Lines(), []string{"new"})
}

func TestSIGTERMToTheProcessGroupFlushesCommitsAndLeaves(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 3)...)
	w := s.start(toFiles, "commit_interval: 1h", "aggregation: {max_wait: 1h}")
	w.Await("c", "the records to be buffered", hasRead(3))

	if err := syscall.Kill(-w.PID(), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code := w.Wait(); code != 0 {
		t.Fatalf("the worker exited with %d", code)
	}
	s.want("written", s.fileLines(), values("v", 0, 3))
	s.wantCommit(0, 3)
	groups, err := s.kafka.Admin().DescribeGroups(t.Context(), s.group)
	if err != nil || len(groups[s.group].Members) != 0 {
		t.Fatalf("the group still has members: %v, %v", groups[s.group].Members, err)
	}
}

func TestShutdownKeepsItsDeadlineAndASecondSignalExitsAtOnce(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "ok", "stuck")
	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	w := s.start("^shutdown_timeout: 300ms", "aggregation: {max_records: 1}")
	s.awaitCommit(0, 1)
	s.stopCleanly(w)
	s.wantCommit(0, 1)

	w = s.start("^shutdown_timeout: 1h", "aggregation: {max_records: 1}")
	w.Await("c", "the stuck record", hasRead(1))
	w.Signal(syscall.SIGTERM)
	w.Await("c", "the drain", func(c status.Connector) bool { return c.State == status.Stopping })
	testenv.Eventually(t, "a signal to count as the second", func() bool {
		w.Signal(syscall.SIGTERM)
		return strings.Contains(w.Log(), "second signal")
	})
	if code := w.Wait(); code != 128+int(syscall.SIGTERM) {
		t.Fatalf("the worker exited with %d", code)
	}
	s.wantCommit(0, 1)
}

func TestSettledRecordsBeyondAStuckOneAreRememberedThroughSIGKILL(t *testing.T) {
	s := newScene(t, 1)
	all := values("", 0, 2000)
	for i := range all {
		all[i] += ":v"
	}
	all[3] = "3:stuck"
	s.produce(0, all...)
	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	w := s.start("^  instance_id: one", "aggregation: {max_records: 1}", "delivery: {ordering: key, max_in_flight: 50}")
	before := w.Await("c", "all but one", func(c status.Connector) bool { return c.Totals.Delivered == 1999 })
	// A commit that began before the last delivery may still be under way.
	testenv.Eventually(t, "a commit of everything", func() bool {
		_, metadata := s.kafka.Committed(s.group, s.topic, 0)
		c := w.Connector("c")
		return metadata != "" && c.Totals.Retries > before.Totals.Retries+1
	})
	s.wantCommit(0, 3)
	w.Kill()

	s.http.Answer(nil)
	w.Start()
	s.awaitCommit(0, 2000)
	s.want("delivered after the restart", s.http.Lines()[1999:], []string{"3:stuck"})
}
