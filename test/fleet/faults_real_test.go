//go:build real

package fleet

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func isSilent(worker string) func(status.Fleet) bool {
	return func(f status.Fleet) bool {
		return slices.ContainsFunc(f.Workers, func(m status.Member) bool { return m.Worker == worker && m.Silent && m.AgeSeconds > 6 })
	}
}

func TestRealAKilledWorkerGoesSilentAndComesBackPaused(t *testing.T) {
	s := newScene(t)
	a, b, _ := s.three()
	b.Kill()
	s.produceToAll()
	s.awaitFleet(a, "b to go silent", isSilent("b"))
	a.Await("c", "the others to take over", sharedBy(2))
	s.awaitAllDelivered()
	s.wantTasks(a, "a RUNNING", "b UNASSIGNED", "c RUNNING")
	s.run(a, "status", 1, "silent")
	s.call(a, "GET", "/metrics", 200, `holdfast_fleet_workers{state="silent"} 1`)
	s.call(a, "POST", "/connectors/c/tasks/1/restart", 409, "silent")

	s.run(a, "pause c", 0, "b: not asked", "c: paused")
	s.produceToAll()
	b.Start()
	a.Await("c", "b to come back paused", func(c status.Connector) bool {
		return everywhere(status.Paused, 3)(c) && sharedBy(3)(c) && c.Lag == partitions
	})
	s.run(b, "resume c", 0)
	s.awaitAllDelivered()
	s.run(b, "status", 0)
}

func TestRealAFrozenWorkerFollowsAPauseButNotAnOldRestart(t *testing.T) {
	s := newScene(t)
	a, b, _ := s.three()
	before := pluginPIDs(a, 3)
	b.Signal(syscall.SIGSTOP)
	s.run(a, "restart c", 1, "a: restarted", "went silent before it answered")
	s.call(a, "PUT", "/connectors/c/pause", 202)
	s.awaitFleet(a, "the request to grow old", func(f status.Fleet) bool { return f.Workers[1].AgeSeconds > 12 })

	b.Signal(syscall.SIGCONT)
	a.Await("c", "b to follow the pause", func(c status.Connector) bool { return everywhere(status.Paused, 3)(c) && sharedBy(3)(c) })
	if pid := pluginPIDs(a, 3)["b"]; pid != before["b"] {
		t.Errorf("b carried out a restart that had been reported as missed")
	}
}

func TestRealAWorkerOfTheReleaseDoesNotHideItsLag(t *testing.T) {
	s := newScene(t)
	release := testenv.Release(t, "a9e263bda9e447f5546bd3f989be69344651ebee")
	old := harness.NewWorker(t, s.kafka, s.connectors(), "./cmd/holdfast-sink-http")
	old.Install(filepath.Join(release, "holdfast"), release)
	old.Start()
	a, b := s.start("a"), s.start("b")
	old.Await("c", "its share", func(c status.Connector) bool { return len(c.Partitions) == partitions/3 })
	a.Await("c", "the fleet's share", func(c status.Connector) bool { return len(c.Partitions) == 2*partitions/3 && c.Ready })
	s.produceToAll()
	s.awaitAllDelivered()

	s.call(old, "PUT", "/connectors/c/pause", 202)
	s.produceToAll()
	b.Await("c", "the old worker's lag", func(c status.Connector) bool {
		return c.Lag == partitions/3 && c.LagOfGroup && len(s.http.Lines()) >= s.produced-partitions/3 && strings.Contains(strings.Join(c.Notices, ""), "2 of its 6 partitions")
	})
	s.wantText(s.call(a, "GET", "/v1/connectors/c/why", 200), `"elsewhere"`)
	s.run(a, "pause c", 0, "not in the fleet")
	s.run(a, "resume c", 0)

	old.Kill()
	a.Await("c", "the fleet to take over", func(c status.Connector) bool {
		return sharedBy(2)(c) && c.Lag == 0 && !c.LagOfGroup && len(c.Notices) == 0
	})
	s.awaitAllDelivered()
}
