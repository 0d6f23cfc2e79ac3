//go:build real

package project

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"

	results "github.com/holdfast-sink/holdfast/internal/wire"
)

const scriptedPython = "testdata/holdfast-sink-scripted"

func pythonExample(name string) string {
	return filepath.Join(testenv.Root(), "examples", "python-sink", name)
}

// The subtests share a new environment that has only the package and what it asks for.
func TestRealPythonPackage(t *testing.T) {
	python, venv := testenv.Require(t, "HOLDFAST_TEST_PYTHON"), t.TempDir()
	run(t, "", nil, python, "-m", "venv", "--without-pip", venv)
	run(t, testenv.Root(), nil, python, "-m", "pip", "--python", filepath.Join(venv, "bin", "python"), "install", "--quiet", "./plugins/python")
	t.Setenv("PATH", filepath.Join(venv, "bin")+":"+os.Getenv("PATH"))

	t.Run("sqlite conforms", checkSQLiteConforms)
	t.Run("lines conforms", func(t *testing.T) {
		dir := t.TempDir()
		conforms(t, pythonExample("holdfast-sink-lines"), sinktest.Options{
			Config: map[string]any{"dir": dir}, ReadBack: sinktest.Command("cat " + dir + "/*.jsonl 2>/dev/null | grep . || true"),
		}, "idempotence", "mended_destination")
	})
	t.Run("marks on pieces conform", func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "stored"), "")
		conforms(t, scriptedPython, sinktest.Options{Config: map[string]any{"path": path}, ReadBack: sinktest.Command("cat " + path)},
			"idempotence", "mended_destination", "pieces_idempotence")
	})
	t.Run("config", checkPythonConfig)
	t.Run("answers", checkPythonAnswers)
	t.Run("a write that hangs", checkPythonHang)
	t.Run("worker", func(t *testing.T) { checkPythonUnder(t, testenv.Binary(t, "./cmd/holdfast"), true) })
	t.Run("worker of the release", func(t *testing.T) { checkPythonUnder(t, filepath.Join(testenv.Release(t, release), "holdfast"), false) })
}

func conforms(t *testing.T, path string, options sinktest.Options, skipped ...string) {
	options.Env = []string{"PYTHONDONTWRITEBYTECODE=1"}
	for _, result := range sinktest.Check(t.Context(), path, options) {
		if result.Verdict == sinktest.Failed || result.Verdict == sinktest.Skipped && !slices.Contains(skipped, result.Check) {
			t.Errorf("%+v", result)
		}
	}
}

const holdLock = `
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=60)
db.execute("BEGIN IMMEDIATE")
print(flush=True)
sys.stdin.read()
`

func checkSQLiteConforms(t *testing.T) {
	database := filepath.Join(t.TempDir(), "records.db")
	conforms(t, pythonExample("holdfast-sink-sqlite"), sinktest.Options{
		Config:   map[string]any{"path": database},
		ReadBack: sinktest.Command(fmt.Sprintf("python3 %q %q", pythonExample("read_back.py"), database)),
		Stall: func() func() {
			locker := exec.Command("python3", "-c", holdLock, database)
			stdin, _ := locker.StdinPipe()
			stdout, _ := locker.StdoutPipe()
			if err := locker.Start(); err != nil {
				t.Fatal(err)
			}
			if _, err := stdout.Read(make([]byte, 1)); err != nil {
				t.Errorf("the database was not locked: %v", err)
			}
			return func() { _, _ = stdin.Close(), locker.Wait() }
		},
	}, "mended_destination", "pieces_many_rejections") // nothing makes SQLite reject many records
}

func checkPythonConfig(t *testing.T) {
	for want, config := range map[string]map[string]any{"path: is bad": {"path": "bad"}, "limits.1: must be at most 9": {"path": "p", "limits": []any{9, 10}}} {
		_, problems, err := plugins.Validate(t.Context(), plugins.Launch{Source: plugins.Binary(scriptedPython), Config: config})
		if len(problems) != 1 || !strings.HasPrefix(problems[0].String(), want) {
			t.Errorf("got %v and %v, want %s", problems, err, want)
		}
	}
}

// startScripted returns a way to have the scripted sink do something.
func startScripted(t *testing.T, launch plugins.Launch, path string) (do func(what string, timeout time.Duration) results.Result) {
	launch.Source, launch.Connector, launch.Config, launch.Schemas = plugins.Binary(scriptedPython), "orders", map[string]any{"path": path}, new(plugins.Schemas)
	sink := plugins.Start(launch)
	t.Cleanup(func() { _ = sink.Close(t.Context()) })
	return func(what string, timeout time.Duration) results.Result {
		request, _ := plugins.NewRequest(&connectors.Batch{Records: []connectors.Record{{
			Topic: "t", Key: []byte("do"), Value: fmt.Appendf(nil, `{"do":%q,"n":[9007199254740993,0.10]}`, what),
			ValueJSON: true, ValueSchema: &connectors.Schema{Type: connectors.TypeAny},
		}}}, launch.Schemas)
		return sink.Write(t.Context(), request, timeout)
	}
}

