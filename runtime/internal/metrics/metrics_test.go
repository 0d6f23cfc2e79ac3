package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// sample gives each figure a value of its own, so that no two can be swapped unseen.
func sample() status.Worker {
	totals := status.NewTotals()
	totals.Read, totals.Delivered, totals.Replaced, totals.Dropped = 1000, 900, 2, 3
	totals.DeadLettered, totals.Remembered, totals.Abandoned = 4, 5, 6
	totals.Retries, totals.Splits, totals.Commits, totals.CommitFailures, totals.DLQFailures, totals.LogGone = 7, 8, 9, 10, 11, 12
	totals.Restarts, totals.Outages, totals.ThrottledSeconds, totals.BatchesClosed[status.ClosedMemory] = 28, 29, 30, 31
	totals.Deduplicated, totals.IDsForgotten, totals.BatchesClosed[status.ClosedWhen] = 36, 37, 38
	totals.SpoolFailures, totals.SpoolDamaged = 39, 40
	now := time.Now()
	totals.StageSeconds[status.StageSink] = 1.5
	totals.BatchRecords.Observe(5, 2)
	totals.BatchRecords.Observe(6, 1)
	totals.BatchRecords.Observe(2e6, 1)
	totals.BatchBytes.Observe(13, 1)
	totals.WriteSeconds.Observe(14, 1)
	totals.ResidenceSeconds.Observe(15, 1)
	fleet := &status.Fleet{Workers: []status.Member{{}, {Silent: true}, {}}, Differing: make([]string, 45)}
	return status.Worker{Version: "v1", Now: now, Fleet: fleet, Problems: make([]status.Problem, 46), Spool: &status.Spool{UsedBytes: 41, LimitBytes: 42}, Connectors: []status.Connector{{
		Name: "c", Group: "g", Plugin: "http", PluginVersion: "1\xff\"", State: status.Running, Stalled: true,
		Lag: 16, OldestUnsettledSeconds: 17, BufferedBytes: 18, MemoryLimitBytes: 19, InFlightBatches: 20, Pace: &status.Pace{InFlightLimit: 44, Reason: "latency", WritesPerSecond: 4.5, RateLimited: true}, SpooledBytes: 43, Totals: *totals,
		Condition: status.Holding, LagAgeSeconds: new(32.0), Outages: []status.Outage{{Source: "sink", Seconds: 33}},
		PluginMetrics: []status.PluginMetric{{Name: "rows_total", Value: 47}},
		Instances:     []status.Instance{{Up: true, Restarts: 21, Backlog: 22}},
		Partitions: []status.Partition{
			{Topic: "t", Committed: 23, Held: 24, End: 25, Lag: 26, LagAgeSeconds: new(1.0), Stalled: true, Hold: &status.Hold{Seconds: 27}},
			{Topic: "t", Partition: 1, Committed: -1, End: -1},
		},
	}, {
		Name: "down", State: status.Failed, LagOfGroup: true, Totals: *status.NewTotals(),
		Failure: &status.Failure{Since: now.Add(-34 * time.Second), NextAttempt: now.Add(35 * time.Second)},
	}}}
}

func scraped(t *testing.T) string {
	t.Helper()
	return scrapeOf(t, sample())
}

func scrapeOf(t *testing.T, worker status.Worker) string {
	t.Helper()
	answer := httptest.NewRecorder()
	Handler(func() status.Worker { return worker }).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if answer.Code != http.StatusOK {
		t.Fatalf("answered %d: %s", answer.Code, answer.Body)
	}
	return answer.Body.String()
}

