//go:build real

package ops

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const prometheusConfig = `global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [alerts.yaml]
scrape_configs:
  - {job_name: holdfast, static_configs: [{targets: [%s]}]}
`

// prometheus is a real server that runs the example's rules, with seconds for their minutes.
type prometheus struct {
	*scene
	address string
}

func (s *scene) readExample(name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples/monitoring", name))
	if err != nil {
		s.Fatal(err)
	}
	return string(text)
}

func (s *scene) startPrometheus(binary string, workers []*harness.Worker) prometheus {
	var targets []string
	for _, w := range workers {
		targets = append(targets, strconv.Quote(w.Admin))
	}
	dir, p := s.TempDir(), prometheus{s, testenv.FreeAddr(s)}
	for name, text := range map[string]string{
		"prometheus.yml": fmt.Sprintf(prometheusConfig, strings.Join(targets, ", ")),
		"alerts.yaml":    regexp.MustCompile(`\b(\d+)m\b`).ReplaceAllString(s.readExample("alerts.yaml"), "${1}s"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			s.Fatal(err)
		}
	}
	var log strings.Builder
	server := exec.Command(binary, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+p.address)
	server.Dir, server.Stderr = dir, &log
	if err := server.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() {
		if _, _ = server.Process.Kill(), server.Wait(); s.Failed() {
			s.Logf("Prometheus's log:\n%s", &log)
		}
	})
	return p
}

// query gives each series as its alert's name and its value, such as "HoldfastDown=1", in order.
func (p prometheus) query(expression string) string {
	code, body := request(p.address, "GET /api/v1/query?query="+url.QueryEscape(expression))
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	if code != http.StatusOK || json.Unmarshal([]byte(body), &answer) != nil {
		return "error: " + body
	}
	var all []string
	for _, series := range answer.Data.Result {
		all = append(all, fmt.Sprint(series.Metric["alertname"], "=", series.Value[1]))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (p prometheus) await(expression, want string) {
	p.Helper()
	last := ""
	testenv.Eventually(p, expression+" to be "+want, func() bool {
		if got := p.query(expression); got != last {
			p.Logf("%s is %s", expression, got)
			last = got
		}
		return last == want
	})
}

// awaitPanels takes the titles of the dashboard's single figures, and what each should show.
func (p prometheus) awaitPanels(want map[string]int) {
	p.Helper()
	type panel struct {
		Title, Type string
		Targets     []struct{ Expr string }
	}
	panels := decode[struct{ Panels []panel }](p.scene, p.readExample("dashboard.json")).Panels
	for title, figure := range want {
		found := panels[slices.IndexFunc(panels, func(p panel) bool { return p.Title == title && p.Type == "stat" })]
		p.await(strings.ReplaceAll(found.Targets[0].Expr, "$connector", ".*"), fmt.Sprint("=", figure))
	}
}

func TestRealPrometheusAlertsOnAFleetAndClears(t *testing.T) {
	const (
		firing    = `count by (alertname) (ALERTS{alertstate="firing"})`
		everFired = `count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))`
		troubles  = "HoldfastConfigProblems=1 HoldfastConnectorNeedsOperator=2 HoldfastConnectorStalled=1 HoldfastDown=1 HoldfastWorkerSilent=1"
	)
	binary := testenv.Require(t, "HOLDFAST_TEST_PROMETHEUS")
	s := newScene(t, 3)
	down := harness.NewDestination(t)
	down.Refuse("", http.StatusServiceUnavailable)
	body := file(s.connector("orders", "stall_after: 1s"),
		s.connector("parked", "stall_after: 1s", "sink: {plugin: http, config: {format: lines, url: '"+down.URL+"'}}"))
	workers := s.startFleet(body)
	a, c := workers[0], workers[2]
	partition := partitionOn(a.Await("orders", "a partition each", isShared), "b")

	// An operator has paused the connector whose destination is down, which must not page.
	s.produce(partitionOn(a.Await("parked", "a partition each", isShared), "a"), "first")
	a.Await("parked", "a stall", isStalled)
	s.run(a, "pause parked", 0)
	p := s.startPrometheus(binary, workers)
	p.await(`count(count_over_time(up[1h]) > 6)`, "=3") // longer than the stall's alert would take
	p.awaitPanels(map[string]int{"Workers reporting": 3, "Workers silent": 0, "Paused or stopped": 1, "Lag": 1, "Config problems": 0})
	if fired := p.query(everFired); fired != "" {
		t.Fatalf("while all was well, these fired: %s", fired)
	}

	include, broken := includeBrokenFile(t)
	for i, w := range workers {
		w.Rewrite(s.memberFile(memberNames[i], include+body))
	}
	s.run(a, "reload", 1, "on a, b, c: ")
	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	s.produce(partition, "stuck")
	c.Kill()
	p.await(firing, troubles)
	p.awaitPanels(map[string]int{"Workers reporting": 2, "Workers silent": 1, "Failed": 1, "Stalled or holding": 2, "Lag": 3, "Workers cut off from the fleet": 0})

	s.http.Answer(nil)
	down.Answer(nil)
	if err := os.Remove(broken); err != nil {
		t.Fatal(err)
	}
	c.Start()
	a.Await("orders", "all three to run", func(c status.Connector) bool { return c.Ready && isShared(c) })
	s.run(a, "reload", 0)
	p.await(firing, "")
}
