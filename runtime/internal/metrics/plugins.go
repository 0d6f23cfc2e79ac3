package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// pluginPrefix starts the name of every metric that a plugin publishes, and of none of the worker's.
const pluginPrefix = "holdfast_sink_"

// pluginHelp has the help of each name in one scrape. Prometheus allows a name only one, so the
// first connector's stands for all.
type pluginHelp map[string]string

func (s scrape) plugin(samples []status.PluginMetric, help pluginHelp) {
	for _, sample := range samples {
		help[sample.Name] = cmp.Or(help[sample.Name], sample.Help, "Published by a plugin.")
		names, values := []string{"connector"}, []string{}
		for _, label := range sample.Labels {
			names, values = append(names, label.Name), append(values, label.Value)
		}
		kind := prometheus.GaugeValue
		if meter.IsCounter(sample.Name) {
			kind = prometheus.CounterValue
		}
		desc := prometheus.NewDesc(pluginPrefix+sample.Name, help[sample.Name], names, nil)
		s.out <- prometheus.MustNewConstMetric(desc, kind, sample.Value, s.with(values...).labels...)
	}
}
