package project

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func awaitMetric(t *testing.T, w *harness.Worker, line string) {
	t.Helper()
	testenv.Eventually(t, line, func() bool {
		_, body := w.Get("/metrics")
		return strings.Contains(body, "\n"+line+"\n")
	})
}

// webSite is a worker with two instances of the http sink, which send a request for each record.
type webSite struct {
	*harness.Worker
	destination *harness.Destination
	config      string
	// send produces records, and waits until the destination has them.
	send func(count int)
}

func newWebSite(t *testing.T) webSite {
	kafka, destination := testenv.FakeKafka(t), harness.NewDestination(t)
	topic, sent := kafka.Topic(1), int64(0)
	config := fmt.Sprintf(`connectors:
  - name: web
    topics: [%s]
    commit_interval: 100ms
    delivery: {max_in_flight: 1}
    aggregation: {max_records: 1}
    sink: {plugin: http, instances: 2, balance: round_robin, config: {url: %q, format: lines}}
`, topic, destination.URL)
	return webSite{harness.NewWorker(t, kafka, config), destination, config, func(count int) {
		for range count {
			kafka.Produce(&kgo.Record{Topic: topic, Value: []byte("a")})
		}
		sent += int64(count)
		testenv.Eventually(t, "the commit", func() bool { offset, _ := kafka.Committed("holdfast-web", topic, 0); return offset == sent })
	}}
}

func TestAPluginsCountersOutlastAFailureAndAReload(t *testing.T) {
	t.Parallel()
	w := newWebSite(t)
	w.destination.Answer(func([]string) int {
		if w.destination.Requests() == 3 {
			return 401 // fails the connector, which restarts
		}
		return 200
	})
	w.Start()
	w.send(6)
	w.Rewrite(w.config + "    stall_after: 1h\n")
	if output, code := w.Command("reload"); code != 0 || !strings.Contains(output, "restarted") {
		t.Fatal(output)
	}
	w.send(2)
	awaitMetric(t, w.Worker, `holdfast_sink_http_requests_total{code="200",connector="web"} 8`)
	awaitMetric(t, w.Worker, `holdfast_sink_http_requests_total{code="401",connector="web"} 1`)
	awaitMetric(t, w.Worker, `holdfast_connector_restarts_total{connector="web"} 1`)
}
