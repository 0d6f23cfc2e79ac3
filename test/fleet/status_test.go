package fleet

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestAnyWorkerSpeaksAndActsForAll(t *testing.T) {
	s := newScene(t)
	a, b, c := s.three()
	s.wantTasks(c, "a RUNNING", "b RUNNING", "c RUNNING")

	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	stuck := partitionOn(a.Connector("c"), "b").Partition
	s.produce(stuck, "stuck")
	a.Await("c", "the peer's stall", func(c status.Connector) bool { return c.Condition == status.Stalled && c.Lag == 1 })
	s.run(a, "status", 1, "stalled")
	s.run(a, "status --local", 0, "running")
	s.run(a, "why c", 0, fmt.Sprintf("%s/%d", s.topic, stuck), "503 Service Unavailable (the full text is on worker b)")
	s.call(a, "GET", "/readyz", 200)

	s.run(c, fmt.Sprintf("skip c %s/%d --offset 5", s.topic, stuck), 1, "on b: ", "is held at offset 0")
	s.run(a, fmt.Sprintf("skip c %s/%d --offset 0", s.topic, stuck), 0)
	c.Await("c", "the letter", func(c status.Connector) bool { return c.Totals.DeadLettered == 1 && c.Lag == 0 && c.Ready })

	before := pluginPIDs(a, 3)
	s.call(a, "POST", "/connectors/c/tasks/2/restart", 204)
	after := pluginPIDs(a, 3)
	if after["a"] != before["a"] || after["b"] != before["b"] || after["c"] == before["c"] {
		t.Fatalf("restarting task 2 took the plugins from %v to %v", before, after)
	}
	s.run(b, "restart c", 0, "a: restarted", "b: restarted", "c: restarted")
	for worker, pid := range pluginPIDs(b, 3) {
		if pid == after[worker] {
			t.Errorf("%s did not restart", worker)
		}
	}

	b.Stop()
	s.awaitFleet(a, "b to leave the list", func(f status.Fleet) bool { return len(f.Workers) == 2 })
	a.Await("c", "both to run", everywhere(status.Running, 2))
	s.wantTasks(a, "a RUNNING", "c RUNNING")
}

func TestReloadReachesAllAndDifferencesShow(t *testing.T) {
	s := newScene(t)
	a, b, c := s.three()
	a.Rewrite(s.config("a", "isolation: read_uncommitted"))
	extra := strings.NewReplacer("connectors:\n  - name: c", "  - name: extra", s.group, s.group+"-extra").Replace(s.connectors())
	b.Rewrite(s.config("b", "isolation: read_uncommitted") + extra)
	c.Rewrite(s.config("c", "isolatoin: read_uncommitted"))

	s.run(c, "reload", 2, "isolatoin")
	if differences := a.Connector("c").Differences; len(differences) > 0 {
		t.Fatalf("a file that the first worker refused was applied elsewhere: %q", differences)
	}
	if output, code := a.Command("reload"); code == 0 || !strings.Contains(output, "isolatoin") || !strings.Contains(output, "extra") {
		t.Fatalf("reload exited with %d:\n%s", code, output)
	}
	c.Await("c", "the difference", func(c status.Connector) bool {
		return slices.Equal(c.Differences, []string{"isolation differs: one way on a, b; another on c"})
	})
	a.Await("extra", "the connector that only b has", func(c status.Connector) bool {
		return c.Ready && slices.Equal(c.Differences, []string{"it is not in the config of a, c"})
	})
	s.call(a, "GET", "/connectors?expand=info", 200, `"name":"extra"`)
	s.run(a, "pause extra", 0, "b: paused")

	c.Rewrite(s.config("c", "isolation: read_uncommitted"))
	s.run(b, "reload", 0)
	s.awaitFleet(a, "the difference to go", func(f status.Fleet) bool { return slices.Equal(f.Differing, []string{"extra"}) })
}

