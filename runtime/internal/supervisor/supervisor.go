// Package supervisor starts, stops and replaces a worker's connectors.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
	"github.com/holdfast-sink/holdfast/runtime/internal/spool"
)

// Errors that callers tell apart.
var (
	ErrUnknownConnector = errors.New("no such connector")
	ErrNotRunning       = errors.New("the worker is not running")
	ErrPausedInFile     = errors.New("its config has paused: true; remove that and reload")
	ErrNotStarted       = errors.New(status.NotStarted)
)

// Supervisor is a worker's connectors. It is safe for concurrent use.
type Supervisor struct {
	Setup
	// Initial, if set before Start, says whether a connector that is new to this worker starts Paused or Stopped.
	Initial func(*config.Config, config.Connector) status.State

	id      string
	started time.Time
	// failed is signalled when a connector fails, or the list of them changes.
	failed chan struct{}
	// spool is nil if the config has none.
	spool atomic.Pointer[spool.Disk]

	// reloading is held from a reading of the files until that is applied, so that an older reading
	// is never applied after a newer.
	reloading sync.Mutex
	// changing lets one change begin at a time. It is not held while one connector drains.
	changing sync.Mutex
	// running ends when the worker stops, and is nil before it starts.
	running context.Context
	// stopKeeping ends keepOffsets and waits for it.
	stopKeeping func()

	mu sync.Mutex
	// cfg is loaded, with the secrets that have been read again since.
	cfg, loaded *config.Config
	connectors  []*connector
}

// New returns a supervisor for a config that has been admitted.
func New(cfg *config.Config, setup Setup) *Supervisor {
	setup.Log = setup.Logger(cfg.Log)
	host, _ := os.Hostname()
	return &Supervisor{Setup: setup, cfg: cfg, id: fmt.Sprintf("%s:%d", host, os.Getpid()), started: time.Now(), failed: make(chan struct{}, 1)}
}

// Start starts every connector. They drain and stop when ctx ends.
func (s *Supervisor) Start(ctx context.Context) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.running = ctx
	s.apply(s.Config())

	keeping, cancel := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { s.keepOffsets(keeping) })
	s.stopKeeping = func() {
		cancel()
		keeper.Wait()
	}
}

// Wait returns once the worker has stopped or, with untilAllFail, once every
// connector is down at the same time, unless one's restart settings say to go
// on. The error lists the connectors that were failed at the end.
func (s *Supervisor) Wait(ctx context.Context, untilAllFail bool) error {
	for ctx.Err() == nil && (!untilAllFail || slices.ContainsFunc(s.current(), func(c *connector) bool { return !c.lost() })) {
		select {
		case <-ctx.Done():
		case <-s.failed:
		}
	}
	s.changing.Lock()
	s.running = nil // so no run is launched after this
	s.changing.Unlock()
	s.stopKeeping()
	for _, c := range s.current() {
		c.stop()
	}
	var failures []error
	for _, c := range s.current() {
		<-c.done
		if err := c.failure().cause.Err; err != nil {
			failures = append(failures, fmt.Errorf("connector %s failed: %w", c.name, err))
		}
	}
	return errors.Join(failures...)
}

func (s *Supervisor) noteFailure() {
	select {
	case s.failed <- struct{}{}:
	default:
	}
}

// launch starts a connector's next run. It goes on from the last, which must have ended, with its
// counters, its paused or stopped state and, unless it is stopped, its failures.
func (s *Supervisor) launch(origin place, last *connector, reread bool) *connector {
	ctx, stop := context.WithCancel(s.running)
	settings := origin.settings()
	c := &connector{
		name: settings.Name, worker: s, log: s.Log.With(slog.String("connector", settings.Name)), stop: stop, done: make(chan struct{}),
		origin: origin, refusal: origin.refusal(), runInputs: s.runInputsOf(origin.cfg, settings),
		paused: last.paused, stopped: last.stopped, suspended: last.suspended, streak: last.streak, history: pipeline.NewHistory(),
	}
	if c.stopped || last.refusal != nil {
		c.streak = streak{}
	}
	if c.stopped {
		stop()
	}
	totals := *status.NewTotals()
	if last.pipeline != nil {
		totals = last.pipeline.Status().Totals
	}
	inputs, unread := c.runInputs, error(nil)
	if reread && c.refusal == nil {
		inputs, unread = c.reread()
	}
	c.prepare(inputs, unread, totals)
	if c.refusal != nil && !c.stopped {
		c.failed(pipeline.Failure{Err: c.refusal, NeedsDecision: true})
	}
	go c.run(ctx, s.leaving(settings.Group))
	return c
}

// leaving returns the runs that are draining in a group. A run that joined it meanwhile would fence
// one with the same instance id, which could then not commit. It needs s.changing.
func (s *Supervisor) leaving(group string) []*connector {
	return slices.DeleteFunc(slices.Clone(s.current()), func(c *connector) bool { return c.next == nil || c.inputs().settings.Group != group })
}

func (s *Supervisor) publish(cfg *config.Config, connectors []*connector) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cfg, s.loaded, s.connectors = cfg, cfg, connectors
	if s.Applied != nil {
		s.Applied(cfg)
	}
	s.noteFailure()
}

// current returns the connectors in the config's order. The slice is never changed.
func (s *Supervisor) current() []*connector {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connectors
}

// Config returns the config in force, which must not be changed.
func (s *Supervisor) Config() *config.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cfg
}

// Pipeline returns a connector's latest attempt, to skip in.
func (s *Supervisor) Pipeline(name string) (*pipeline.Pipeline, error) {
	c, err := find(s.current(), name)
	if err != nil {
		return nil, err
	}
	return c.latest(), nil
}

func find(connectors []*connector, name string) (*connector, error) {
	at := slices.IndexFunc(connectors, func(c *connector) bool { return c.name == name })
	if at < 0 {
		return nil, fmt.Errorf("%w: %q", ErrUnknownConnector, name)
	}
	return connectors[at], nil
}
