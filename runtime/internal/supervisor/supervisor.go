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
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/version"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
)

// Errors that callers tell apart.
var (
	ErrUnknownConnector = errors.New("no such connector")
	ErrNotRunning       = errors.New("the worker is not running")
)

// Supervisor is a worker's connectors. It is safe for concurrent use.
type Supervisor struct {
	Setup
	id      string
	started time.Time
	// ended is signalled when a connector's run ends.
	ended chan struct{}

	// changing lets one change happen at a time; each may wait for a drain.
	changing sync.Mutex
	// running ends when the worker stops, and is nil before it starts.
	running context.Context
	// stopKeeping ends keepOffsets and waits for it.
	stopKeeping func()

	mu         sync.Mutex
	cfg        *config.Config
	connectors []*connector
}

// connector is one run of a connector. A restart makes a new one.
type connector struct {
	name      string
	runInputs runInputs
	pipeline  *pipeline.Pipeline
	stop      context.CancelFunc
	done      chan struct{}
	err       error // set before done is closed

	// These are guarded by Supervisor.changing.
	paused, stopped bool
}

// New returns a supervisor for a config that has been checked.
func New(cfg *config.Config, setup Setup) *Supervisor {
	setup.Log = setup.Logger(cfg.Log)
	host, _ := os.Hostname()
	return &Supervisor{Setup: setup, cfg: cfg, id: fmt.Sprintf("%s:%d", host, os.Getpid()), started: time.Now(), ended: make(chan struct{}, 1)}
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
// connector has failed. The error lists the connectors that ended by failing.
func (s *Supervisor) Wait(ctx context.Context, untilAllFail bool) error {
	for ctx.Err() == nil && (!untilAllFail || slices.ContainsFunc(s.current(), func(c *connector) bool { return !c.failed() })) {
		select {
		case <-ctx.Done():
		case <-s.ended:
		}
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	s.running = nil
	s.stopKeeping()
	var failures []error
	for _, c := range s.current() {
		if c.halt(); c.err != nil {
			failures = append(failures, fmt.Errorf("connector %s failed: %w", c.name, c.err))
		}
	}
	return errors.Join(failures...)
}

// launch starts a connector's next run, with the counters and the paused or
// stopped state of the last, which must have ended.
func (s *Supervisor) launch(cfg *config.Config, settings config.Connector, last *connector) *connector {
	totals := *status.NewTotals()
	if last.pipeline != nil {
		totals = last.pipeline.Status().Totals
	}
	ctx, stop := context.WithCancel(s.running)
	c := &connector{
		name: settings.Name, runInputs: s.runInputsOf(cfg, settings), stop: stop, done: make(chan struct{}),
		paused: last.paused, stopped: last.stopped,
		pipeline: pipeline.New(pipeline.Spec{
			Kafka: cfg.Kafka, Connector: settings, ShutdownTimeout: cfg.ShutdownTimeout,
			Source: func() (plugins.Source, error) { return s.Source(cfg, settings.Sink.Plugin) },
			Memory: memoryShare(cfg), Paused: last.paused, Totals: totals,
			Log: s.Log.With(slog.String("connector", settings.Name)),
		}),
	}
	if c.stopped {
		stop()
	}
	go func() {
		c.err = c.pipeline.Run(ctx)
		close(c.done)
		select {
		case s.ended <- struct{}{}:
		default:
		}
	}()
	return c
}

// memoryShare is fixed, so that a stuck connector cannot starve the others.
func memoryShare(cfg *config.Config) int64 {
	return int64(cfg.MemoryLimit) / int64(len(cfg.Connectors))
}

func (c *connector) halt() {
	c.stop()
	<-c.done
}

func (c *connector) failed() bool {
	select {
	case <-c.done:
		return c.err != nil
	default:
		return false
	}
}

func (s *Supervisor) publish(cfg *config.Config, connectors []*connector) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cfg, s.connectors = cfg, connectors
	if s.Applied != nil {
		s.Applied(cfg)
	}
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

// Status reports on every connector.
func (s *Supervisor) Status() status.Worker {
	worker := status.Worker{ID: s.id, Version: version.String(), Started: s.started, Connectors: []status.Connector{}}
	for _, c := range s.current() {
		worker.Connectors = append(worker.Connectors, c.pipeline.Status())
	}
	return worker
}

// Pipeline returns a connector's current run, to ask about or to skip in.
func (s *Supervisor) Pipeline(name string) (*pipeline.Pipeline, error) {
	c, err := find(s.current(), name)
	if err != nil {
		return nil, err
	}
	return c.pipeline, nil
}

func find(connectors []*connector, name string) (*connector, error) {
	at := slices.IndexFunc(connectors, func(c *connector) bool { return c.name == name })
	if at < 0 {
		return nil, fmt.Errorf("%w: %q", ErrUnknownConnector, name)
	}
	return connectors[at], nil
}
