// Package fleet lets the workers of one name share their status, pauses and commands.
//
// They have no leader, and never call each other. Each writes to partition 0 of one compacted
// topic and reads all of it, so all see the same records in the same order. Delivery does not
// depend on any of it.
package fleet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	// startWait is how long connectors wait to start in the right state. After it they start paused.
	startWait = 3 * time.Second
	leaveWait = 2 * time.Second
)

// Identity is how a worker appears to the others.
type Identity struct {
	Worker string
	// Admin is empty without an admin server.
	Admin string
	// Digests sums up a config without its secrets, for comparing.
	Digests func(context.Context, *config.Config) Digests
}

// Digests has, for each connector, a hash of each of its top-level keys. An empty hash is not known,
// and a connector that is not started has none.
type Digests map[string]map[string]string

// Fleet is one worker's part in a fleet. It is safe for concurrent use.
type Fleet struct {
	settings config.Fleet
	topic    string
	self     Identity
	worker   *supervisor.Supervisor
	log      *slog.Logger
	started  time.Time

	// ctx ends when the worker leaves, which is after its connectors have drained.
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	// loaded is closed once the topic has been read, or has proved to be of no use.
	loaded     chan struct{}
	markLoaded func()
	// reporting keeps an older report from being written after a newer, or after the farewell.
	reporting sync.Mutex
	digesting sync.Mutex

	mu sync.Mutex
	// client is nil until the topic has been read, and between sessions.
	client  *kafka.Client
	board   *board
	health  health
	digests Digests
	// digested is the config that digests are of. It is set under digesting too.
	digested *config.Config
	states   map[string]*applied
	// asked are this worker's open requests, and handled the recent ones of others, by id.
	asked   map[string]chan answer
	handled map[string]time.Time
}

// Join starts to follow the fleet of the worker's config, and decides in which state its connectors
// start. Call it and AwaitStates before the worker starts, and Leave after it has stopped.
func Join(worker *supervisor.Supervisor, self Identity) *Fleet {
	settings := *worker.Config().Fleet
	f := &Fleet{
		settings: settings, topic: topicPrefix + settings.Name, self: self, worker: worker, log: worker.Log.With("fleet", settings.Name), started: worker.Status().Started,
		loaded: make(chan struct{}), board: newBoard(),
		states: map[string]*applied{}, asked: map[string]chan answer{}, handled: map[string]time.Time{},
	}
	f.markLoaded = sync.OnceFunc(func() { close(f.loaded) })
	f.ctx, f.stop = context.WithCancel(context.Background())
	worker.Initial = f.initialState
	f.tasks.Go(f.stayConnected)
	f.tasks.Go(func() { f.every(f.refreshDigests) })
	f.tasks.Go(f.keepUp)
	return f
}

// AwaitStates waits a short while for the topic to be read.
func (f *Fleet) AwaitStates(ctx context.Context) {
	select {
	case <-f.loaded:
	case <-ctx.Done():
	case <-time.After(startWait):
	}
}

// Leave removes this worker's report, so that the others do not take it for silent.
func (f *Fleet) Leave() {
	ctx, cancel := context.WithTimeout(f.ctx, leaveWait)
	defer cancel()
	timer := time.AfterFunc(leaveWait, f.stop) // ends a report that is stuck, and holds the lock
	defer timer.Stop()
	f.reporting.Lock()
	if err := f.write(ctx, kafka.Message{Key: key(reportKind, f.self.Worker)}); err != nil {
		f.log.Warn("could not tell the fleet that this worker has stopped; it may show as silent", "error", err)
	}
	f.stop()
	f.reporting.Unlock()
	f.tasks.Wait()
}

// every calls do now, and then after each report interval, until the worker leaves.
func (f *Fleet) every(do func()) {
	for running := true; running; running = sleep.For(f.ctx, f.settings.ReportInterval) {
		do()
	}
}

// keepUp has the worker follow what the fleet says of it.
func (f *Fleet) keepUp() {
	f.every(func() {
		f.applyStates()
		var uncovered []string
		for _, c := range f.connectors(f.view()) {
			if unowned(c) > 0 {
				uncovered = append(uncovered, c.Name)
			}
		}
		f.worker.MeasureGroups(uncovered)
	})
}

// refreshDigests runs apart from the reports, as it may have to wait for a plugin.
func (f *Fleet) refreshDigests() {
	f.digesting.Lock()
	defer f.digesting.Unlock()
	if cfg := f.worker.Config(); cfg != f.digested {
		digests := f.self.Digests(f.ctx, cfg)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.digested, f.digests = cfg, digests
	}
}
