package deadletters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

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

// engineConfig sets no memory budget, as the round's size is the bound.
func (r *replay) engineConfig() delivery.Config {
	cfg := r.plan.EngineConfig(r.unsealed())
	cfg.Memory = math.MaxInt64
	cfg.Group += lockGroupSuffix // so no batch has the id of one that the worker sent
	cfg.Strategy = trackingStrategy{cfg.Strategy, r.round}
	cfg.SinglePartition = r.plugin.SinglePartition || r.spec.Connector.Delivery.Guarantee == "exactly_once"
	return cfg
}
