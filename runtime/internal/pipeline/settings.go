package pipeline

import (
	"math/rand/v2"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
)

func exactlyOnce(c config.Connector) bool { return c.Delivery.Guarantee == "exactly_once" }

// Launch returns what a connector's settings say of its plugin.
func Launch(c config.Connector, source plugins.Source) plugins.Launch {
	return plugins.Launch{
		Source: source, Connector: c.Name, Config: c.Sink.Config, ExactlyOnce: exactlyOnce(c), Env: c.Sink.Env, SHA256: c.Sink.SHA256,
	}
}

// EngineConfig returns the config of one engine for a connector.
func EngineConfig(c config.Connector, plan *prepare.Plan, sink plugins.Info, memory int64, totals *status.Totals) delivery.Config {
	return delivery.Config{
		Group: c.Group, Limits: plan.Limits, GroupBy: plan.GroupBy, Strategy: plan.Strategy,
		SinglePartition: sink.SinglePartition,
		Ordering:        delivery.Ordering(c.Delivery.Ordering),
		ExactlyOnce:     exactlyOnce(c),
		MaxInFlight:     c.Delivery.MaxInFlight,
		RetryInitial:    c.Delivery.Retry.Initial,
		RetryMax:        c.Delivery.Retry.Max,
		HasDLQ:          c.DLQ.Topic != "",
		Policy:          dlq.Policy{Isolate: c.DLQ.Isolate, GiveUpAfter: c.Delivery.Retry.GiveUpAfter},
		Memory:          memory,
		Seed:            rand.Uint64(),
		Totals:          totals,
	}
}
