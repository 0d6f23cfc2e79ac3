package ops

import (
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestPauseStopAndRestart(t *testing.T) {
	s := newScene(t, 1)
	w := s.start(s.connector("c", "sink: {plugin: http, config: {url: '"+s.http.URL+"', format: lines, auth: {bearer_token: hunter22}}}"))
	w.Await("c", "its partition", owns(1))
	for _, path := range []string{"/connectors/c", "/connectors/c/config", "/connectors/c/tasks", "/connectors?expand=info"} {
		if body := s.call(w, "GET "+path, 200, `"sink.config.format":"lines"`, `"sink.config.auth.bearer_token":"********"`); strings.Contains(body, "hunter22") {
			t.Fatalf("%s shows a secret: %s", path, body)
		}
	}

	s.call(w, "PUT /connectors/c/pause", 202)
	s.produce(0, "a")
	s.call(w, "GET /connectors/c/status", 200, `"state":"PAUSED"`)
	s.call(w, "GET /readyz", 200)
	s.run(w, "status", 0, "c paused")
	s.wantList("delivered while paused", s.http.Lines())
	s.call(w, "PUT /connectors/c/resume", 202)
	s.awaitCommit("c", 0, 1)

	pid := pluginPID(w, "c")
	s.call(w, "POST /connectors/c/restart?onlyFailed=true", 202, `"state":"RUNNING"`)
	if pluginPID(w, "c") != pid {
		t.Fatal("onlyFailed restarted a connector that had not failed")
	}
	s.http.Refuse("b", http.StatusUnauthorized)
	s.produce(0, "b")
	w.Await("c", "the failure", hasFailed)
	s.call(w, "GET /connectors/c/tasks/0/status", 200, `"state":"FAILED"`, `"trace":"`, "401")
	s.call(w, "GET /readyz", 503, "failed")
	s.run(w, "status", 1, "c failed", "401")
	s.http.Answer(nil)
	s.call(w, "POST /connectors/c/restart?onlyFailed=true&includeTasks=true", 202, `"state":"RESTARTING"`)
	s.awaitCommit("c", 0, 2)

	s.call(w, "PUT /connectors/c/stop", 204)
	s.call(w, "GET /connectors/c/status", 200, `"state":"STOPPED"`, `"tasks":[]`)
	s.call(w, "GET /readyz", 200)
	s.run(w, "status", 0, "c stopped")
}

func TestChangedOffsetsForgetWhatWasSettled(t *testing.T) {
	s := newScene(t, 2)
	s.produce(0, "a", "stuck", "c")
	s.produce(1, "x")
	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	w := s.worker(s.connector("c", "aggregation: {max_records: 1}", "delivery: {ordering: none}"))
	w.Env = []string{"HOLDFAST_SHUTDOWN_TIMEOUT=300ms"}
	w.Start()
	delivered := func(records int64) {
		t.Helper()
		w.Await("c", "deliveries", func(c status.Connector) bool { return c.Totals.Delivered == records })
	}
	delivered(3)
	s.call(w, patch(s.offsetOf(0, 0)), 400, "stopped")
	s.call(w, "DELETE /connectors/c/offsets", 400, "stopped")
	s.call(w, "PUT /connectors/c/stop", 204)
	if _, metadata := s.kafka.Committed(s.group("c"), s.topic, 0); metadata == "" {
		t.Fatal("the record beyond the held one is not remembered")
	}

	good := s.offsetOf(1, 0)
	for _, bad := range []string{
		s.offsetOf(0, -1), s.offsetOf(0, 1.5), s.offsetOf(2, 0), s.offsetOf(-1, 0), good, "{",
		strings.Replace(s.offsetOf(0, 0), s.topic, s.topic+"-missing", 1), strings.Replace(s.offsetOf(0, 0), `"offset"`, `"ofset"`, 1),
	} {
		s.call(w, patch(good, bad), 400)
	}
	s.call(w, patch(good+strings.Repeat(" ", 4<<20)), 413, "4 MiB")
	s.call(w, "GET /connectors/c/offsets", 200, s.offsetOf(0, 1), s.offsetOf(1, 1))

	s.call(w, patch(s.offsetOf(`"0"`, `"1"`), s.offsetOf(1, nil)), 200)
	s.call(w, "GET /connectors/c/offsets", 200, "["+s.offsetOf(0, 1)+"]")
	s.http.Answer(nil)
	s.call(w, "PUT /connectors/c/resume", 202)
	delivered(3 + 3) // stuck, and c and x again

	s.call(w, "PUT /connectors/c/stop", 204)
	s.call(w, "DELETE /connectors/c/offsets", 200)
	s.call(w, "GET /connectors/c/offsets", 200, `{"offsets":[]}`)
	s.call(w, "PUT /connectors/c/resume", 202)
	delivered(6 + 4)
}
