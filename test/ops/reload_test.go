package ops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func pluginPID(w *harness.Worker, connector string) int {
	return w.Await(connector, connector+" to be ready", owns(1)).Instances[0].PID
}

// install puts in place a plugin that notes its version, and is otherwise the http sink.
func (s *scene) install(dir, name, version string) {
	s.Helper()
	script := fmt.Sprintf("#!/bin/sh\necho %s >'%s/%s.ran'\nexec '%s'\n", version, dir, name, testenv.Binary(s, httpSink))
	draft := filepath.Join(dir, "draft")
	if err := errors.Join(testenv.WriteExecutable(draft, script), os.Rename(draft, filepath.Join(dir, "holdfast-sink-"+name))); err != nil {
		s.Fatal(err)
	}
}

// startWithOwnPlugins returns the folder in which the test may install other versions.
func (s *scene) startWithOwnPlugins(connectors ...string) (w *harness.Worker, dir string) {
	w, dir = s.worker(connectors...), s.TempDir()
	s.install(dir, "http", "1")
	w.Env = []string{"HOLDFAST_PLUGINS_DIRS=" + dir}
	w.Start()
	return w, dir
}

func TestReloadRestartsOnlyWhatChanged(t *testing.T) {
	s := newScene(t, 1)
	const patient = "aggregation: {max_wait: 1h}"
	same := s.connector("same", patient)
	w, _ := s.startWithOwnPlugins(same, s.connector("changed", patient), s.connector("removed", patient))
	s.produce(0, "a", "b")
	before := map[string]int{}
	for _, name := range []string{"same", "changed", "removed"} {
		before[name] = pluginPID(w, name)
		w.Await(name, "two records buffered", hasRead(2))
	}

	w.Rewrite(file(same, s.connector("changed", "aggregation: {max_wiat: 1s}", "sink: {plugin: http, config: {format: lines}}")))
	s.run(w, "reload", 2, "holdfast.yaml:", "max_wiat", "sink.config.url", "nothing has changed")
	s.run(w, "reload --json", 2, `"path": "connectors[1].aggregation.max_wiat"`)
	w.Rewrite("connectors: [{")
	s.run(w, "reload", 2, "holdfast.yaml:", "nothing has changed")
	s.run(w, "status", 0, "removed running")
	for name, pid := range before {
		if pluginPID(w, name) != pid || len(s.http.Lines()) > 0 {
			t.Fatalf("a refused reload disturbed %s", name)
		}
	}

	changed := s.connector("changed", "aggregation: {max_wait: 2h}")
	w.Rewrite("log: {level: warn}\n" + file(same, changed, s.connector("added", patient)))
	s.run(w, "reload", 0, "added added", "changed restarted", "removed removed", "same unchanged", "when the worker restarts: log")
	// Only a drain flushes these buffers.
	s.wantList("drained", s.http.Lines(), "a", "b", "a", "b")
	s.awaitCommit("changed", 0, 2)
	s.awaitCommit("removed", 0, 2)
	if pluginPID(w, "same") != before["same"] || pluginPID(w, "changed") == before["changed"] {
		t.Fatal("the wrong connectors restarted")
	}
	s.call(w, "GET /connectors", 200, `["same","changed","added"]`)
	s.call(w, "GET /metrics", 200, `holdfast_records_total{connector="changed",outcome="delivered"} 2`)

	w.Await("added", "the new connector to read", hasRead(2))
	w.Rewrite(file(same, changed))
	w.Signal(syscall.SIGHUP)
	s.awaitCommit("added", 0, 2)
	if c := w.Connector("same"); c.Instances[0].PID != before["same"] || c.Totals.Unsettled() != 2 {
		t.Fatalf("SIGHUP disturbed an unchanged connector: %+v", c)
	}
}

func TestReloadPicksUpPluginBinaries(t *testing.T) {
	s := newScene(t, 1)
	other := s.connector("other")
	w, dir := s.startWithOwnPlugins(other)
	pluginPID(w, "other")

	w.Rewrite(file(other, s.connector("c", "sink: {plugin: mine, config: {url: '"+s.http.URL+"', format: lines}}")))
	s.run(w, "reload", 2, `no plugin "mine"`)
	s.install(dir, "mine", "1")
	s.wantList("added", decode[status.Reloaded](s, s.run(w, "reload --json", 0)).Added, "c")
	first := pluginPID(w, "c")
	s.run(w, "reload", 0, "c unchanged")

	s.install(dir, "mine", "2")
	s.run(w, "reload", 0, "c restarted", "other unchanged")
	s.produce(0, "v")
	s.awaitCommit("c", 0, 1)
	if ran, _ := os.ReadFile(filepath.Join(dir, "mine.ran")); string(ran) != "2\n" || pluginPID(w, "c") == first {
		t.Fatalf("version %q runs", ran)
	}
}
