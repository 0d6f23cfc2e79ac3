package prepare

import (
	"math/rand/v2"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/runtime/internal/merge"
)

// KeepsOriginals reports whether a batch holds each record twice: as it is written, and as it was fetched.
// Only a dead letter is made from the original.
func (p *Plan) KeepsOriginals() bool { return !p.untouched && p.hasDLQ }

// EngineConfig returns what the plan and its connector's settings say of one engine.
func (p *Plan) EngineConfig(c config.Connector) delivery.Config {
	cfg := delivery.Config{
		Group: c.Group, Limits: p.Limits, GroupBy: p.GroupBy, Strategy: p.Strategy,
		Ordering:     delivery.Ordering(c.Delivery.Ordering),
		ExactlyOnce:  c.Delivery.Guarantee == "exactly_once",
		MaxInFlight:  c.Delivery.MaxInFlight,
		RetryInitial: c.Delivery.Retry.Initial,
		RetryMax:     c.Delivery.Retry.Max,
		HasDLQ:       c.DLQ.Topic != "",
		Policy:       dlq.Policy{Isolate: c.DLQ.Isolate, GiveUpAfter: c.Delivery.Retry.GiveUpAfter, HoldFor: p.hold.gate.For},
		Seed:         rand.Uint64(),
		FileSize:     int64(c.Aggregation.FileSize),
		MaxIdle:      c.Aggregation.MaxIdle,
	}
	cfg.Adaptive = c.Delivery.Concurrency == "adaptive"
	if l := c.Delivery.RateLimit; l != nil {
		cfg.RateLimit = delivery.RateLimit{Writes: l.Writes, Records: l.Records, Bytes: int64(l.Bytes), Per: l.Per}
	}
	if p.newStrategy != nil {
		cfg.Merger = merge.New(p.newStrategy(), p.Schemas)
		cfg.MergedPerWrite, cfg.MergedWait = c.Aggregation.Batch.MaxRecords, c.Aggregation.Batch.MaxWait
	}
	if c.Aggregation.Dedupe != nil {
		cfg.DedupeWindow = c.Aggregation.Dedupe.Window
	}
	return cfg
}
