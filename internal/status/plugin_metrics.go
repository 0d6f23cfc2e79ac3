package status

import "github.com/holdfast-sink/holdfast/internal/meter"

// PluginMetric is one series that a plugin publishes.
type PluginMetric = meter.Sample
