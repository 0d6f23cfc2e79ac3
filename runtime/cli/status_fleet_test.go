package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// These tests give the commands answers that are slow or hard to get from real workers. test/ops has those.

// scriptedWorker answers each "METHOD /path" with its value as JSON, and returns the flag that reaches it.
func scriptedWorker(t *testing.T, answers map[string]any) (flag string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.Method+" "+r.URL.RequestURI()]
		if !known {
			t.Errorf("unexpected request: %s %s", r.Method, r.URL)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	return "--admin=" + server.URL
}

// calmFleet has the workers a, b and c, each with one partition of every connector.
func calmFleet(connectors int) status.Worker {
	worker := status.Worker{Now: time.Now(), Fleet: &status.Fleet{Name: "production", Topic: "shared", Self: "a"}}
	for _, name := range []string{"a", "b", "c"} {
		worker.Fleet.Workers = append(worker.Fleet.Workers, status.Member{Worker: name, Version: "v2", Started: worker.Now.Add(-time.Hour), AgeSeconds: 1.5})
	}
	for i := range connectors {
		own := status.Connector{Name: fmt.Sprint("team", i), State: status.Running, Joined: true, LagAgeSeconds: new(0.0), GroupPartitions: 3, DLQTopic: "dlq"}
		own.Conclude()
		sum := own
		for p, m := range worker.Fleet.Workers {
			own.Partitions = []status.Partition{{Topic: "t", Partition: int32(p), Worker: m.Worker}}
			sum.Partitions = append(sum.Partitions, own.Partitions...)
			sum.Tasks = append(sum.Tasks, status.Task{Worker: m.Worker, Connector: own})
		}
		worker.Connectors = append(worker.Connectors, sum)
	}
	return worker
}

func failOn(c *status.Connector, tasks ...int) {
	for _, i := range tasks {
		c.Tasks[i].Error, c.Tasks[i].Failure = "401", &status.Failure{Manual: true}
		c.Tasks[i].Conclude()
	}
	c.Failure = &status.Failure{Manual: true}
	c.Conclude()
}

// wantOutput compares with single spaces.
func wantOutput(t *testing.T, line string, wantCode int, parts ...string) string {
	t.Helper()
	code, output := outputOf(t, strings.Fields(line)...)
	output = strings.Join(strings.FieldsFunc(output, func(r rune) bool { return r == ' ' }), " ")
	if code != wantCode {
		t.Errorf("%s exited with %d, want %d:\n%s", line, code, wantCode, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%s lacks %q:\n%s", line, part, output)
		}
	}
	return output
}

func TestAFleetsStatusStaysShortAndTellsOfEachTrouble(t *testing.T) {
	typo := []status.Problem{{File: "b.yaml", Line: 3, Message: "no \x1bsuch key"}}
	for name, test := range map[string]struct {
		spoil      func(*status.Worker)
		code, more int
		says       string
	}{
		"calm":          {func(*status.Worker) {}, 0, 0, "\nb 1.5s ago 20 1h0m0s v2 -\n"},
		"failed on two": {func(w *status.Worker) { failOn(&w.Connectors[4], 1, 2) }, 1, 7, "team4:\n on b, c: failed: 401\n"},
		"failed on all": {func(w *status.Worker) { failOn(&w.Connectors[4], 0, 1, 2) }, 1, 4, "holdfast restart team4"},
		"unreachable":   {func(w *status.Worker) { w.Fleet.Error = "denied" }, 1, 3, "a cannot use the topic shared, so what it tells of the others may be old: denied"},
		"differing":     {func(w *status.Worker) { w.Connectors[0].Differences = []string{"c lacks it"} }, 0, 3, "configs differ: c lacks it"},
		"unowned":       {func(w *status.Worker) { w.Connectors[0].GroupPartitions = 4 }, 0, 0, "team0 running 3 of 4 "},
		"wordy":         {func(w *status.Worker) { w.Connectors[0].Notices = make([]string, 30) }, 0, 8, "holdfast status team0 shows 25 more lines"},
		"problems": {func(w *status.Worker) {
			w.Problems, w.Fleet.Workers[0].Problems, w.Fleet.Workers[2].Problems = typo, typo, typo
		}, 1, 3, ` on a, c: b.yaml:3: no \x1bsuch key`},
		"silent": {func(w *status.Worker) {
			w.Fleet.Workers[2].Silent, w.Fleet.Workers[2].AgeSeconds = true, 90
			for _, c := range w.Connectors {
				c.Tasks[2].Silent, c.Tasks[2].Condition, c.Tasks[2].Error = true, status.Stalled, "old news"
			}
		}, 1, 3, "c has been silent for 1m30s"},
	} {
		t.Run(name, func(t *testing.T) {
			worker := calmFleet(20)
			test.spoil(&worker)
			output := wantOutput(t, "status "+scriptedWorker(t, map[string]any{"GET /v1/status": worker}), test.code, test.says)
			if lines := strings.Count(output, "\n"); lines != 26+test.more {
				t.Errorf("%d lines, want %d:\n%s", lines, 26+test.more, output)
			}
		})
	}
}

