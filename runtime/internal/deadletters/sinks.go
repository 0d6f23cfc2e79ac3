package deadletters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/balance"
)

const sinkCloseTimeout = 3 * time.Second

// sinks is the replay's own instances of the connector's plugin.
type sinks struct {
	instances []*plugins.Instance
	info      plugins.Info
	balancer  *balance.Balancer
}

func (s *sinks) up(index int) bool { return s.instances[index].Up() }

func (r *replay) openSinks(ctx context.Context) (err error) {
	c := r.spec.Connector
	r.sinks = &sinks{balancer: balance.New(c.Sink.Instances, c.Sink.Balance == "round_robin", rand.Uint64())}
	for range c.Sink.Instances {
		r.sinks.instances = append(r.sinks.instances, plugins.Start(plugins.Launch{
			Source: r.request.Source, Connector: c.Name, Config: c.Sink.Config,
			Env: c.Sink.Env, SHA256: c.Sink.SHA256, Schemas: r.plan.Schemas, Log: r.spec.Log,
		}))
	}
	opening, cancel := context.WithTimeout(ctx, r.spec.Patience)
	defer cancel()
	first := r.sinks.instances[0]
	r.sinks.info, err = first.Ready(opening)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gave up on the %s sink, which did not open in %v: %s", c.Sink.Plugin, r.spec.Patience, cmp.Or(first.Status().Error, "it gave no answer"))
	case err != nil:
		return fmt.Errorf("open the %s sink: %w", c.Sink.Plugin, err)
	}
	return nil
}

func (r *replay) closeSinks() {
	if r.sinks == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), sinkCloseTimeout)
	defer cancel()
	var closing sync.WaitGroup
	for _, instance := range r.sinks.instances {
		closing.Go(func() {
			if err := instance.Close(ctx); err != nil {
				r.spec.Log.Warn("the sink did not close cleanly", "error", err)
			}
		})
	}
	closing.Wait()
}
