package sinktest

import (
	"context"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins"
)

func TestAMetricThatBreaksARuleFailsItsCheck(t *testing.T) {
	miscounting := connectors.Plugin[struct{}]{Name: "miscounting", Open: func(ctx context.Context, _ struct{}) (connectors.Sink, error) {
		rows := connectors.NewCounter(ctx, connectors.ConnectorName(ctx)+"_rows_total", "Rows.", "table")
		return connectors.SinkFunc(func(context.Context, *connectors.Batch) error {
			rows.Add(1)
			return nil
		}), nil
	}}
	result := newSuite(plugins.InProcess(miscounting), Options{}).run(t.Context(), check{run: withSink(checkMetrics)})
	if result.Verdict != Failed || !strings.Contains(result.Reason, `"sinktest_rows_total": it has 1 labels`) {
		t.Errorf("got %+v", result)
	}
}