func TestTheTopicHoldsNoSecretAndNoContent(t *testing.T) {
	s := newScene(t)
	quoting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		code := http.StatusServiceUnavailable
		if strings.Contains(string(body), "bad") {
			code = http.StatusUnprocessableEntity
		}
		http.Error(w, string(body), code)
	}))
	defer quoting.Close()
	config := strings.Replace(s.config("a"), s.http.URL+"/{partition}'", quoting.URL+"/?token=hush-1', auth: {bearer_token: hush-2}", 1)
	a := harness.Start(t, s.kafka, strings.Replace(config, "dlq: {", "dlq: {hold_for: 0s, ", 1), "./cmd/holdfast-sink-http")
	s.produce(0, "bad private")
	s.produce(1, "stuck private")
	own := a.Await("c", "a letter and a stall", func(c status.Connector) bool { return c.Stalled && len(c.RecentDeadLetters) == 1 })
	s.wantText(own.RecentDeadLetters[0].Message, "private")

	var published string
	testenv.Eventually(t, "a report of both", func() bool {
		published = ""
		for _, record := range s.kafka.ReadAll(s.fleetTopic()) {
			published += string(record.Value)
		}
		return strings.Contains(published, `"condition":"stalled"`) && strings.Contains(published, "422 Unprocessable Entity")
	})
	for _, word := range []string{"private", "hush"} {
		if at := strings.Index(published, word); at >= 0 {
			t.Errorf("the topic has %s", published[max(at-200, 0):at+len(word)])
		}
	}
}

func TestAFaultOnOneWorkerIsNoDifferenceAndQuotesNoSecret(t *testing.T) {
	s := newScene(t)
	include := func(w *harness.Worker, name, text string) {
		if err := os.WriteFile(filepath.Join(filepath.Dir(w.Config), name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	worker := func(name, connectors string) *harness.Worker {
		w := harness.NewWorker(t, s.kafka, strings.Replace(s.config(name), s.connectors(), "include: ['c*.yaml']", 1), "./cmd/holdfast-sink-http")
		include(w, "c.yaml", connectors)
		w.Start()
		return w
	}
	a, b := worker("a", s.connectors()), worker("b", strings.Replace(s.connectors(), "format: lines", "headers: {Authorization:Bearer hush}", 1))
	a.Await("c", "the fault on b alone", func(c status.Connector) bool {
		return c.State == status.Failed && len(c.Partitions) == partitions && strings.Contains(c.Error, "on b: ")
	})
	if output := s.run(a, "status", 1, "config.headers: the text at column"); strings.Contains(output, "differ") || strings.Contains(output, "hush") {
		t.Fatalf("the status is:\n%s", output)
	}

	s.run(a, "pause c", 0)
	s.produceToAll()
	include(b, "c.yaml", s.connectors("isolation: read_uncommitted"))
	include(b, "c2.yml", "")
	s.run(a, "reload", 0, "added c", "c2.yml; rename it")
	if got := a.Connector("c").Differences; !slices.Equal(got, []string{"isolation differs: one way on a; another on b"}) {
		t.Errorf("just after the reload, the differences are %q", got)
	}
	a.Await("c", "the mended one to start paused", func(c status.Connector) bool { return everywhere(status.Paused, 2)(c) && sharedBy(2)(c) })
	if lines := s.http.Lines(); len(lines) > 0 {
		t.Fatalf("delivered while paused: %q", lines)
	}
}

func TestTwoWorkersOfOneNameSaySo(t *testing.T) {
	s := newScene(t)
	for _, w := range []*harness.Worker{s.start("a"), s.start("a")} {
		s.awaitFleet(w, "the twin to be noticed", func(f status.Fleet) bool { return strings.Contains(f.Error, "give each its own fleet.worker") })
	}
	b := s.start("b")
	s.awaitFleet(b, "a third to notice", func(f status.Fleet) bool { return len(f.Workers[0].Problems) == 1 })
	s.run(b, "status", 1, "have one name")
}
