package connectors

import (
	"context"

	"github.com/holdfast-sink/holdfast/internal/meter"
)

// ConnectorName returns the connector's name in the worker's config, from the context that
// [Plugin.Open] is given. For any other context it is empty.
func ConnectorName(ctx context.Context) string { return meter.HostOf(ctx).Connector }

// Counter is a metric that only grows. It is safe for concurrent use, and the zero value
// discards what it is given.
type Counter struct{ family *meter.Family }

// NewCounter declares a counter, which the worker serves at /metrics as holdfast_sink_<name>, summed
// over the connector's processes and restarts. ctx is the one that [Plugin.Open] is given; with any
// other, nothing is published.
//
// Names are up to 64 of a-z, 0-9 and _, and a counter's ends in _total. A metric has up to 256 bytes
// of help and 8 labels, whose values are up to 128 bytes of UTF-8. A connector has up to 1,000
// series. What breaks a rule is left out, and the worker's log and status say so.
//
// Anyone who can reach the worker can read its metrics, so put no record's data in a label.
func NewCounter(ctx context.Context, name, help string, labels ...string) Counter {
	return Counter{meter.HostOf(ctx).Registry.Declare(true, name, help, labels)}
}

// Add adds to the series that has these values for the counter's labels.
func (c Counter) Add(amount float64, labelValues ...string) { c.family.Record(amount, labelValues) }

// Gauge is a metric that goes up and down. It is safe for concurrent use, and the zero value
// discards what it is given.
type Gauge struct{ family *meter.Family }

// NewGauge declares a gauge, under the rules of [NewCounter]. Its name must not end in _total.
// Each of the connector's processes has its own series, for as long as it runs.
func NewGauge(ctx context.Context, name, help string, labels ...string) Gauge {
	return Gauge{meter.HostOf(ctx).Registry.Declare(false, name, help, labels)}
}

// Set sets the series that has these values for the gauge's labels.
func (g Gauge) Set(value float64, labelValues ...string) { g.family.Record(value, labelValues) }
