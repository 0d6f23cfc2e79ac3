package ops

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const (
	eagerRestart  = "restart: {initial: 20ms, max: 100ms}"
	patientWorker = "HOLDFAST_KAFKA_SESSION_TIMEOUT=2m"
)

// door stands before the scene's destination, and lets in one bearer token.
type door struct {
	url string

	mu      sync.Mutex
	token   string
	refusal int
	// refused and admitted hold the ids of batches.
	refused, admitted map[string]bool
}

func (s *scene) door(token string) *door {
	d := &door{token: token, refusal: http.StatusUnauthorized, refused: map[string]bool{}, admitted: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if id := r.Header.Get("Idempotency-Key"); r.Header.Get("Authorization") != "Bearer "+d.token {
			d.refused[id] = true
			w.WriteHeader(d.refusal)
		} else {
			d.admitted[id] = true
			s.http.ServeHTTP(w, r)
		}
	}))
	s.Cleanup(server.Close)
	d.url = server.URL
	return d
}

func (d *door) with(use func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	use()
}

func (d *door) admit(token string) { d.with(func() { d.token = token }) }

// sink takes its token from a file beside the config.
func (d *door) sink() string {
	return "sink: {plugin: http, config: {url: '" + d.url + "', format: lines, auth: {bearer_token: '${file:token}'}}}"
}

func tokenFile(w *harness.Worker) string { return filepath.Join(filepath.Dir(w.Config), "token") }

func (s *scene) giveToken(w *harness.Worker, token string) {
	s.Helper()
	draft := tokenFile(w) + ".new"
	if err := errors.Join(os.WriteFile(draft, []byte(token+"\n"), 0o600), os.Rename(draft, tokenFile(w))); err != nil {
		s.Fatal(err)
	}
}

func (s *scene) startWithToken(token, connector string, env ...string) *harness.Worker {
	w := s.worker(connector)
	w.Env = append(env, "HOLDFAST_LOG_LEVEL=debug")
	s.giveToken(w, token)
	w.Start()
	return w
}

// rebalances counts those that a worker with a debug log has been through.
func rebalances(w *harness.Worker) int { return strings.Count(w.Log(), "joined the group") }

func hasTried(attempts int) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.Failure != nil && c.Failure.Attempts >= attempts }
}

func failsWith(words string) func(status.Connector) bool {
	return func(c status.Connector) bool { return hasFailed(c) && strings.Contains(c.Error, words) }
}

func awaitShares(workers ...*harness.Worker) {
	for _, w := range workers {
		w.Await("c", "its share", owns(1))
	}
}

func TestAPassingFailureCausesNoRebalanceAndKeepsItsSeals(t *testing.T) {
	s := newScene(t, 2)
	d := s.door("good")
	c := s.connector("c", d.sink(), eagerRestart, "delivery: {guarantee: exactly_once}")
	workers := []*harness.Worker{s.startWithToken("good", c, patientWorker), s.startWithToken("good", c, patientWorker)}
	awaitShares(workers...)
	before := rebalances(workers[0]) + rebalances(workers[1])

	d.admit("nobody")
	s.produce(0, "a", "b")
	s.produce(1, "x")
	for _, w := range workers {
		since := w.Await("c", "the failure", hasFailed).Failure.Since
		w.Await("c", "three attempts", func(c status.Connector) bool {
			if !failsWith("401")(c) || c.Ready || !c.Failure.Since.Equal(since) || c.Failure.Manual {
				t.Fatalf("it shows as %s, with %q and %+v", c.State, c.Error, c.Failure)
			}
			return hasTried(3)(c)
		})
	}
	s.produce(0, "c") // a batch that is rebuilt from its seal does not take this in
	d.admit("good")
	s.awaitCommit("c", 0, 3)
	s.awaitCommit("c", 1, 1)
	awaitShares(workers...)

	s.wantList("delivered", slices.Sorted(slices.Values(s.http.Lines())), "a", "b", "c", "x")
	d.with(func() {
		for id := range d.refused {
			if id == "" || !d.admitted[id] {
				t.Errorf("the batch %q did not come again under its id", id)
			}
		}
	})
	if more := rebalances(workers[0]) + rebalances(workers[1]) - before; more != 0 {
		t.Errorf("the workers rejoined %d times", more)
	}
	if code := workers[0].Stop(); code != 0 {
		t.Errorf("a worker that has recovered exited with %d", code)
	}
}