func checkPythonAnswers(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	do := startScripted(t, plugins.Launch{Log: slog.New(slog.NewTextHandler(log, nil))}, "unused")
	const notDone = "; its methods must return None once they are done, or raise, and cannot be async"
	for what, want := range map[string]results.Outcome{
		"busy":      {Verdict: results.Retry, Message: "busy", Delay: 1500 * time.Millisecond, Unwritten: true},
		"header":    {Verdict: results.Retry, Message: "busy", Delay: 2 * time.Second},
		"no_header": {Verdict: results.Retry, Message: "busy"},
		"reorders":  {Verdict: results.Fatal, Message: "batch.records cannot be replaced, as marks go by a record's index"},
		"fatal":     {Verdict: results.Fatal, Message: "no table ?"},
		"duplicate": {Verdict: results.Rejected, Message: "known", Duplicate: true},
		"bug":       {Verdict: results.Retry, Message: "ZeroDivisionError: division by zero"},
		"returns":   {Verdict: results.Fatal, Message: "the sink returned a Reject" + notDone},
		"awaits":    {Verdict: results.Fatal, Message: "the sink returned a coroutine" + notDone},
		"echo":      {Verdict: results.Rejected, Message: `('orders', {'do': 'echo', 'n': [9007199254740993, Decimal('0.10')]}, {'type': 'any'})`},
	} {
		if got := do(what, time.Minute).Outcome; got != want {
			t.Errorf("%s: got %+v, want %+v", what, got, want)
		}
	}
	testenv.Eventually(t, "the error and the traceback in the log", func() bool {
		text := read(t, log.Name())
		return strings.Contains(text, `level=ERROR msg="about to divide"`) && strings.Contains(text, "in bug")
	})
}

func checkPythonHang(t *testing.T) {
	metrics, path := new(plugins.Metrics), filepath.Join(t.TempDir(), "stored")
	do, hung := startScripted(t, plugins.Launch{Metrics: metrics}, path), make(chan results.Result, 1)
	go func() { hung <- do("hang", time.Minute) }()
	testenv.Eventually(t, "the metrics", func() bool {
		return fmt.Sprint(metrics.Samples(nil)) == "[{calls_total  [{kind 7}] 2} {depth  [{queue a} {process 0}] 3}]" &&
			strings.Contains(fmt.Sprint(metrics.Problem()), "not negative")
	})
	if behind := do("fatal", 50*time.Millisecond); behind.Verdict != results.Retry || !behind.Unwritten {
		t.Errorf("a write behind it got %+v", behind)
	}
	write(t, path+".go", "")
	if result := <-hung; result.Verdict != results.Delivered {
		t.Errorf("got %+v", result)
	}
}

func checkPythonUnder(t *testing.T, holdfast string, servesMetrics bool) {
	kafka, dir := testenv.FakeKafka(t), t.TempDir()
	topic, database := kafka.Topic(1), filepath.Join(dir, "records.db")
	kafka.Produce(&kgo.Record{Topic: topic, Value: []byte(`{"id": 9007199254740993}`)}, &kgo.Record{Topic: topic})
	w := harness.NewWorker(t, kafka, fmt.Sprintf(`connectors:
  - {name: text, topics: [%[1]s], value: {format: json}, dlq: {topic: letters}, sink: {plugin: lines, config: {dir: %q}}}
  - {name: rows, topics: [%[1]s], delivery: {guarantee: exactly_once}, sink: {plugin: sqlite, env: [PYTHONDONTWRITEBYTECODE], config: {path: %[3]q}}}`,
		topic, dir, database))
	w.Install(holdfast, pythonExample(""))
	w.Env = []string{"PYTHONDONTWRITEBYTECODE=1"}
	w.Start()
	testenv.Eventually(t, "the commits", func() bool {
		text, _ := kafka.Committed("holdfast-text", topic, 0)
		rows, _ := kafka.Committed("holdfast-rows", topic, 0)
		return text == 2 && rows == 2
	})
	if servesMetrics {
		awaitMetric(t, w, `holdfast_sink_lines_written_total{connector="text"} 1`)
	}
	lines, rows := read(t, filepath.Join(dir, "text.jsonl")), run(t, "", nil, "python3", pythonExample("read_back.py"), database)
	if code := w.Stop(); code != 0 || strings.TrimSpace(lines) != `{"id":9007199254740993}` || strings.Count(rows, "\n") != 2 || len(kafka.ReadAll("letters")) != 1 {
		t.Errorf("exit code %d, lines %q, rows %q", code, lines, rows)
	}
}
