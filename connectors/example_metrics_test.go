package connectors_test

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins"
)

// A sink declares its metrics as it opens, and counts as it writes.
func ExampleNewCounter() {
	open := func(ctx context.Context, _ struct{}) (connectors.Sink, error) {
		fmt.Println("opening for", connectors.ConnectorName(ctx))
		rows := connectors.NewCounter(ctx, "mydb_rows_total", "Rows written.", "table")
		return connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
			for _, record := range batch.Records {
				rows.Add(1, record.Topic)
			}
			return nil
		}), nil
	}

	// The rest is the worker's part, or a test's.
	ctx, metrics := context.Background(), new(plugins.Metrics)
	source := plugins.InProcess(connectors.Plugin[struct{}]{Name: "mydb", Open: open})
	sink := plugins.Start(plugins.Launch{Source: source, Connector: "shop", Metrics: metrics})
	request, _ := plugins.NewRequest(&connectors.Batch{Records: []connectors.Record{{Topic: "orders"}, {Topic: "orders"}}}, nil)
	sink.Write(ctx, request, time.Minute)
	_ = sink.Close(ctx)
	for _, series := range metrics.Samples(nil) {
		fmt.Println(series.Name, series.Labels, series.Value)
	}
	// Output:
	// opening for shop
	// mydb_rows_total [{table orders}] 2
}
