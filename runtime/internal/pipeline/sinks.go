package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

// ErrNotIdempotent refuses exactly-once with a plugin that cannot keep it.
var ErrNotIdempotent = errors.New("the plugin does not declare that it recognises a repeated batch, which exactly_once needs; use at_least_once")

// openSinks returns once the first instance is open. Until then the connector
// stays out of its group, so a worker with no working sink takes no partitions.
func (p *Pipeline) openSinks(ctx context.Context) (plugins.Info, error) {
	source, err := p.spec.Source()
	if err != nil {
		return plugins.Info{}, err
	}
	c := p.spec.Connector
	sinks := StartSinks(c, p.plan, source, p.log)
	p.locked(func(time.Time) { p.sinks = sinks })

	info, err := sinks.Instances[0].Ready(ctx)
	if err == nil && exactlyOnce(c) && !info.Idempotent {
		err = ErrNotIdempotent
	}
	if err != nil {
		return info, fmt.Errorf("open the %s sink: %w", c.Sink.Plugin, err)
	}
	return info, nil
}

func (p *Pipeline) startWrite(now time.Time, w *delivery.Write) {
	index := p.sinks.Pick(now, w.Count)
	w.Withdrawn = func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return w.Halted() || !p.group.Joined()
	}
	p.goroutines.Go(func() {
		result := p.sinks.Instances[index].Write(p.working, w.Request, p.spec.Connector.Delivery.Timeout)
		if p.working.Err() != nil {
			return
		}
		p.reportWrite(w, result)
		p.locked(func(now time.Time) {
			p.sinks.Balancer.Done(now, index, w.Count, result.Verdict)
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
