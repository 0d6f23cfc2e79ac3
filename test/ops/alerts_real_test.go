//go:build real

package ops

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// alertsCase is a promtool test. After the alerts come the first release's Failed and Lag panels.
const alertsCase = `rule_files: [%q]
tests:
  - interval: 1m
    input_series:
%s
    promql_expr_test:
      - eval_time: 39m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="HoldfastConnectorFailed"}', value: 1}
          - {labels: '{alertname="HoldfastLagGrowing"}', value: 1}
      - {eval_time: 39m, expr: 'sum(holdfast_connector_state{state="failed"})', exp_samples: [{value: 1}]}
      - {eval_time: 39m, expr: sum(holdfast_lag_records), exp_samples: [{value: 44000}]}
`

// Each scrape of a worker that fails again and again stands for one minute.
func TestRealAlertsOfTheFirstReleaseFireThroughRestarts(t *testing.T) {
	promtool := testenv.Require(t, "HOLDFAST_TEST_PROMTOOL")
	s := newScene(t, 1)
	s.http.Refuse("", http.StatusUnauthorized)
	w := s.start(s.connector("c", eagerRestart))
	var scrapes []string
	for step := range 4 {
		s.produce(0, slices.Repeat([]string{"v"}, 11000)...)
		w.Await("c", "the backlog", func(c status.Connector) bool { return hasTried(step+1)(c) && c.Lag == int64(step+1)*11000 })
		for range 10 {
			scrapes = append(scrapes, s.call(w, "GET /metrics", 200, `holdfast_connector_state{connector="c",state="failed"} 1`, "holdfast_lag_records{"))
			time.Sleep(40 * time.Millisecond)
		}
	}
	for _, rules := range []string{"test/ops/testdata/first-release-alerts.yaml", "examples/monitoring/alerts.yaml"} {
		path := filepath.Join(t.TempDir(), "test.yaml")
		if err := os.WriteFile(path, fmt.Appendf(nil, alertsCase, filepath.Join(testenv.Root(), rules), inputSeries(scrapes)), 0o600); err != nil {
			t.Fatal(err)
		}
		if output, err := exec.Command(promtool, "test", "rules", path).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", rules, err, output)
		}
	}
}

// inputSeries lists Holdfast's series for promtool, each stale in the scrapes that lack it.
func inputSeries(scrapes []string) string {
	values := map[string][]string{}
	for minute, scrape := range scrapes {
		for line := range strings.SplitSeq(scrape, "\n") {
			if !strings.HasPrefix(line, "holdfast_") {
				continue
			}
			space := strings.LastIndexByte(line, ' ')
			series := line[:space]
			if values[series] == nil {
				values[series] = slices.Repeat([]string{"stale"}, len(scrapes))
			}
			values[series][minute] = line[space+1:]
		}
	}
	var list strings.Builder
	for series, samples := range values {
		fmt.Fprintf(&list, "      - {series: %q, values: %q}\n", series, strings.Join(samples, " "))
	}
	return list.String()
}
