// Command holdfast-sink-counted is the file sink with counters. On SIGUSR1 it
// writes them to DIR.json, beside the sink's folder.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/file"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

type fileSink interface {
	connectors.Sink
	connectors.SinglePartitionSink
	io.Closer
}

type counted struct {
	fileSink
	records, sealed atomic.Uint64
}

func main() {
	plugin := file.Plugin()
	open := plugin.Open
	plugin.Name = "counted"
	plugin.Open = func(ctx context.Context, config file.Config) (connectors.Sink, error) {
		inner, err := open(ctx, config)
		if err != nil {
			return nil, err
		}
		sink, asked := &counted{fileSink: inner.(fileSink)}, make(chan os.Signal, 1)
		signal.Notify(asked, syscall.SIGUSR1)
		go sink.report(asked, config.Dir+".json")
		return sink, nil
	}
	serve.Main(plugin)
}

func (c *counted) Write(ctx context.Context, batch *connectors.Batch) error {
	c.records.Add(uint64(len(batch.Records)))
	if batch.Seal != nil {
		c.sealed.Add(uint64(len(batch.Records)))
	}
	return c.fileSink.Write(ctx, batch)
}

func (c *counted) report(asked <-chan os.Signal, path string) {
	for range asked {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		text, _ := json.Marshal(map[string]uint64{"Records": c.records.Load(), "Sealed": c.sealed.Load(), "Mallocs": memory.Mallocs})
		if err := os.WriteFile(path, text, 0o600); err != nil {
			log.Print(err)
		}
	}
}
