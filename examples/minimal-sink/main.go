// Command minimal-sink appends each value to a file, as a line of base64.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

type config struct {
	Path string `yaml:"path" required:"true" doc:"The file to append to."`
}

func open(_ context.Context, c config) (connectors.Sink, error) {
	file, err := os.OpenFile(c.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o600)
	if err != nil {
		return nil, err
	}
	return connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
		lines := bytes.NewBufferString("\n") // ends any line that a crash cut short
		for _, record := range batch.Records {
			_ = json.NewEncoder(lines).Encode(record.Value) // bytes always encode
		}
		_, err := file.Write(lines.Bytes()) // durable on return, through O_SYNC
		return err
	}), nil
}

func main() {
	serve.Main(connectors.Plugin[config]{Name: "minimal", Version: "1.0.0", Open: open})
}