func TestAWorkerThatAloneIsBrokenLeavesOnceAndComesBackWhenMended(t *testing.T) {
	s := newScene(t, 2)
	d := s.door("good")
	c := s.connector("c", d.sink(), eagerRestart)
	var session []string
	if s.kafka.Fake != nil {
		session = []string{"HOLDFAST_KAFKA_SESSION_TIMEOUT=2s"}
	}
	healthy, broken := s.startWithToken("good", c), s.startWithToken("bad", c, session...)
	awaitShares(healthy, broken)
	before := rebalances(healthy)

	s.produce(0, "a")
	s.produce(1, "x")
	s.awaitCommit("c", 0, 1)
	s.awaitCommit("c", 1, 1)
	left := broken.Await("c", "the time of its return", func(c status.Connector) bool {
		return hasFailed(c) && time.Until(c.Failure.NextAttempt) > 10*time.Second
	})
	if more := rebalances(healthy) - before; more != 1 || left.Totals.Restarts != int64(left.Failure.Attempts) {
		t.Errorf("the healthy worker saw %d rebalances for %d attempts, counted as %d", more, left.Failure.Attempts, left.Totals.Restarts)
	}

	s.giveToken(broken, "good")
	broken.Await("c", "its return", func(c status.Connector) bool { return len(c.Partitions) == 1 })
	s.produce(0, "b")
	s.produce(1, "y")
	awaitShares(healthy, broken)
	s.wantList("delivered", slices.Sorted(slices.Values(s.http.AwaitLines(4))), "a", "b", "x", "y")
}

func TestAFailedStaticMembersPartitionsMoveBeforeItsSessionEnds(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]string{"waiting": "{initial: 1h, max: 1h}", "off": "{enabled: false}", "not joined": "{initial: 1h, max: 1h}"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 2)
			d := s.door("good")
			c := s.connector("c", d.sink(), "restart: "+restart)
			healthy := s.startWithToken("good", c, patientWorker, "HOLDFAST_KAFKA_INSTANCE_ID=healthy")
			broken := s.startWithToken("bad", c, patientWorker, "HOLDFAST_KAFKA_INSTANCE_ID=broken")
			awaitShares(healthy, broken)
			if name == "not joined" {
				if err := os.Remove(tokenFile(broken)); err != nil {
					t.Fatal(err)
				}
				s.call(broken, "POST /connectors/c/restart", 204)
			}
			s.produce(0, "a")
			s.produce(1, "x")
			s.http.AwaitLines(2)
			if f := broken.Await("c", "the failure", hasFailed).Failure; f.Manual != (name == "off") || f.Manual != f.NextAttempt.IsZero() {
				t.Errorf("it shows %+v", f)
			}
		})
	}
}

func TestAFencedWorkerWaitsAndLeavesTheOtherAlone(t *testing.T) {
	s := newScene(t, 1)
	c := s.connector("c", eagerRestart)
	first := s.startWithToken("unused", c, "HOLDFAST_KAFKA_INSTANCE_ID=same")
	awaitShares(first)
	second := s.startWithToken("unused", c, "HOLDFAST_KAFKA_INSTANCE_ID=same")
	if f := first.Await("c", "the fencing", failsWith("instance_id")).Failure; !f.Manual {
		t.Errorf("it shows %+v", f)
	}
	awaitShares(second)
	if code := first.Stop(); code != 1 {
		t.Errorf("the fenced worker exited with %d", code)
	}
	s.produce(0, "a")
	s.awaitCommit("c", 0, 1)
	if joins := rebalances(second); joins != 1 {
		t.Errorf("the other worker joined %d times", joins)
	}
}

func TestEveryRestartReadsTheSecretsAgainAndNoOtherEdit(t *testing.T) {
	s := newScene(t, 1)
	d := s.door("first")
	w := s.startWithToken("first", s.connector("c", d.sink(), eagerRestart))
	awaitShares(w)
	w.Rewrite(file(s.connector("c", "sink: {plugin: absent}")))

	d.admit("second")
	s.giveToken(w, "second")
	s.call(w, "POST /connectors/c/restart", 204)
	s.produce(0, "a")
	s.awaitCommit("c", 0, 1)
	if strings.Contains(w.Log(), "connector failed") {
		t.Fatal("a restart over REST used the old token")
	}

	d.admit("third-secret")
	if err := os.Remove(tokenFile(w)); err != nil {
		t.Fatal(err)
	}
	s.produce(0, "b")
	w.Await("c", "the missing file", failsWith("bearer_token"))
	s.giveToken(w, "third-secret")
	s.awaitCommit("c", 0, 2)
	if c := w.Await("c", "the recovery", owns(1)); c.Failure != nil || c.Error != "" || c.Totals.Restarts == 0 || strings.Contains(w.Log(), "third-secret") {
		t.Errorf("it shows %+v", c)
	}
}