func TestSamplesFollowTheStatus(t *testing.T) {
	text := scraped(t)
	for line := range strings.Lines(`connector_info{connector="c",group="g",plugin="http",plugin_version="1�\""} 1
connector_state{connector="c",state="running"} 1
connector_state{connector="c",state="failed"} 0
connector_condition{condition="holding",connector="c"} 1
connector_condition{condition="running",connector="c"} 0
connector_restarts_total{connector="c"} 28
outages_total{connector="c"} 29
fetch_throttled_seconds_total{connector="c"} 30
batches_closed_total{connector="c",reason="memory"} 31
batches_closed_total{connector="c",reason="drain"} 0
lag_age_seconds{connector="c"} 32
outage_seconds{connector="c",source="sink"} 33
outage_seconds{connector="c",source="registry"} 0
connector_failed_seconds{connector="down"} 34
connector_next_attempt_seconds{connector="down"} 35
connector_needs_operator{connector="down"} 0
lag_of_group{connector="down"} 1
lag_of_group{connector="c"} 0
connector_ready{connector="c"} 0
connector_stalled{connector="c"} 1
records_read_total{connector="c"} 1000
records_total{connector="c",outcome="delivered"} 900
records_total{connector="c",outcome="replaced"} 2
records_total{connector="c",outcome="dropped"} 3
records_total{connector="c",outcome="dead_lettered"} 4
records_total{connector="c",outcome="remembered"} 5
records_total{connector="c",outcome="abandoned"} 6
records_total{connector="c",outcome="deduplicated"} 36
dedupe_ids_forgotten_total{connector="c"} 37
batches_closed_total{connector="c",reason="close_when"} 38
batches_closed_total{connector="c",reason="max_idle"} 0
unsettled_records{connector="c"} 44
spool_failures_total{connector="c"} 39
spool_damaged_total{connector="c"} 40
config_problems 46
fleet_workers{state="reporting"} 2
fleet_workers{state="silent"} 1
fleet_reachable 1
fleet_differing_connectors 45
spool_used_bytes 41
spool_limit_bytes 42
spooled_bytes{connector="c"} 43
retries_total{connector="c"} 7
splits_total{connector="c"} 8
commits_total{connector="c"} 9
commit_failures_total{connector="c"} 10
dlq_failures_total{connector="c"} 11
log_gone_total{connector="c"} 12
stage_seconds_total{connector="c",stage="sink"} 1.5
stage_seconds_total{connector="c",stage="dlq"} 0
batch_records_bucket{connector="c",le="1"} 0
batch_records_bucket{connector="c",le="5"} 2
batch_records_bucket{connector="c",le="1e+06"} 3
batch_records_count{connector="c"} 4
batch_bytes_sum{connector="c"} 13
write_seconds_sum{connector="c"} 14
residence_seconds_sum{connector="c"} 15
lag_records{connector="c"} 16
oldest_unsettled_seconds{connector="c"} 17
buffered_bytes{connector="c"} 18
memory_limit_bytes{connector="c"} 19
in_flight_batches{connector="c"} 20
in_flight_limit{connector="c"} 44
in_flight_limit_reason{connector="c",reason="latency"} 1
in_flight_limit_reason{connector="c",reason="fixed"} 0
quota_writes_per_second{connector="c"} 4.5
rate_limited{connector="c"} 1
plugin_up{connector="c",process="0"} 1
plugin_restarts_total{connector="c",process="0"} 21
plugin_backlog_records{connector="c",process="0"} 22
partition_committed_offset{connector="c",partition="0",topic="t"} 23
partition_held_offset{connector="c",partition="0",topic="t"} 24
partition_end_offset{connector="c",partition="0",topic="t"} 25
partition_lag_records{connector="c",partition="0",topic="t"} 26
partition_oldest_unsettled_seconds{connector="c",partition="0",topic="t"} 27
partition_stalled{connector="c",partition="0",topic="t"} 1
`) {
		if !strings.Contains(text, "\nholdfast_"+line) {
			t.Errorf("missing: holdfast_%s", line)
		}
	}
	if strings.Contains(text, `lag_records{connector="down"}`) {
		t.Error("a lag that is not known is shown")
	}
	for _, unknown := range []string{"committed_offset", "end_offset", "lag_records"} {
		if strings.Contains(text, unknown+`{connector="c",partition="1"`) {
			t.Errorf("%s is shown before it is known", unknown)
		}
	}
}

func TestFleetMetricsNeedAFleet(t *testing.T) {
	if text := scrapeOf(t, status.Worker{}); strings.Contains(text, "holdfast_fleet_") || !strings.Contains(text, "\nholdfast_config_problems 0\n") {
		t.Errorf("with no fleet:\n%s", text)
	}
	if text := scrapeOf(t, status.Worker{Fleet: &status.Fleet{Error: "no broker"}}); !strings.Contains(text, "\nholdfast_fleet_reachable 0\n") {
		t.Errorf("with no topic:\n%s", text)
	}
}

func TestEveryMetricIsServed(t *testing.T) {
	text := scraped(t)
	want := []string{"go_goroutines gauge", "process_cpu_seconds_total counter"}
	for _, m := range catalogue {
		want = append(want, m.name+" "+string(m.kind))
	}
	for _, declared := range want {
		if !strings.Contains(text, "# TYPE "+declared+"\n") {
			t.Errorf("missing: %s", declared)
		}
	}
}
