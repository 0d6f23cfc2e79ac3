package fleet

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestAPauseOrStopIsOneCallAndOutlastsEveryWorker(t *testing.T) {
	s := newScene(t)
	a, b, c := s.three()
	s.run(a, "pause c", 0, "a: paused", "b: paused", "c: paused")
	s.wantTasks(a, "a PAUSED", "b PAUSED", "c PAUSED")
	s.produceToAll()

	for _, w := range []*harness.Worker{a, b, c} {
		w.Stop()
	}
	a.Start()
	late := s.start("late")
	late.Await("c", "both to be paused, with the backlog", func(c status.Connector) bool {
		return everywhere(status.Paused, 2)(c) && sharedBy(2)(c) && c.Lag == partitions
	})

	s.call(late, "PUT", "/connectors/c/stop", 204)
	s.wantTasks(late)
	a.Kill()
	a.Start()
	a.Await("c", "it to come back stopped", everywhere(status.Stopped, 2))
	if lines := s.http.Lines(); len(lines) > 0 {
		t.Fatalf("delivered while paused: %q", lines)
	}

	s.run(a, "resume c", 0, "a: resumed", "late: resumed")
	s.awaitAllDelivered()

	s.run(a, "pause c --local", 0)
	s.call(a, "PUT", "/connectors/c/pause?local=maybe", 400)
	late.Await("c", "one worker alone to be paused", func(c status.Connector) bool {
		return c.Tasks[0].State == status.Paused && c.Tasks[1].State == status.Running
	})
	s.call(late, "PUT", "/connectors/c/resume", 202)
	a.Await("c", "the fleet's word to override it", everywhere(status.Running, 2))
}

func TestAPauseOutlastsTheTopic(t *testing.T) {
	s := newScene(t)
	a := s.start("a")
	a.Await("c", "it to run", runsAlone)
	s.run(a, "pause c", 0)
	s.produceToAll()
	s.kafka.DeleteTopic(s.fleetTopic())
	a.AwaitLog("writing it again")
	s.awaitFleet(a, "the topic to work", func(f status.Fleet) bool { return f.Error == "" })
	s.start("b").Await("c", "a new worker to be paused", func(c status.Connector) bool { return everywhere(status.Paused, 2)(c) && sharedBy(2)(c) })
	if lines := s.http.Lines(); len(lines) > 0 {
		t.Fatalf("delivered while paused: %q", lines)
	}
}

func TestDeliveryGoesOnWithoutTheTopic(t *testing.T) {
	s := newScene(t)
	s.kafka.CreateTopic(s.fleetTopic(), 1, "cleanup.policy=delete")
	a := s.start("a")
	s.produceToAll()
	s.awaitAllDelivered()
	s.run(a, "status", 1, "cleanup.policy is delete")
	s.run(a, "pause c", 1, "cleanup.policy is delete", "--local")
	s.run(a, "restart c", 1, "a: restarted", "other workers")
	s.call(a, "GET", "/metrics", 200, "holdfast_fleet_reachable 0")

	s.kafka.DeleteTopic(s.fleetTopic())
	s.awaitFleet(a, "it to recover alone", func(f status.Fleet) bool { return f.Error == "" })
	s.run(a, "pause c", 0)
}

func TestWithNoBrokerAConnectorIsNotShownAsPaused(t *testing.T) {
	t.Parallel()
	s := &scene{T: t, kafka: testenv.KafkaAt(t, testenv.FreeAddr(t)), name: "f", topic: "t", group: "g", dlq: "d", http: harness.NewDestination(t)}
	a := s.start("a")
	a.Await("c", "it to say what it waits for", func(c status.Connector) bool {
		return c.State == status.Starting && strings.Contains(strings.Join(c.Troubles, "\n"), "whether it is paused")
	})
	s.call(a, "GET", "/readyz", 503)
	if code := a.Stop(); code != 0 {
		t.Errorf("it exited with %d", code)
	}
}