func TestConfigProblemsAreToldWithoutAFleet(t *testing.T) {
	worker := status.Worker{Connectors: []status.Connector{{Name: "c"}}, Problems: []status.Problem{{File: "b.yaml", Line: 3, Message: "no such key"}}}
	admin := scriptedWorker(t, map[string]any{"GET /v1/status?local=true": worker})
	wantOutput(t, "status --local "+admin, exitFailed, "not started:\n b.yaml:3: no such key\n")
	wantOutput(t, "pause --local absent "+admin, exitUsage, "a config problem may keep it from starting")
}

func TestOneWorkersRefusalFailsTheCommand(t *testing.T) {
	worker := calmFleet(3)
	failOn(&worker.Connectors[1], 2)
	outcomes := []status.Outcome{{Worker: "a", OK: true, Message: "done"}, {Worker: "b", Message: "no answer"}}
	admin := scriptedWorker(t, map[string]any{
		"GET /v1/status":                                     worker,
		"POST /v1/connectors/team0/pause":                    status.Changed{Workers: outcomes, Notices: []string{"b will follow"}},
		"POST /v1/connectors/team2/pause":                    status.Changed{Workers: outcomes[:1]},
		"POST /v1/connectors/team1/restart?only_failed=true": status.Changed{Workers: outcomes[:1]},
		"POST /v1/connectors/team0/skip":                     status.SkipAnswer{Workers: outcomes},
	})
	wantOutput(t, "pause team0 team2 "+admin, exitFailed, "team0:\n a: done\n b: FAILED: no answer\n b will follow\nteam2:\n a: done\n")
	wantOutput(t, "pause team0 --json "+admin, exitFailed, `"name": "team0",`+"\n"+` "ok": false`)
	wantOutput(t, "restart --failed "+admin, 0, "team1:\n a: done\n")
	wantOutput(t, "restart --failed team0 "+admin, 0, "None has failed")
	wantOutput(t, "restart "+admin, exitUsage, "or give --failed")
	wantOutput(t, "skip team0 --held "+admin, exitFailed, "a: done\nb: FAILED: no answer\n")
	wantOutput(t, "skip team0 --held --json "+admin, exitFailed, `"held": true`, "no answer")
}

func TestReloadWaitBelievesNoReportFromBeforeTheReload(t *testing.T) {
	worker := calmFleet(1)
	tasks := worker.Connectors[0].Tasks
	for i := range tasks {
		tasks[i].State = status.Stopped // which is no failure
		tasks[i].Conclude()
	}
	tasks[1].AgeSeconds, tasks[2].Silent = 3600, true
	reloaded := status.Reloaded{}
	for _, task := range tasks {
		reloaded.Workers = append(reloaded.Workers, status.Outcome{Worker: task.Worker, OK: true, Reloaded: &status.Reloaded{Restarted: []string{"team0"}}})
	}
	admin := scriptedWorker(t, map[string]any{"GET /v1/status": worker, "POST /v1/reload": reloaded})
	wantOutput(t, "reload "+admin, 0, "b restarted team0; 0 unchanged\n")
	wantOutput(t, "reload --wait --timeout 1ms "+admin, exitFailed,
		"team0 on a: stopped\n", "team0 on b: it has not been reported on since the reload\n", "team0 on c: its worker has gone silent\n")
}

func TestAReloadThatIsAppliedInPartFails(t *testing.T) {
	partial := status.Reloaded{Added: []string{"x"}, Refused: []string{"y"}, Problems: []status.Problem{{File: "y.yaml", Line: 2, Message: "bad"}}}
	wantOutput(t, "reload "+scriptedWorker(t, map[string]any{"POST /v1/reload": partial}), exitFailed, "x added\ny refused\n", " y.yaml:2: bad\n")

	fleet := partial
	fleet.Workers = []status.Outcome{
		{Worker: "a", OK: true, Reloaded: &partial}, {Worker: "b", OK: true, Reloaded: &partial},
		{Worker: "c", Message: "refused whole", Problems: []status.Problem{{File: "holdfast.yaml", Message: "worse"}}},
	}
	wantOutput(t, "reload "+scriptedWorker(t, map[string]any{"POST /v1/reload": fleet}), exitFailed,
		"b added x; refused y; 0 unchanged\nc FAILED: refused whole\n", " on a, b: y.yaml:2: bad\n on c: holdfast.yaml: worse\n")
}
