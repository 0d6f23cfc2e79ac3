// Package metrics shows a worker's status to Prometheus. It keeps no counts of
// its own, so it costs nothing between scrapes and never differs from the API.
package metrics

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// scrapesAtOnce bounds the work that callers without a token can cause.
const scrapesAtOnce = 8

// Handler serves the metrics, from one snapshot for each scrape.
func Handler(snapshot func() status.Worker) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(snapshot), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: scrapesAtOnce})
}

type collector func() status.Worker

// Describe declares nothing, as the plugins' metrics are not known in advance.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (snapshot collector) Collect(out chan<- prometheus.Metric) {
	worker, help := snapshot(), pluginHelp{}
	scrape{out: out}.worker(&worker)
	for i := range worker.Connectors {
		c := &worker.Connectors[i]
		s := scrape{out, []string{c.Name}}
		s.connector(c)
		s.failure(worker.Now, c.Failure)
		s.outages(c.Outages)
		s.totals(&c.Totals)
		s.plugin(c.PluginMetrics, help)
		for _, p := range c.Partitions {
			s.partition(p)
		}
	}
}

// scrape sends samples, and gives each the same leading label values.
type scrape struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s scrape) with(labels ...string) scrape {
	all := append(make([]string, 0, len(s.labels)+len(labels)), s.labels...)
	for _, label := range labels {
		all = append(all, strings.ToValidUTF8(label, "\uFFFD"))
	}
	return scrape{s.out, all}
}

func (s scrape) put(m *metric, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if m.kind == counter {
		kind = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(m.desc, kind, value, s.with(labels...).labels...)
}

func (s scrape) count(m *metric, value int64, labels ...string) { s.put(m, float64(value), labels...) }

func (s scrape) flag(m *metric, set bool, labels ...string) {
	if set {
		s.put(m, 1, labels...)
	} else {
		s.put(m, 0, labels...)
	}
}

func (s scrape) histogram(m *metric, h status.Histogram) {
	buckets := make(map[float64]uint64, len(h.Bounds))
	var total uint64
	for i, count := range h.Counts {
		if total += count; i < len(h.Bounds) {
			buckets[h.Bounds[i]] = total
		}
	}
	s.out <- prometheus.MustNewConstHistogram(m.desc, total, h.Sum, buckets, s.labels...)
}
