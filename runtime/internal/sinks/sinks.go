// Package sinks runs the instances of a connector's plugin, for a pipeline or a replay.
package sinks

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/balance"
)

const closeTimeout = 3 * time.Second

// ErrNotIdempotent refuses exactly-once with a plugin that cannot keep it.
var ErrNotIdempotent = errors.New("the plugin does not declare that it recognises a repeated batch, which exactly_once needs; use at_least_once")

// Set is the instances of one plugin. It is safe for concurrent use.
type Set struct {
	instances []*plugins.Instance
	timeout   time.Duration
	log       *slog.Logger
	metrics   plugins.Metrics

	mu       sync.Mutex
	balancer *balance.Balancer
}

// Launch returns what a connector's settings say of its plugin.
func Launch(c config.Connector, source plugins.Source) plugins.Launch {
	return plugins.Launch{
		Source: source, Connector: c.Name, Config: c.Sink.Config, ExactlyOnce: c.Delivery.Guarantee == "exactly_once", Env: c.Sink.Env, SHA256: c.Sink.SHA256,
	}
}

// Start does not wait for any instance to open.
func Start(c config.Connector, schemas *wire.Schemas, source plugins.Source, log *slog.Logger) *Set {
	s := &Set{timeout: c.Delivery.Timeout, log: log, balancer: balance.New(c.Sink.Instances, c.Sink.Balance == "round_robin", rand.Uint64())}
	for i := range c.Sink.Instances {
		launch := Launch(c, source)
		launch.Metrics = &s.metrics
		if launch.Schemas, launch.Log = schemas, log; c.Sink.Instances > 1 {
			launch.Log = log.With("instance", i)
		}
		s.instances = append(s.instances, plugins.Start(launch))
	}
	return s
}

// Ready waits until the first instance has opened.
func (s *Set) Ready(ctx context.Context) (plugins.Info, error) { return s.instances[0].Ready(ctx) }

// Write sends a batch to the instance that the balancer picks.
func (s *Set) Write(ctx context.Context, request wire.Request) wire.Result {
	s.mu.Lock()
	index := s.balancer.Pick(time.Now(), request.Count, func(index int) bool { return s.instances[index].Up() })
	s.mu.Unlock()

	result := s.instances[index].Write(ctx, request, s.timeout)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.balancer.Done(time.Now(), index, request.Count, result.Verdict)
	return result
}

// Assigned tells every instance which partitions it may get records of.
func (s *Set) Assigned(names []connectors.TopicPartition) {
	for _, instance := range s.instances {
		instance.Assigned(names)
	}
}

// Status reports on each instance.
func (s *Set) Status() (all []status.Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index, instance := range s.instances {
		i := instance.Status()
		all = append(all, status.Instance{
			Up: i.Up, PID: i.PID, Restarts: i.Restarts, LastExit: i.LastExit, LastExitTime: i.LastExitTime,
			Stderr: i.Stderr, Error: i.Error, Backlog: s.balancer.Backlog(index),
		})
	}
	return all
}

// Metrics returns what the instances have published. Reading it never waits for one.
func (s *Set) Metrics() *plugins.Metrics { return &s.metrics }

// Close closes the instances together. A nil set has none.
func (s *Set) Close() {
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var closing sync.WaitGroup
	for _, instance := range s.instances {
		closing.Go(func() {
			if err := instance.Close(ctx); err != nil {
				s.log.Warn("the sink did not close cleanly", "error", err)
			}
		})
	}
	closing.Wait()
}
