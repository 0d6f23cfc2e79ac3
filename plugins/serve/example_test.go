package serve_test

import (
	"context"
	"log/slog"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

// This is the whole main function of a plugin. Build it as holdfast-sink-log,
// put it in the worker's plugins folder, and name it with "plugin: log".
func ExampleMain() {
	type config struct {
		Message string `yaml:"message" default:"a batch" doc:"What to log for each batch."`
	}
	serve.Main(connectors.Plugin[config]{
		Name: "log", Version: "1.0.0",
		Open: func(_ context.Context, c config) (connectors.Sink, error) {
			return connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
				slog.Info(c.Message, "records", len(batch.Records))
				return nil
			}), nil
		},
	})
}
