// Package pipeline runs one connector: the goroutines, clocks and I/O around a
// delivery engine.
//
// One mutex guards the engine and the pipeline's own state. Each goroutine does
// its I/O outside the lock, and then calls locked to tell the engine what
// happened. That ends in pump, which starts whatever the engine now asks for.
package pipeline

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/readqueue"
	"github.com/holdfast-sink/holdfast/runtime/internal/spool"
)

// Spec is all that a pipeline is made from.
type Spec struct {
	Kafka           config.Kafka
	Connector       config.Connector
	Parts           parts.Set
	ShutdownTimeout time.Duration
	// Source finds the plugin, when the pipeline starts.
	Source func() (plugins.Source, error)
	Memory int64
	// Spool is the worker's, or nil.
	Spool  *spool.Disk
	Paused bool
	// Totals are where the counters start.
	Totals status.Totals
	Log    *slog.Logger
	// Seat is the place in the group, which the caller gives up when it sees fit.
	Seat *Seat
	// History, if set, is that of the attempts before this one, which have ended.
	History *History
	// OnFailure, if set, is told of the failure at once, before the drain, and again if
	// that turns out to need a decision. It must not call the pipeline.
	OnFailure func(Failure)
}

// Pipeline is one run of a connector, from its start to its stop or failure.
type Pipeline struct {
	spec     Spec
	log      *slog.Logger
	troubles *troubles
	memory   atomic.Int64
	failed   chan struct{}

	// Tests replace these two.
	newCluster func(kafka.GroupConfig, kafka.Listener, kafka.FetchConfig) (cluster, error)
	startSink  func(*wire.Schemas) (sink, error)

	// These are set while starting, before any goroutine that uses them.
	cluster
	plan    *prepare.Plan
	readers int
	// maySpool says that the engine can use a spool, and spool is nil unless it does.
	maySpool bool
	spool    *spool.Handle
	// working ends when the pipeline has stopped waiting for writes.
	working    context.Context
	goroutines sync.WaitGroup

	commitWake, postWake chan struct{}
	committing           chan struct{} // held for the length of a commit

	mu         sync.Mutex
	state      status.State
	paused     bool
	err        error
	totals     status.Totals
	engine     *delivery.Engine
	sink       sink // nil until the plugin has been found
	plugin     plugins.Info
	partitions map[connectors.TopicPartition]*partition
	byHandle   map[*delivery.Partition]*partition
	history    *History
	// rescuing counts partitions whose log is gone and that still hold records.
	rescuing  int
	lossError error
	// chunks are fetched and not being read, and readable wakes a reader for one.
	chunks   readqueue.Queue[*partition, *reading]
	readable sync.Cond
	// freeWriter, until the lock is released, takes a write for the goroutine that holds the lock.
	freeWriter **delivery.Write
	timer      *time.Timer
	timerDue   time.Time
	// progress is closed, and replaced, for those who wait for a drain.
	progress chan struct{}
	report   report
}

// New returns a pipeline that has not started.
func New(spec Spec) *Pipeline {
	p := &Pipeline{
		spec: spec, log: spec.Log, troubles: newTroubles(spec.Log),
		newCluster: spec.newCluster, startSink: spec.startSink,
		failed:     make(chan struct{}),
		commitWake: make(chan struct{}, 1), postWake: make(chan struct{}, 1), committing: make(chan struct{}, 1),
		state: status.Starting, paused: spec.Paused, totals: spec.Totals, report: newReport(spec.Totals),
		partitions: map[connectors.TopicPartition]*partition{},
		byHandle:   map[*delivery.Partition]*partition{},
		history:    cmp.Or(spec.History, NewHistory()),
	}
	p.memory.Store(spec.Memory)
	p.readable.L = &p.mu
	return p
}

// Run moves records until ctx ends or the connector fails. It then flushes
// what it can, and commits.
func (p *Pipeline) Run(ctx context.Context) error {
	var stopWorking context.CancelFunc
	p.working, stopWorking = context.WithCancel(context.WithoutCancel(ctx))
	defer stopWorking()

	if err := p.start(ctx); err == nil {
		p.log.Info("connector started", "group", p.spec.Connector.Group, "plugin", p.spec.Connector.Sink.Plugin)
		select {
		case <-ctx.Done():
		case <-p.failed:
		}
		p.shutDown()
	} else if ctx.Err() == nil {
		p.fail(err)
	}

	stopWorking()
	p.locked(func(time.Time) { p.readable.Broadcast() })
	p.goroutines.Wait()
	if p.spool != nil {
		p.spool.Close()
	}
	if p.sink != nil {
		p.sink.Close()
	}
	if p.client != nil {
		p.client.Close()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.err != nil && p.lossError != nil {
		p.failLocked(time.Now(), p.lossError) // a restart would forget a deleted topic
	}
	if p.state = status.Failed; p.err == nil {
		p.state = status.Stopped
		p.log.Info("connector stopped")
	}
	return p.err
}

// A quarter of the connector's memory is for records that are fetched and not
// yet admitted, and the rest for the engine.
func fetchShare(memory int64) int64  { return memory / 4 }
func engineShare(memory int64) int64 { return memory - fetchShare(memory) }

func (p *Pipeline) fetchBudget() int64  { return fetchShare(p.memory.Load()) }
func (p *Pipeline) engineBudget() int64 { return engineShare(p.memory.Load()) }

// SetMemory changes the connector's share of the budget.
func (p *Pipeline) SetMemory(bytes int64) {
	p.memory.Store(bytes)
	p.locked(func(time.Time) {
		if p.engine != nil {
			p.engine.SetMemory(p.engineBudget())
		}
	})
}

// locked runs change under the lock, and then acts on what it changed.
func (p *Pipeline) locked(change func(now time.Time)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	change(now)
	if p.engine != nil && p.working.Err() == nil {
		p.pump(now)
	}
	p.freeWriter = nil
}

func (p *Pipeline) pump(now time.Time) {
	// A worker that wakes from a freeze may get here before it hears that it has lost its partitions.
	joined := p.group.Joined()
	if joined {
		for w := p.engine.NextWrite(now); w != nil; w = p.engine.NextWrite(now) {
			p.startWrite(w)
		}
	}
	for task := p.engine.NextTask(now); task != nil; task = p.engine.NextTask(now) {
		p.startTask(task)
	}
	if joined {
		p.armTimer(now)
	}
	for handle := p.engine.NextResumed(); handle != nil; handle = p.engine.NextResumed() {
		p.resume(p.byHandle[handle])
	}
	p.wakeReader(now)
	if p.engine.HasPosts() {
		wake(p.postWake)
	}
	if p.engine.WantsCommit() {
		wake(p.commitWake)
	}
	if err := p.engine.Err(); err != nil {
		p.failLocked(now, err)
	}
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}

// armTimer only ever brings the timer forward, as firing too soon does no harm.
func (p *Pipeline) armTimer(now time.Time) {
	if due, ok := p.engine.Deadline(); ok && (p.timerDue.IsZero() || due.Before(p.timerDue)) {
		if p.timerDue = due; p.timer != nil {
			p.timer.Reset(due.Sub(now))
			return
		}
		p.timer = time.AfterFunc(due.Sub(now), func() { p.locked(func(time.Time) { p.timerDue = time.Time{} }) })
	}
}

func wake(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