func TestAConnectorThatIsStuckTakesANewSecret(t *testing.T) {
	s := newScene(t, 1)
	d := s.door("new")
	d.with(func() { d.refusal = http.StatusServiceUnavailable })
	w := s.startWithToken("old", s.connector("c", d.sink(), "stall_after: 10ms"), "HOLDFAST_SHUTDOWN_TIMEOUT=200ms")
	s.produce(0, "a")
	w.Await("c", "the stall", isStalled)
	s.giveToken(w, "new")
	s.awaitCommit("c", 0, 1)
	if joins := rebalances(w); joins != 1 {
		t.Errorf("it joined %d times", joins)
	}
}

func TestAFailedConnectorIsPausedAndStopped(t *testing.T) {
	s := newScene(t, 1)
	s.http.Refuse("", http.StatusUnauthorized)
	s.produce(0, "a")
	w := s.start(s.connector("c", eagerRestart))
	w.Await("c", "an attempt", hasTried(1))

	s.call(w, "PUT /connectors/c/pause", 202)
	testenv.Eventually(t, "an attempt that reads nothing", func() bool {
		c := w.Connector("c")
		return c.State == status.Paused && c.Ready && c.Totals.Unsettled() == 0
	})
	s.call(w, "PUT /connectors/c/resume", 202)
	if c := w.Connector("c"); !failsWith("401")(c) {
		t.Fatalf("after a pause it is %s, with nothing delivered", c.State)
	}

	s.call(w, "PUT /connectors/c/stop", 204)
	s.call(w, "GET /connectors/c/status", 200, `"state":"STOPPED"`)
	s.call(w, patch(s.offsetOf(0, 1)), 200) // so it has left its group
	if code := w.Stop(); code != 0 {
		t.Errorf("the worker exited with %d", code)
	}
}

func TestAPluginThatWasMissingIsFoundAgain(t *testing.T) {
	s := newScene(t, 1)
	w, dir := s.worker(s.connector("c", eagerRestart, fmt.Sprintf("sink: {plugin: own, config: {url: '%s', format: lines}}", s.http.URL))), s.TempDir()
	s.install(dir, "own", "1")
	w.Env = []string{"HOLDFAST_PLUGINS_DIRS=" + dir}
	w.Start()
	awaitShares(w)
	if err := os.Remove(filepath.Join(dir, "holdfast-sink-own")); err != nil {
		t.Fatal(err)
	}
	s.call(w, "POST /connectors/c/restart", 204)
	w.Await("c", "an attempt", hasTried(1))
	s.install(dir, "own", "2")
	w.Await("c", "its recovery, with nothing to read", owns(1))
}

func TestReloadWaitsForTheOutcome(t *testing.T) {
	s := newScene(t, 1)
	d := s.door("good")
	w := s.startWithToken("good", s.connector("c", d.sink(), eagerRestart))
	awaitShares(w)
	s.call(w, "PUT /connectors/c/stop", 204)
	s.giveToken(w, "stale")
	s.run(w, "reload --wait", 0, "c restarted", "c: stopped")
	s.produce(0, "a")
	s.call(w, "PUT /connectors/c/resume", 202)
	w.Await("c", "the failure", hasFailed)

	s.giveToken(w, "wrong")
	w.Rewrite(file(s.connector("c", d.sink(), "restart: {enabled: false}")))
	s.run(w, "reload --wait", 1, "c restarted", "c: failed:", "401")
	s.run(w, "reload --wait", 1, "c unchanged", "c: still failed:", "401", "holdfast restart c")
	s.run(w, "reload --wait --json", 1, `"ok": false`, `"condition": "failed"`, "401")
	s.run(w, "reload", 0, "c unchanged")
	s.giveToken(w, "good")
	s.run(w, "reload --wait --json", 0, `"restarted": [`, `"ok": true`, `"condition": "running"`)
	s.wantList("delivered", s.http.Lines(), "a")
	s.call(w, "PUT /connectors/c/pause", 202)
	w.Rewrite(file(s.connector("c", d.sink())))
	s.run(w, "reload --wait", 0, "c restarted", "c: paused")

	w.Rewrite(file(s.connector("c", d.sink(), "restart: {enabled: false}"), s.connector("added", "topics: [mistyped]")))
	s.run(w, "reload --wait --timeout 500ms", 1, "added added", "added: ")
	s.run(w, "reload --timeout 1s", 2, "goes with --wait")
}
