package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

const sinkCloseTimeout = 3 * time.Second

// ErrNotIdempotent refuses exactly-once with a plugin that cannot keep it.
var ErrNotIdempotent = errors.New("the plugin does not declare that it recognises a repeated batch, which exactly_once needs; use at_least_once")

// openSinks returns once the first instance is open. Until then the connector
// stays out of its group, so a worker with no working sink takes no partitions.
func (p *Pipeline) openSinks(ctx context.Context) (plugins.Info, error) {
	source, err := p.spec.Source()
	if err != nil {
		return plugins.Info{}, err
	}
	sink := p.spec.Connector.Sink
	instances := make([]*plugins.Instance, sink.Instances)
	for i := range instances {
		log := p.log
		if len(instances) > 1 {
			log = log.With("instance", i)
		}
		instances[i] = plugins.Start(plugins.Launch{
			Source: source, Connector: p.spec.Connector.Name, Config: sink.Config, ExactlyOnce: p.exactlyOnce(),
			Env: sink.Env, SHA256: sink.SHA256, Schemas: p.plan.Schemas, Log: log,
		})
	}
	p.locked(func(time.Time) { p.instances = instances })

	info, err := instances[0].Ready(ctx)
	if err == nil && p.exactlyOnce() && !info.Idempotent {
		err = ErrNotIdempotent
	}
	if err != nil {
		return info, fmt.Errorf("open the %s sink: %w", sink.Plugin, err)
	}
	return info, nil
}

func (p *Pipeline) closeSinks() {
	ctx, cancel := context.WithTimeout(context.Background(), sinkCloseTimeout)
	defer cancel()
	var closing sync.WaitGroup
	for _, instance := range p.instances {
		closing.Go(func() {
			if err := instance.Close(ctx); err != nil {
				p.log.Warn("the sink did not close cleanly", "error", err)
			}
		})
	}
	closing.Wait()
}

func (p *Pipeline) instanceUp(index int) bool { return p.instances[index].Up() }

func (p *Pipeline) startWrite(now time.Time, w *delivery.Write) {
	index := p.balancer.Pick(now, w.Count, p.instanceUp)
	w.Withdrawn = func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return w.Halted() || !p.group.Joined()
	}
	p.goroutines.Go(func() {
		result := p.instances[index].Write(p.working, w.Request, p.spec.Connector.Delivery.Timeout)
		if p.working.Err() != nil {
			return
		}
		p.reportWrite(w, result)
		p.locked(func(now time.Time) {
			p.balancer.Done(now, index, w.Count, result.Verdict)
			p.engine.Finish(now, w, result)
		})
	})
}

func (p *Pipeline) reportWrite(w *delivery.Write, result wire.Result) {
	outcome := result.Outcome
	for _, mark := range result.Marks {
		if mark.Verdict == wire.Retry {
			outcome = mark.Outcome
		}
	}
	switch {
	case outcome.Verdict == wire.Retry || outcome.Verdict == wire.Crashed:
		p.troubles.report("sink", fmt.Errorf("batch %s, attempt %d: %s", w.ID, w.Attempt, outcome.Message))
	case outcome.Verdict != wire.Fatal:
		p.troubles.report("sink", nil)
	}
}
