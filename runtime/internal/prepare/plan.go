// Package prepare makes fetched records ready for a sink: it decodes them,
// transforms them and packs them.
package prepare

import (
	"fmt"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// Plan is a connector's settings for its records, compiled.
type Plan struct {
	Limits   aggregation.Limits
	GroupBy  []aggregation.Dimension
	Strategy aggregation.Strategy
	// Schemas is nil if no record is decoded, transformed or merged.
	Schemas *wire.Schemas

	keyFormat, valueFormat format
	chain                  *transform.Chain
	hold                   registryHold
	// untouched says that records are neither decoded nor transformed.
	untouched bool
	hasDLQ    bool
	labels    labelRules
	// newStrategy is nil unless groups are merged.
	newStrategy func() connectors.Strategy
}

// Compile checks what the config package cannot. The paths of its problems
// start at the connector.
func Compile(c config.Connector, own parts.Set) (*Plan, []options.Problem) {
	plan := &Plan{
		Limits:    aggregation.Limits{MaxRecords: c.Aggregation.MaxRecords, MaxBytes: int64(c.Aggregation.MaxBytes), MaxWait: c.Aggregation.MaxWait},
		Strategy:  aggregation.KeepAll{},
		keyFormat: formatOf(c.Key, own).decodedFor(c.Sink), valueFormat: formatOf(c.Value, own).decodedFor(c.Sink),
	}
	if plan.hold.gate = new(hold.Gate); c.DLQ.Topic != "" {
		plan.hasDLQ, plan.hold.gate.For = true, c.DLQ.HoldFor
	}
	input := inputOf(c, own)
	if input.LatestPerKey {
		plan.Strategy = aggregation.LatestPerKey{}
	}

	chain, problems := transform.Compile(c.Transforms, input)
	for i := range problems {
		problems[i].Path = append([]string{"transforms"}, problems[i].Path...)
	}
	if plan.chain = chain; chain.ReadsClock() && input.ExactlyOnce {
		problems = append(problems, options.Problem{Path: []string{"transforms"}, Message: errReadsClock.Error()})
	}
	if problems = append(problems, checkParts(c, own)...); len(problems) > 0 {
		// What the later settings may do depends on these, so only their own mistakes are added.
		input.KeyJSON, input.ValueJSON, own = true, true, parts.Set{}
	}
	builder := aggregationBuilder{plan: plan, decoded: chain.Output(input), exactlyOnce: input.ExactlyOnce}
	problems = append(problems, builder.build(c.Aggregation, own)...)
	if plan.untouched = chain == nil && !input.KeyJSON && !input.ValueJSON; !plan.untouched || plan.newStrategy != nil {
		plan.Schemas = &wire.Schemas{}
	}
	return plan, problems
}

// NewPreparer returns a preparer for one goroutine. All of a plan's preparers share one
// registry, and are made before any is used.
func (p *Plan) NewPreparer(registry *decode.Registry) (*Preparer, error) {
	key, err := p.keyFormat.newDecoder(registry)
	if err != nil {
		return nil, fmt.Errorf("key.format: %w", err)
	}
	value, err := p.valueFormat.newDecoder(registry)
	if err != nil {
		return nil, fmt.Errorf("value.format: %w", err)
	}
	p.hold.registry = registry
	preparer := &Preparer{
		schemas: p.Schemas, untouched: p.untouched, keepsOriginals: p.KeepsOriginals(), key: key, value: value, hold: &p.hold,
		keyRegistered: p.keyFormat.isRegistered(), valueRegistered: p.valueFormat.isRegistered(),
	}
	if p.chain != nil {
		if preparer.runner, err = p.chain.Open(); err != nil {
			return nil, err
		}
	}
	if !p.labels.isEmpty() {
		preparer.labeller = &labeller{labelRules: &p.labels}
	}
	return preparer, nil
}
