// Package prepare makes fetched records ready for a sink: it decodes them,
// transforms them and packs them.
package prepare

import (
	"fmt"
	"strconv"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

const rawFormat = "bytes"

// Plan is a connector's settings for its records, compiled.
type Plan struct {
	Limits   aggregation.Limits
	GroupBy  []aggregation.Dimension
	Strategy aggregation.Strategy
	// Schemas is nil if records pass through untouched.
	Schemas *wire.Schemas

	keyFormat, valueFormat string
	chain                  *transform.Chain
	hold                   registryHold
}

// Compile checks what the config package cannot. The paths of its problems
// start at the connector.
func Compile(c config.Connector, own parts.Set) (*Plan, []options.Problem) {
	plan := &Plan{
		Limits:    aggregation.Limits{MaxRecords: c.Aggregation.MaxRecords, MaxBytes: int64(c.Aggregation.MaxBytes), MaxWait: c.Aggregation.MaxWait},
		Strategy:  aggregation.KeepAll{},
		keyFormat: c.Key.Format, valueFormat: c.Value.Format,
	}
	if plan.hold.gate = new(hold.Gate); c.DLQ.Topic != "" {
		plan.hold.gate.For = c.DLQ.HoldFor
	}
	input := transform.Input{KeyJSON: c.Key.Format != rawFormat, ValueJSON: c.Value.Format != rawFormat}
	if c.Aggregation.Strategy == "latest_per_key" {
		plan.Strategy, input.LatestPerKey = aggregation.LatestPerKey{}, true
	}

	chain, problems := transform.Compile(c.Transforms, input)
	for i := range problems {
		problems[i].Path = append([]string{"transforms"}, problems[i].Path...)
	}
	if plan.chain = chain; chain != nil && chain.ReadsClock() && c.Delivery.Guarantee == "exactly_once" {
		problems = append(problems, options.Problem{
			Path:    []string{"transforms"},
			Message: "an expression reads the clock, so a replay could build another batch; use the record's timestamp, or delivery.guarantee: at_least_once",
		})
	}
	if chain != nil || input.KeyJSON || input.ValueJSON {
		plan.Schemas = &wire.Schemas{}
	}

	for i, by := range c.Aggregation.GroupBy {
		dimension, err := dimensionOf(by)
		if err != nil {
			problems = append(problems, options.Problem{Path: []string{"aggregation", "group_by", strconv.Itoa(i)}, Message: err.Error()})
		}
		plan.GroupBy = append(plan.GroupBy, dimension)
	}
	return plan, append(problems, checkParts(c, own)...)
}

func dimensionOf(by config.GroupBy) (aggregation.Dimension, error) {
	switch {
	case by.Topic:
		return aggregation.ByTopic, nil
	case by.Partition:
		return aggregation.ByPartition, nil
	case by.Key:
		return aggregation.ByKey, nil
	case by.Header != "":
		return aggregation.ByHeader(by.Header), nil
	case by.Field != "":
		field, err := transform.Field(by.Field)
		return aggregation.ByField(field), err
	default:
		return aggregation.ByTime(by.Time), nil
	}
}

// NewPreparer returns a preparer for one goroutine. All of a plan's preparers share one
// registry, and are made before any is used.
func (p *Plan) NewPreparer(registry *decode.Registry) (*Preparer, error) {
	key, err := decode.New(p.keyFormat, registry)
	if err != nil {
		return nil, fmt.Errorf("key.format: %w", err)
	}
	value, err := decode.New(p.valueFormat, registry)
	if err != nil {
		return nil, fmt.Errorf("value.format: %w", err)
	}
	p.hold.registry = registry
	preparer := &Preparer{
		schemas: p.Schemas, key: key, value: value, hold: &p.hold,
		keyRegistered: isRegistered(p.keyFormat), valueRegistered: isRegistered(p.valueFormat),
	}
	if p.chain != nil {
		preparer.runner = p.chain.NewRunner()
	}
	return preparer, nil
}

func isRegistered(format string) bool {
	return format == "avro" || format == "protobuf" || format == "json_schema"
}
