package plugins

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/adapter"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

func init() { metricsInterval, lastMetricsTimeout = 10*time.Millisecond, patience }

func published(metrics *Metrics) string {
	var lines []string
	for _, s := range metrics.Samples(nil) {
		lines = append(lines, fmt.Sprintf("%s%v=%v", s.Name, s.Labels, s.Value))
	}
	return strings.Join(lines, " ")
}

func awaitMetrics(t *testing.T, metrics *Metrics, want string) {
	t.Helper()
	testenv.Eventually(t, want, func() bool { return published(metrics) == want })
}

func TestASinkLearnsItsConnectorAtOpen(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		expect(t, openRig(t, Launch{Source: source}).do("connector", ""), wire.Rejected, "orders")
	})
}

func TestCountersOutlastACrashAndIncludeTheLastWrite(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		var metrics Metrics
		first, second := openRig(t, Launch{Source: source, Metrics: &metrics}), openRig(t, Launch{Source: source, Metrics: &metrics})
		expect(t, first.do("count", "a"), wire.Delivered)
		expect(t, second.do("count", "a"), wire.Delivered)
		awaitMetrics(t, &metrics, "length[{process 0}]=1 length[{process 1}]=1 values_total[{value a}]=2")

		expect(t, first.do("panic", ""), wire.Crashed)
		awaitMetrics(t, &metrics, "length[{process 1}]=1 values_total[{value a}]=2")
		for _, r := range []*rig{first, second} {
			expect(t, r.do("count", "a"), wire.Delivered)
			if err := r.Close(within(t)); err != nil {
				t.Fatal(err)
			}
		}
		if got := published(&metrics); got != "values_total[{value a}]=4" || metrics.Problem() != nil {
			t.Errorf("got %s: %v", got, metrics.Problem())
		}
	})
}

func TestARefusedSeriesIsLoggedAndASecretIsMasked(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		var metrics Metrics
		r := openRig(t, Launch{Source: source, Metrics: &metrics})
		for _, value := range []string{"\xff", password} {
			expect(t, r.do("count", value), wire.Delivered)
		}
		if err := r.Close(within(t)); err != nil {
			t.Fatal(err)
		}
		if got := published(&metrics); got != "values_total[{value ********}]=1" {
			t.Errorf("got %s", got)
		}
		mentions(t, r.log, "metrics are left out", "values_total", "not UTF-8")
	})
}

// mute is a plugin that never gives its metrics.
type mute struct{ protocol.Plugin }

func (mute) Metrics(ctx context.Context, _ *sinkpb.MetricsRequest) (*sinkpb.MetricsResponse, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAPluginThatWithholdsItsMetricsStillWritesAndCloses(t *testing.T) {
	defer func(usual, last time.Duration) { metricsTimeout, lastMetricsTimeout = usual, last }(metricsTimeout, lastMetricsTimeout)
	metricsTimeout, lastMetricsTimeout = time.Millisecond, time.Millisecond
	var metrics Metrics
	r := openRig(t, Launch{Source: Source{service: func() protocol.Plugin { return mute{adapter.New(scripted())} }}, Metrics: &metrics})
	testenv.Eventually(t, "the problem", func() bool { return metrics.Problem() != nil })
	expect(t, r.do("count", "a"), wire.Delivered)
	if err := r.Close(within(t)); err != nil || r.Status().Restarts > 0 || !exists(r.dir, "closed") {
		t.Errorf("got %v and %+v", err, r.Status())
	}
	if log := r.log.String(); strings.Count(log, "did not give its metrics") != 1 || !strings.Contains(log, slog.LevelWarn.String()) {
		t.Errorf("the log has:\n%s", log)
	}
}

func TestTheLargestAllowedMetricsFitInOneAnswer(t *testing.T) {
	var metrics Metrics
	r := openRig(t, Launch{Source: self(), Metrics: &metrics})
	expect(t, r.do("flood", strconv.Itoa(meter.MaxSeries)), wire.Delivered)
	if err := r.Close(within(t)); err != nil || metrics.Problem() != nil || len(metrics.Samples(nil)) != meter.MaxSeries {
		t.Errorf("%d series: %v, %v", len(metrics.Samples(nil)), err, metrics.Problem())
	}
}
