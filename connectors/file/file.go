// Package file is the sink that writes each batch as a file in a folder.
package file

import (
	"context"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

// Plugin describes the file sink.
func Plugin() connectors.Plugin[Config] {
	return connectors.Plugin[Config]{
		Name:        "file",
		Version:     "1.0.0",
		Summary:     "Writes each batch as a file, synced and then renamed into place.",
		Idempotent:  true,
		StoresFiles: true,
		Open:        open,
	}
}

type sink struct {
	*objects.Sink
	stopSweeping func()
}

func open(_ context.Context, config Config) (connectors.Sink, error) {
	writer, err := config.newSink()
	if err != nil {
		return nil, connectors.Fatal(err)
	}
	store, err := openFolder(config.Dir)
	if err != nil {
		return nil, classify(err)
	}
	writer.Store = store
	return &sink{Sink: writer, stopSweeping: startSweeping(store.root)}, nil
}

func (s *sink) Close() error {
	s.stopSweeping()
	return nil
}
