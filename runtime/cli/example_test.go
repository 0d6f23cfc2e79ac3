package cli_test

import (
	"context"
	"log/slog"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
	"github.com/holdfast-sink/holdfast/runtime/cli"
)

// This is the whole main function of a program that has every holdfast command,
// and a built-in sink that its config names with "plugin: log".
func ExampleMain() {
	sink := connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
		slog.Info("a batch", "records", len(batch.Records))
		return nil
	})
	cli.Main(runtime.WithSink(connectors.Plugin[struct{}]{
		Name: "log",
		Open: func(context.Context, struct{}) (connectors.Sink, error) { return sink, nil },
	}))
}
