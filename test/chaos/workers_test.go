//go:build chaos

package chaos

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const (
	workerCount = 3
	// The first pooledWorkers reach PostgreSQL through PgBouncer, and the rest directly.
	pooledWorkers = 2
)

type worker struct {
	*harness.Worker
	name string
	// taps are by plugin.
	taps map[string]*tap
	// turn is held for the length of a fault of the worker's own.
	turn sync.Mutex

	mu  sync.Mutex
	pid int // 0 between runs
}

func (r *run) startWorkers() {
	config, err := os.ReadFile("testdata/holdfast.yaml")
	r.must(err)
	store, err := url.Parse(os.Getenv("HOLDFAST_TEST_S3"))
	r.must(err)
	// Killed workers leave their sockets' folders behind.
	r.must(os.Mkdir(r.path("tmp"), 0o700))
	plugins := filepath.Dir(testenv.Binary(r, "./cmd/holdfast-sink-postgres"))
	testenv.Binary(r, "./cmd/holdfast-sink-s3")
	testenv.Binary(r, "./cmd/holdfast-sink-iceberg")

	for i := range workerCount {
		variable := "HOLDFAST_TEST_POSTGRES"
		if i < pooledWorkers {
			variable = "HOLDFAST_TEST_PGBOUNCER"
		}
		database, err := url.Parse(os.Getenv(variable))
		r.must(err)
		w := &worker{Worker: harness.NewWorker(r.T, r.kafka, ""), name: fmt.Sprint("worker-", i+1), taps: map[string]*tap{
			"http": r.newTap(r.receiver.address), "postgres": r.newTap(database.Host), "s3": r.newTap(store.Host),
			"iceberg": r.newTap(r.catalog.address),
		}}
		w.Config = r.path(w.name + ".yaml")
		r.must(os.WriteFile(w.Config, config, 0o600))
		tapped := *database
		tapped.Host = w.taps["postgres"].address
		w.Env = []string{
			"WORKER=" + w.name, "ADMIN=" + w.Admin, "RUN=" + r.name, "PLUGINS=" + plugins, "TMPDIR=" + r.path("tmp"),
			// Each worker has the broker of its own number first.
			"BROKERS=" + strings.Join(slices.Concat(r.workersBrokers[i:], r.workersBrokers[:i]), ","),
			"SESSION_TIMEOUT=" + sessionTimeout.String(), "WRITE_TIMEOUT=" + writeTimeout.String(),
			"HTTP_ADDRESS=" + w.taps["http"].address, "POSTGRES_URL=" + tapped.String(), "FILES=" + r.path("files"),
			"S3_ADDRESS=" + w.taps["s3"].address, "AWS_EC2_METADATA_DISABLED=true",
			"CATALOG_ADDRESS=" + w.taps["iceberg"].address, "LAKE_ADDRESS=" + r.relayThrough(w.taps["iceberg"], store.Host),
			"NAMESPACE=" + r.catalog.Namespace, "SPOOL=" + r.path("spool"), "SPOOLED_FILES=" + r.path("spooled"), "PADDING=" + strings.Repeat("x", padding),
			"AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		}
		if output, code := w.Command("validate"); code != 0 {
			r.Fatal(output)
		}
		r.workers = append(r.workers, w)
	}
	for _, w := range r.workers {
		r.start(w)
	}
}

func (r *run) start(w *worker) {
	w.Start()
	r.tally.add(workerStarts)
	w.setPID(w.PID())
	if !r.await(patience, func() bool { return w.Connector(connectors[0].name).Name != "" }) {
		r.Errorf("%s did not start", w.name)
	}
}

func (w *worker) setPID(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pid = pid
}

// plugins returns the worker's processes of one plugin, or of all for "".
func (w *worker) plugins(name string) []*os.Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pid == 0 {
		return nil
	}
	return children(w.pid, "holdfast-sink-"+name)
}

// end signals a worker, and checks how it and its plugins exit.
func (r *run) end(w *worker, signal syscall.Signal) {
	plugins := w.plugins("")
	w.Signal(signal)
	r.checkExit(w, signal, plugins)
}

func (r *run) checkExit(w *worker, signal syscall.Signal, plugins []*os.Process) {
	w.setPID(0)
	want := map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 0}[signal]
	code := w.Wait()
	if log := strings.TrimSpace(w.Log()); want == 0 && passingFailure.MatchString(log[strings.LastIndexByte(log, '\n')+1:]) {
		want = 1 // its last words name a connector that had not recovered yet
	}
	if code != want {
		r.Errorf("%s exited with %d after signal %d, not with %d", w.name, code, signal, want)
	}
	for _, plugin := range plugins {
		r.tally.add(pluginsChecked)
		if !r.await(20*time.Second, func() bool { return !alive(plugin) }) {
			r.tally.add(orphans)
			r.Errorf("plugin %d outlived %s", plugin.Pid, w.name)
			_ = plugin.Kill()
		}
	}
}

// checkLog finds the failures that a later restart would hide, but for those of spells.
func (r *run) checkLog(w *worker) {
	for line := range strings.Lines(w.Log()) {
		for _, sign := range []string{"level=ERROR", "panic", "fatal error"} {
			if strings.Contains(line, sign) && !passingFailure.MatchString(line) {
				r.Errorf("%s logged: %s", w.name, line)
				break
			}
		}
	}
}
