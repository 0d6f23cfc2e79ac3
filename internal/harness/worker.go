// Package harness runs real workers, and a destination for them, in tests.
package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// Worker is a config file, and the process that last ran it.
type Worker struct {
	// Config is the file's path, and Admin the address that it listens on.
	Config, Admin string
	// Env is added to the environment of the worker and of commands.
	Env []string

	t       testing.TB
	brokers []string
	binary  string
	plugins []string
	body    string
	process *exec.Cmd
	exited  chan struct{}
}

// NewWorker writes a config. The body is YAML that has at least connectors:,
// and may start with more keys for kafka:, indented by two spaces. Plugins are
// main packages; with none, the http and file sinks are there.
func NewWorker(t testing.TB, cluster *testenv.Cluster, body string, plugins ...string) *Worker {
	t.Helper()
	if len(plugins) == 0 {
		plugins = []string{"./cmd/holdfast-sink-http", "./cmd/holdfast-sink-file"}
	}
	w := &Worker{t: t, brokers: cluster.Brokers, body: body, Config: filepath.Join(t.TempDir(), "holdfast.yaml"), Admin: testenv.FreeAddr(t)}
	var dirs []string
	for _, plugin := range plugins {
		dirs = append(dirs, filepath.Dir(testenv.Binary(t, plugin)))
	}
	w.Install(testenv.Binary(t, "./cmd/holdfast"), dirs...)
	t.Cleanup(w.cleanUp)
	return w
}

// Install makes later runs and commands use this holdfast binary, and the
// plugins in these folders.
func (w *Worker) Install(binary string, pluginDirs ...string) {
	w.t.Helper()
	w.binary, w.plugins = binary, nil
	for _, dir := range pluginDirs {
		w.plugins = append(w.plugins, strconv.Quote(dir))
	}
	w.Rewrite(w.body)
}

// Start writes a config as NewWorker does, and runs it.
func Start(t testing.TB, cluster *testenv.Cluster, body string, plugins ...string) *Worker {
	t.Helper()
	w := NewWorker(t, cluster, body, plugins...)
	w.Start()
	return w
}

// Rewrite replaces the config's body.
func (w *Worker) Rewrite(body string) {
	w.t.Helper()
	w.body = body
	text := fmt.Sprintf("admin: {listen: %q}\nplugins: {dirs: [%s]}\nkafka:\n  brokers: [%s]\n  session_timeout: 6s\n  metadata_refresh: 200ms\n%s\n",
		w.Admin, strings.Join(slices.Compact(w.plugins), ", "), strings.Join(w.brokers, ", "), body)
	if err := os.WriteFile(w.Config, []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *Worker) command(args ...string) *exec.Cmd {
	command := exec.Command(w.binary, append(args, "-c", w.Config)...)
	command.Env = append(os.Environ(), w.Env...)
	return command
}

// Start runs the worker in a process group of its own.
func (w *Worker) Start() {
	w.t.Helper()
	log, err := os.OpenFile(w.Config+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		w.t.Fatal(err)
	}
	defer log.Close()
	process, exited := w.command("run"), make(chan struct{})
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := process.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.process, w.exited = process, exited
	go func() {
		_ = process.Wait() // Wait reports the exit code
		close(exited)
	}()
}

// Command runs holdfast with the worker's config, and returns all its output.
func (w *Worker) Command(args ...string) (output string, exitCode int) {
	w.t.Helper()
	command := w.command(args...)
	out, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		w.t.Fatal(err)
	}
	return string(out), command.ProcessState.ExitCode()
}

// PID returns the worker's process id.
func (w *Worker) PID() int { return w.process.Process.Pid }

// Signal signals the worker alone.
func (w *Worker) Signal(signal syscall.Signal) { _ = w.process.Process.Signal(signal) }

// Wait returns the worker's exit code, which is -1 after a signal.
func (w *Worker) Wait() int {
	w.t.Helper()
	select {
	case <-w.exited:
	case <-time.After(time.Minute):
		w.t.Fatal("the worker did not exit")
	}
	return w.process.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (w *Worker) Stop() int {
	w.t.Helper()
	w.Signal(syscall.SIGTERM)
	return w.Wait()
}

// Kill sends SIGKILL.
func (w *Worker) Kill() {
	w.t.Helper()
	w.Signal(syscall.SIGKILL)
	w.Wait()
}

// Log returns what every run has logged.
func (w *Worker) Log() string {
	log, _ := os.ReadFile(w.Config + ".log")
	return string(log)
}

// AwaitLog waits until the log has the text.
func (w *Worker) AwaitLog(text string) {
	w.t.Helper()
	testenv.Eventually(w.t, "the log to say "+text, func() bool { return strings.Contains(w.Log(), text) })
}

// Get fetches an admin route. The code is 0 if the worker does not answer.
func (w *Worker) Get(path string) (code int, body string) {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get("http://" + w.Admin + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// GetJSON says whether an admin route answered with JSON that fits into.
func (w *Worker) GetJSON(path string, into any) bool {
	code, body := w.Get(path)
	return code == http.StatusOK && json.Unmarshal([]byte(body), into) == nil
}

func (w *Worker) cleanUp() {
	if w.process == nil {
		return
	}
	w.Kill()
	log := w.Log()
	if strings.Contains(log, "DATA RACE") {
		w.t.Error("the race detector found a race in the worker or a plugin")
	}
	if w.t.Failed() {
		w.t.Logf("the worker's log:\n%s", log[max(len(log)-16<<10, 0):])
	}
}
