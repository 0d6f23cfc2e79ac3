//go:build chaos

package chaos

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var (
	faultCount  = flag.Int("faults", len(faultKinds), "how many faults to inject; the first ones are one of each kind")
	kindPattern = flag.String("kinds", "", "inject only the kinds whose names match this regular expression")
	seed        = flag.Uint64("seed", 0, "picks the faults and the records; random if 0")
	keep        = flag.Bool("keep", false, "keep the logs of a run that passes")
	update      = flag.Bool("update", false, "write the results of a run that passes into docs/testing.md")
)

const (
	topic           = "events"
	firstPartitions = 6
	sessionTimeout  = 3 * time.Second
	// writeTimeout outlasts a session, or a write that wakes would have expired.
	writeTimeout = 15 * time.Second
	patience     = 2 * time.Minute
)

// connector is one of those in testdata/holdfast.yaml.
type connector struct {
	name, summary string
	promise
	read func(r *run, name string) []record
}

func (c connector) group() string { return "holdfast-" + c.name }
func (c connector) dlq() string   { return c.name + ".dlq" }

var (
	strict        = map[kind]fate{malformed: deadLettered, refused: deadLettered}
	onlyMalformed = promise{exactlyOnce: true, fates: map[kind]fate{malformed: deadLettered}}
	connectors    = []connector{
		{"http-key", "HTTP, at least once, key order, 2 instances", promise{domain: byKey, fates: strict}, (*run).readHTTP},
		{"http-partition", "HTTP, at least once, partition order", promise{domain: byPartition, fates: strict}, (*run).readHTTP},
		{"postgres", "PostgreSQL inserts, exactly once, pooled and direct", promise{exactlyOnce: true, domain: byPartition, fates: strict}, (*run).readTable},
		{"s3", "S3, exactly once", onlyMalformed, (*run).readBucket},
		{"file", "Files, exactly once, grouped and filtered", promise{exactlyOnce: true, fates: map[kind]fate{malformed: deadLettered, noise: dropped}}, (*run).readFiles},
		{"spooled", "Compressed files, exactly once, through the spool", onlyMalformed, (*run).readSpooledFiles},
		{"iceberg", "An Iceberg table on S3, exactly once, through the spool", onlyMalformed, (*run).readLake},
	}
)

// run is everything that one chaos test has started.
type run struct {
	*testing.T
	ctx       context.Context
	name, dir string
	kafka     *testenv.Cluster
	receiver  *receiver
	catalog   *catalog
	workers   []*worker
	// partitions counts those of the topic, and lastWritten is the highest that has a record.
	partitions, lastWritten atomic.Int32

	// workersBrokers are the addresses at which workers reach the brokers.
	workersBrokers []string
	// slowLinks has a delay for each worker whose link is slow, by its name.
	slowLinks sync.Map
	// cutOff is the node that reaches no controller, or 0.
	cutOff atomic.Int32

	// A majority of the brokers, and one worker, are always left alone.
	brokerTurn  sync.Mutex
	workerTurns chan struct{}
	// The topic, the pooler, the catalog and the other destinations take one fault at a time.
	topicTurn, poolerTurn, catalogTurn, spellTurn sync.Mutex

	tally tally
}

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = uint64(time.Now().UnixMilli())
	}
	t.Logf("-faults %d -seed %d", *faultCount, *seed)
	r := newRun(t)
	kinds := r.chosenKinds()
	r.createSchema()
	r.startCatalog()
	r.startBrokers()
	r.startReceiver()
	r.startWorkers()

	// A connector with start_from: latest owes nothing from before its first commit.
	r.mustAwait("the workers to start", func() bool { return r.healthy() && r.caughtUp() })
	stopProducing, stopWatching := r.produce(), r.watchSpools()
	began := time.Now()
	r.inject(schedule(kinds, *seed, *faultCount))
	if slices.Contains(kinds, lateWrite) {
		r.ensureALateWrite()
	}
	took := time.Since(began)

	stopWatching()
	acknowledged := stopProducing()
	r.heal()
	r.note("auditing")
	for _, w := range r.workers {
		r.end(w, syscall.SIGTERM)
		r.checkLog(w)
	}

	log := r.readLog(acknowledged)
	results := make([]findings, len(connectors))
	for i, c := range connectors {
		letters, bySpell := r.readDLQ(c)
		results[i] = c.audit(log, c.read(r, c.name), letters, slices.Concat(slices.Collect(maps.Values(bySpell))...)...)
		r.tally.addMany(c.name+costliestSpellSuffix, r.checkSpellLetters(c, bySpell))
		for _, breach := range c.breaches(results[i]) {
			t.Errorf("%s: %s", c.name, breach)
		}
	}
	commits := r.readCommits()
	for _, retreat := range retreats(commits) {
		t.Errorf("a commit moved back: %s", retreat)
	}
	r.publish(r.report(took, len(log), results, commits))
}

func newRun(t *testing.T) *run {
	testenv.Require(t, "HOLDFAST_TEST_POSTGRES")
	testenv.Require(t, "HOLDFAST_TEST_PGBOUNCER")
	testenv.Require(t, "HOLDFAST_TEST_S3")
	testenv.Require(t, "HOLDFAST_TEST_PYTHON")
	// An interrupt or a timeout would skip the cleanups, and leave frozen processes.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	if deadline, ok := t.Deadline(); ok {
		ctx, stop = context.WithDeadline(ctx, deadline.Add(-30*time.Second))
		t.Cleanup(stop)
	}
	dir, err := os.MkdirTemp("", "holdfast-chaos-")
	r := &run{T: t, ctx: ctx, dir: dir, name: "chaos_" + strings.ToLower(rand.Text()[:10]), workerTurns: make(chan struct{}, workerCount-1)}
	r.must(err)
	r.partitions.Store(firstPartitions)
	t.Cleanup(func() {
		if t.Failed() || *keep {
			t.Logf("the logs and the files are in %s", dir)
			return
		}
		r.must(os.RemoveAll(dir))
	})
	return r
}

// heal waits for the lag to reach zero, by Kafka's account.
func (r *run) heal() {
	if !r.await(patience, r.healthy) {
		for _, w := range r.workers {
			r.checkLog(w)
		}
		r.Fatalf("the workers did not recover:\n%s", r.statuses())
	}
	if !r.await(patience, r.caughtUp) {
		r.Errorf("the lag did not reach zero:\n%s", r.statuses())
	}
}

func (r *run) healthy() bool {
	for _, w := range r.workers {
		for _, c := range connectors {
			if s := w.Connector(c.name); s.State != status.Running || !s.Ready || len(s.Partitions) == 0 {
				return false
			}
		}
	}
	return true
}

func (r *run) statuses() string {
	var all strings.Builder
	for _, w := range r.workers {
		_, body := w.Get("/v1/status")
		fmt.Fprintf(&all, "%s: %s\n", w.name, body)
	}
	return all.String()
}

// note logs with the time, to be read beside the workers' logs.
func (r *run) note(format string, args ...any) {
	r.Helper()
	r.Logf("%s %s", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (r *run) path(parts ...string) string { return filepath.Join(r.dir, filepath.Join(parts...)) }

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// sleep returns false if the run was interrupted.
func (r *run) sleep(delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-r.ctx.Done():
	}
	return r.ctx.Err() == nil
}

func (r *run) await(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); {
		if time.Now().After(deadline) || !r.sleep(100*time.Millisecond) {
			return false
		}
	}
	return true
}

func (r *run) mustAwait(what string, holds func() bool) {
	r.Helper()
	if !r.await(patience, holds) {
		r.Fatalf("gave up waiting for %s", what)
	}
}
