package ops

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const includeTeams = "include: [connectors.d/*.yaml]\n"

// teams is a worker whose connectors are in files of their own.
type teams struct {
	*scene
	w       *harness.Worker
	plugins string
}

func newTeams(s *scene, main string) teams {
	t := teams{s, harness.NewWorker(s.T, s.kafka, main, httpSink), s.TempDir()}
	s.install(t.plugins, "http", "1")
	t.w.Env = []string{"HOLDFAST_PLUGINS_DIRS=" + t.plugins}
	return t
}

func (t teams) path(name string) string {
	return filepath.Join(filepath.Dir(t.w.Config), "connectors.d", name)
}

func (t teams) write(name, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(t.path(""), 0o700), os.WriteFile(t.path(name), []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func (t teams) define(name string, keys ...string) {
	t.write(name+".yaml", file(t.connector(name, keys...)))
}

func (t teams) reload() status.Reloaded {
	t.Helper()
	return decode[status.Reloaded](t.scene, t.call(t.w, "POST /v1/reload", 200))
}

func (t teams) problems() []status.Problem {
	t.Helper()
	return decode[status.Worker](t.scene, t.call(t.w, "GET /v1/status", 200)).Problems
}

func (t teams) sink(plugin, url string) string {
	return "sink: {plugin: " + plugin + ", config: {url: '" + url + "', format: lines}}"
}

func isPaused(c status.Connector) bool { return c.State == status.Paused }

func TestTeamsFailApartAtTheStart(t *testing.T) {
	s := newTeams(newScene(t, 1), includeTeams)
	s.define("good")
	s.define("typo", "aggregation: {max_wiat: 1s}")
	s.define("secret", s.sink("http", "${file:url}"))
	s.define("plugin", s.sink("mine", s.http.URL))
	s.write("broken.yaml", "connectors: [{")
	s.run(s.w, "validate", 2, "typo.yaml:3: connectors[0].aggregation.max_wiat", "secret.yaml:3", "plugin.yaml:3", "broken.yaml:1")
	s.run(s.w, "validate good", 0, "good.yaml: connector good is valid")
	s.run(s.w, "validate plugin", 2, `no plugin "mine"`)
	s.run(s.w, "validate broken", 2, `no connector "broken"`, "broken.yaml:1")
	s.produce(0, "v")

	s.w.Start()
	s.awaitCommit("good", 0, 1)
	for name, cause := range map[string]string{"typo": "max_wiat", "secret": "connectors.d/url", "plugin": `no plugin "mine"`} {
		c := s.w.Await(name, name+" to fail", hasFailed)
		if s.wantText(c.Error, name+".yaml:3", cause); !c.Failure.Manual {
			t.Errorf("%s does not wait for a person: %+v", name, c.Failure)
		}
	}
	s.wantText(s.w.Log(), "broken.yaml:1")
	if _, body := request(s.w.Admin, "POST /connectors/typo/restart"); !strings.Contains(body, "until a reload") {
		t.Errorf("a restart answered %s", body)
	}
	s.w.Await("typo", "its lag", func(c status.Connector) bool { return c.Lag == 1 })
	s.call(s.w, "PUT /connectors/plugin/pause", 202)
	good := pluginPID(s.w, "good")

	s.define("typo")
	s.write("url", s.http.URL)
	s.install(s.plugins, "mine", "1")
	s.write("broken.yaml", "connectors: []")
	s.wantList("added", s.reload().Added, "plugin", "secret", "typo")
	s.awaitCommit("typo", 0, 1)
	s.awaitCommit("secret", 0, 1)
	s.w.Await("plugin", "the pause to have lasted", isPaused)
	if problems := s.problems(); len(problems) > 0 || pluginPID(s.w, "good") != good {
		t.Errorf("good was restarted, or problems remain: %v", problems)
	}
}

func TestTeamsFailApartOnReload(t *testing.T) {
	s := newTeams(newScene(t, 1), includeTeams)
	for _, name := range []string{"a", "b", "c"} {
		s.define(name)
	}
	s.w.Start()
	a, b, c := pluginPID(s.w, "a"), pluginPID(s.w, "b"), pluginPID(s.w, "c")

	s.write("a.yaml", "")
	s.define("b", "sink: {plugin: http, config: {format: lines}}")
	s.define("c", "stall_after: 1m")
	s.define("d", "group: "+s.group("a"))
	result := s.reload()
	s.wantList("refused", result.Refused, "b", "d", "a")
	s.wantList("restarted", result.Restarted, "c")
	s.produce(0, "v")
	for _, name := range []string{"a", "b", "c"} {
		s.awaitCommit(name, 0, 1)
	}
	if pluginPID(s.w, "a") != a || pluginPID(s.w, "b") != b || pluginPID(s.w, "c") == c || len(result.Problems) != 3 || len(s.problems()) != 3 {
		t.Fatalf("the wrong connectors restarted, or the problems are %v", result.Problems)
	}
	s.wantText(strings.Join(s.w.Connector("b").Notices, "\n"), "b.yaml:3: connectors[0].sink.config.url")
	s.wantText(s.w.Connector("d").Error, "a.yaml:2 is also in the group")

	// A fault in the main file is still refused whole.
	s.define("a")
	s.define("b")
	s.w.Rewrite(includeTeams + "memroy_limit: 1GiB")
	s.call(s.w, "POST /v1/reload", 400, "memroy_limit")
	s.w.Rewrite(includeTeams)
	if err := os.Remove(s.path("d.yaml")); err != nil {
		t.Fatal(err)
	}
	result = s.reload()
	s.wantList("unchanged", result.Unchanged, "a", "b", "c")
	s.wantList("removed", result.Removed, "d")
	if notices := s.w.Connector("b").Notices; len(notices) > 0 || len(s.problems()) > 0 || s.w.Connector("d").Name != "" {
		t.Errorf("something remains of the faults: %v", notices)
	}
}

func TestPausedAndMemoryChangeWithoutARestart(t *testing.T) {
	s := newTeams(newScene(t, 1), includeTeams)
	s.define("a", "paused: true")
	s.define("b")
	s.produce(0, "v")
	s.w.Start()
	s.awaitCommit("b", 0, 1)
	pid := pluginPID(s.w, "a")
	s.call(s.w, "PUT /connectors/a/resume", 409, "paused: true")
	if c := s.w.Connector("a"); !isPaused(c) || c.Totals.Read > 0 {
		t.Fatalf("a is %s, and has read %d records", c.State, c.Totals.Read)
	}

	s.define("a", "memory_limit: 200MiB")
	s.define("b", "paused: true")
	s.wantList("unchanged", s.reload().Unchanged, "a", "b")
	s.awaitCommit("a", 0, 1)
	if a, b := s.w.Connector("a"), s.w.Connector("b"); a.MemoryLimitBytes != 200<<20 || b.MemoryLimitBytes != 56<<20 || !isPaused(b) || pluginPID(s.w, "a") != pid {
		t.Fatalf("a has %d bytes, and b has %d and is %s", a.MemoryLimitBytes, b.MemoryLimitBytes, b.State)
	}

	// A stopped one comes back paused, and an operator's pause outlasts the file's.
	s.call(s.w, "PUT /connectors/b/stop", 204)
	request(s.w.Admin, "PUT /connectors/b/resume")
	s.w.Await("b", "b to come back paused", isPaused)
	s.call(s.w, "PUT /connectors/b/pause", 202)
	s.define("b")
	if s.reload(); !isPaused(s.w.Connector("b")) {
		t.Error("the file undid an operator's pause")
	}
}

func TestOneDrainHoldsUpNoOtherChange(t *testing.T) {
	s := newTeams(newScene(t, 1), includeTeams+"shutdown_timeout: 10m")
	slow, release := harness.NewDestination(t), make(chan struct{})
	slow.Answer(func([]string) int {
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return http.StatusOK
	})
	const patient = "delivery: {timeout: 10m}"
	s.define("slow", s.sink("http", slow.URL), patient)
	s.define("other")
	s.w.Start()
	s.produce(0, "v")
	testenv.Eventually(t, "a write that hangs", func() bool { return slow.Requests() > 0 })
	other := pluginPID(s.w, "other")

	// It is renamed, and so hands its group to a connector that has to wait for the drain.
	s.write("slow.yaml", file(s.connector("heir", "group: "+s.group("slow"))))
	s.define("other", "stall_after: 1m")
	s.w.Signal(syscall.SIGHUP)
	s.w.Await("other", "other to restart", func(c status.Connector) bool { return owns(1)(c) && c.Instances[0].PID != other })
	s.call(s.w, "PUT /connectors/other/stop", 204)
	s.call(s.w, "PUT /connectors/other/pause", 202)
	s.define("new")
	s.wantList("added", s.reload().Added, "new")
	s.awaitCommit("new", 0, 1)
	if draining, heir := s.w.Connector("slow"), s.w.Connector("heir"); draining.State != status.Stopping || len(heir.Instances) > 0 {
		t.Fatalf("slow is %q, and its heir has %v", draining.State, heir.Instances)
	}

	close(release)
	if heir := s.w.Await("heir", "its partition", owns(1)); heir.Totals.Read > 0 || s.w.Connector("slow").Name != "" {
		t.Errorf("the heir read %d records again", heir.Totals.Read)
	}
	s.awaitCommit("slow", 0, 1)
}

func TestAConnectorHasItsOwnClusterAndPassword(t *testing.T) {
	s := newTeams(newScene(t, 1), "  sasl: {mechanism: PLAIN, username: worker, password: '${file:connectors.d/workers}'}\n"+includeTeams)
	own := sceneOn(t, testenv.FakeKafka(t), 1)
	locked, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, s.topic), kfake.EnableSASL(), kfake.Superuser("PLAIN", "team", "open sesame"))
	if err != nil {
		t.Fatal(err)
	}
	defer locked.Close()
	s.write("plain.yaml", file(own.connector("plain", "kafka: {brokers: ["+strings.Join(own.kafka.Brokers, ",")+"]}")))
	s.define("locked", "restart: {initial: 10ms, max: 50ms}",
		"kafka: {brokers: ["+locked.ListenAddrs()[0]+"], sasl: {mechanism: PLAIN, username: team, password: '${file:password}'}}")
	own.produce(0, "from its own cluster")

	// Neither the worker's password nor the other connector's is needed for a command.
	s.run(s.w, "preview plain", 0, "from its own cluster")
	s.run(s.w, "preview locked", 2, "locked.yaml:4: connectors[0].kafka.sasl.password")
	s.write("plain.test.yaml", "cases: [{name: passes through, input: [{value: v}], output: [{value: v}]}]")
	s.run(s.w, "test plain", 0, "1 passed")

	s.write("workers", "hush")
	s.write("password", "open barley")
	s.w.Start()
	own.awaitCommit("plain", 0, 1)
	s.w.Await("locked", "the password to be refused", func(c status.Connector) bool { return hasFailed(c) || len(c.Troubles) > 0 })
	s.write("password", "open sesame")
	s.call(s.w, "POST /connectors/locked/restart", 204)
	s.w.Await("locked", "its partition", func(c status.Connector) bool { return c.Joined })
	shown := s.call(s.w, "GET /connectors/locked/config", 200, `"kafka.sasl.username":"team"`) + s.call(s.w, "GET /v1/status", 200) + s.w.Log()
	if strings.Contains(shown, "sesame") || strings.Contains(shown, "barley") || strings.Contains(shown, "hush") {
		t.Errorf("a password is shown in:\n%s", shown)
	}
}
