package pipeline

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/balance"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
)

const sinkCloseTimeout = 3 * time.Second

// SinkSet is the instances of a connector's plugin, for a pipeline or a replay.
// Calls of Pick and of Balancer must not overlap.
type SinkSet struct {
	Instances []*plugins.Instance
	Balancer  *balance.Balancer
	log       *slog.Logger
}

// StartSinks does not wait for any instance to open.
func StartSinks(c config.Connector, plan *prepare.Plan, source plugins.Source, log *slog.Logger) *SinkSet {
	s := &SinkSet{Balancer: balance.New(c.Sink.Instances, c.Sink.Balance == "round_robin", rand.Uint64()), log: log}
	for i := range c.Sink.Instances {
		launch := Launch(c, source)
		if launch.Schemas, launch.Log = plan.Schemas, log; c.Sink.Instances > 1 {
			launch.Log = log.With("instance", i)
		}
		s.Instances = append(s.Instances, plugins.Start(launch))
	}
	return s
}

// Pick returns the index of the instance that is to write a batch.
func (s *SinkSet) Pick(now time.Time, records int) int {
	return s.Balancer.Pick(now, records, func(index int) bool { return s.Instances[index].Up() })
}

// Assigned tells every instance which partitions it may get records of.
func (s *SinkSet) Assigned(names []connectors.TopicPartition) {
	for _, instance := range s.Instances {
		instance.Assigned(names)
	}
}

// Close closes the instances together. A nil set has none.
func (s *SinkSet) Close() {
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), sinkCloseTimeout)
	defer cancel()
	var closing sync.WaitGroup
	for _, instance := range s.Instances {
		closing.Go(func() {
			if err := instance.Close(ctx); err != nil {
				s.log.Warn("the sink did not close cleanly", "error", err)
			}
		})
	}
	closing.Wait()
}
