package deadletters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
)

// unsealed returns the connector's settings with at_least_once, because a replay must not seal its
// batches. Their offsets are below the floor of the worker's seals, so the sink would drop them as
// repeats. And a sink repeats a sealed batch's rejections, even after their cause is fixed.
func (r *replay) unsealed() config.Connector {
	c := r.spec.Connector
	c.Delivery.Guarantee = "at_least_once"
	return c
}

func (r *replay) openSinks(ctx context.Context) (err error) {
	c := r.unsealed()
	r.sinks = sinks.Start(c, r.plan.Schemas, r.request.Source, r.spec.Log)
	opening, cancel := context.WithTimeout(ctx, r.spec.Patience)
	defer cancel()
	r.plugin, err = r.sinks.Ready(opening)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gave up on the %s sink, which did not open in %v: %s", c.Sink.Plugin, r.spec.Patience, cmp.Or(r.sinks.Status()[0].Error, "it gave no answer"))
	case err != nil:
		return fmt.Errorf("open the %s sink: %w", c.Sink.Plugin, err)
	}
	return nil
}

// startEngine also opens the sink, unless this is a dry run.
func (r *replay) startEngine(ctx context.Context) error {
	if !r.request.DryRun {
		if err := r.openSinks(ctx); err != nil {
			return err
		}
	}
	cfg := r.plan.EngineConfig(r.unsealed())
	// The budget bounds dedupe's ids. It closes no group, as a round is drained before its first write.
	cfg.Memory = r.request.Memory
	cfg.Group += lockGroupSuffix // so no batch has the id of one that the worker sent
	cfg.SinglePartition = r.plugin.SinglePartition || r.spec.Connector.Delivery.Guarantee == "exactly_once"
	if r.request.DryRun {
		cfg.RateLimit = delivery.RateLimit{}
	}
	if cfg.Merger != nil {
		cfg.Merger = markingMerger{cfg.Merger, r}
	}
	r.engine = delivery.New(cfg, time.Now())
	return nil
}
