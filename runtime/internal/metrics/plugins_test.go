package metrics

import (
	"math"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/internal/status"
)

func publishing(name string, samples ...meter.Sample) status.Connector {
	var table meter.Table
	_ = table.Feed().Report(samples, nil, func(text string) string { return text })
	return status.Connector{Name: name, Totals: *status.NewTotals(), PluginMetrics: table.Samples(nil)}
}

func labelled(name string, value float64, pairs ...string) meter.Sample {
	sample := meter.Sample{Name: name, Value: value}
	for i := 0; i < len(pairs); i += 2 {
		sample.Labels = append(sample.Labels, meter.Label{Name: pairs[i], Value: pairs[i+1]})
	}
	return sample
}

func TestNoPluginBreaksAScrape(t *testing.T) {
	text := scrapeOf(t, status.Worker{Connectors: []status.Connector{
		publishing("a",
			meter.Sample{Name: "rows_total", Help: "Rows.\n# TYPE x \\", Value: 1},
			labelled("rows_total", 2, "table", ""),
			labelled("rows_total", 4, "table", "x\"} 1\nholdfast_build_info 2", "op", "add"),
			labelled("rows_total", 8, "op", "add", "table", "x\"} 1\nholdfast_build_info 2"),
			labelled("rows_total", 1, "table", "\xff"),
			labelled("rows_total", 1, "connector", "b"),
			labelled("rows_total", 1, "__name__", "up"),
			labelled("rows_total", 1, "op", "x", "op", "y"),
			labelled("rows", math.NaN()),
			labelled("rows", 3),
			labelled("rows", 3, "process", "1"),
			labelled("bad name", 3),
		),
		publishing("b", meter.Sample{Name: "rows_total", Help: "Other rows.", Value: 5}, labelled("rows_count", 6), labelled("rows", 7, "shard", "1")),
	}})
	var got strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, pluginPrefix) {
			got.WriteString(line)
		}
	}
	want := `# HELP holdfast_sink_rows Published by a plugin.
# TYPE holdfast_sink_rows gauge
holdfast_sink_rows{connector="a",process="0"} NaN
holdfast_sink_rows{connector="b",process="0",shard="1"} 7
# HELP holdfast_sink_rows_count Published by a plugin.
# TYPE holdfast_sink_rows_count gauge
holdfast_sink_rows_count{connector="b",process="0"} 6
# HELP holdfast_sink_rows_total Rows.\n# TYPE x \\
# TYPE holdfast_sink_rows_total counter
holdfast_sink_rows_total{connector="a"} 3
holdfast_sink_rows_total{connector="b"} 5
holdfast_sink_rows_total{connector="a",op="add",table="x\"} 1\nholdfast_build_info 2"} 12
`
	if got.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}

func TestNoPluginCanNameAMetricOfTheWorkers(t *testing.T) {
	for _, m := range catalogue {
		if strings.HasPrefix(m.name+"_", pluginPrefix) {
			t.Errorf("%s has the plugins' prefix", m.name)
		}
	}
}
