package ops

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var memberNames = []string{"a", "b", "c"}

// memberFile is the config of one worker of the scene's fleet.
func (s *scene) memberFile(name, body string) string {
	return fmt.Sprintf("fleet: {name: %s, worker: %s, report_interval: 200ms}\n%s", s.topic, name, body)
}

// startFleet starts the workers a, b and c with one file.
func (s *scene) startFleet(body string) (workers []*harness.Worker) {
	for _, name := range memberNames {
		workers = append(workers, harness.Start(s.T, s.kafka, s.memberFile(name, body), httpSink))
	}
	return workers
}

func isShared(c status.Connector) bool { return oneEach(c, len(memberNames)) }

// oneEach says that each of so many workers has one partition.
func oneEach(c status.Connector, workers int) bool {
	return len(c.Tasks) == workers && len(c.Partitions) == workers && !slices.ContainsFunc(c.Tasks, func(t status.Task) bool { return !owns(1)(t.Connector) })
}

func partitionOn(c status.Connector, worker string) int32 {
	return c.Partitions[slices.IndexFunc(c.Partitions, func(p status.Partition) bool { return p.Worker == worker })].Partition
}

func TestTheCommandsReachAWholeFleetThroughOneWorker(t *testing.T) {
	s := newScene(t, 3)
	settings := []string{"stall_after: 500ms", "restart: {enabled: false}"}
	workers := s.startFleet(file(s.connector("orders", settings...)))
	a, b := workers[0], workers[1]
	partition := partitionOn(a.Await("orders", "a partition each", isShared), "b")
	held := fmt.Sprintf("%s/%d", s.topic, partition)

	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	s.produce(partition, "stuck")
	a.Await("orders", "b's stall", func(c status.Connector) bool { return c.Stalled && c.Totals.Retries > 0 })
	s.run(a, "status", 1, "orders stalled 3 ", "\n on a running 1 ", "\n on b stalled 1 ", "\na now (this one) 1 ", b.Admin)
	s.run(a, "status --local", 0, "orders running 1 ")
	s.run(a, "why", 0, held+" is STALLED at offset 0 on b", "503")
	s.run(a, "skip orders "+s.topic+"/7 --offset 0", 1, "no worker that reports")
	s.run(a, "skip orders "+held+" --offset 0", 0, "offset 0 on b, into", "\nb: ")
	s.awaitCommit("orders", partition, 1)

	s.run(a, "pause orders", 0, "orders:\n a: paused\n b: paused\n c: paused\n")
	s.run(b, "why --local", 0, "orders: paused", "holdfast resume orders")
	if resumed := decode[[]status.Changed](s, s.run(b, "resume orders --json", 0)); len(resumed[0].Workers) != 3 {
		t.Errorf("resumed: %+v", resumed)
	}

	// Only b is refused, as the partition's next owner would otherwise fail too.
	var refused atomic.Bool
	s.http.Answer(func([]string) int {
		if refused.Swap(true) {
			return http.StatusOK
		}
		return http.StatusUnauthorized
	})
	s.produce(partition, "denied")
	a.Await("orders", "b's failure", hasFailed)
	s.run(a, "status", 1, "on b: failed: ", "holdfast restart orders")
	s.run(a, "restart --failed", 0, " a: left alone", " b: restarted")
	s.awaitCommit("orders", partition, 2)

	s.run(a, "stop orders", 0, " c: stopped\n")
	b.Rewrite(s.memberFile("b", file(s.connector("orders", "stall_after: 1h", settings[1]))))
	workers[2].Rewrite(s.memberFile("c", "connectors: {"))
	s.run(a, "reload --wait", 1, "\na 1 unchanged\nb restarted orders; 0 unchanged\nc FAILED: ", "orders on b: stopped\n", " on c: ")
	testenv.Eventually(t, "the difference to be told", func() bool {
		return strings.Contains(s.run(a, "status", 0, "orders stopped 0"), "configs differ: stall_after")
	})
}

func TestPauseAndTheLikeWorkOnOneWorkerOfEitherRelease(t *testing.T) {
	for _, release := range []string{"today", "a9e263bda9e447f5546bd3f989be69344651ebee"} {
		t.Run(fmt.Sprintf("%.7s", release), func(t *testing.T) {
			s := newScene(t, 1)
			body := file(s.connector("c"), s.connector("other"))
			// The commands are today's, whichever binary the worker runs.
			w, commands, notice := s.worker(), harness.NewWorker(t, s.kafka, body, httpSink), "ends with its process"
			if w.Rewrite(body); release != "today" {
				dir := testenv.Release(t, release)
				w.Install(filepath.Join(dir, "holdfast"), dir)
				notice = "older release"
			}
			commands.Admin = w.Admin
			commands.Rewrite(body)
			w.Start()
			w.Await("c", "its partition", owns(1))
			s.wantList("connectors offered", s.completions(commands, "pause", "c", ""), "other")
			s.run(commands, "restart --failed", 0, "None has failed")
			s.run(commands, "pause c othr", 2, "did you mean other?")

			s.run(commands, "pause c", 0, ": paused\n", notice)
			s.run(commands, "stop other", 0, ": stopped\n")
			s.run(commands, "status", 0, "c paused 1 ", "other stopped 0 ")
			s.run(commands, "resume c other", 0, "c:\n", "other:\n", ": resumed\n")
			before := w.Await("c", "it to run", func(c status.Connector) bool { return c.State == status.Running }).Instances
			s.run(commands, "restart c", 0, ": restarted\n")
			w.Await("c", "a new plugin", func(c status.Connector) bool { return c.Ready && c.Instances[0].PID != before[0].PID })
			s.produce(0, "v")
			s.awaitCommit("c", 0, 1)
			s.awaitCommit("other", 0, 1)
		})
	}
}

func TestAReadOnlyTokenIsToldWhyItCannotPause(t *testing.T) {
	s := newScene(t, 1)
	w := s.worker(s.connector("c"))
	s.setToken(w, "for-the-operators, read_token: for-the-readers")
	w.Start()
	w.AwaitLog("partitions assigned")
	w.Env = []string{"HOLDFAST_ADMIN_TOKEN=for-the-readers"}
	for _, line := range []string{"pause c", "restart c --json", "reload", "skip c --held"} {
		s.run(w, line, 3, "denies access", "admin.token")
	}
	s.run(w, "why", 0, "c: running")
}
