package sinks

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

type counter struct{ records *atomic.Int64 }

func (c counter) Write(_ context.Context, batch *connectors.Batch) error {
	c.records.Add(int64(len(batch.Records)))
	return nil
}

func TestWritesSideBySideLeaveNoBacklog(t *testing.T) {
	cfg, err := config.Parse("test", []byte("connectors: [{name: c, topics: [t], sink: {plugin: counter, instances: 3}}]"))
	if err != nil {
		t.Fatal(err)
	}
	var records atomic.Int64
	set := Start(cfg.Connectors[0], nil, plugins.InProcess(connectors.Plugin[struct{}]{
		Name: "counter", Open: func(context.Context, struct{}) (connectors.Sink, error) { return counter{&records}, nil },
	}), slog.New(slog.DiscardHandler))
	defer set.Close()

	var writing sync.WaitGroup
	for range 100 {
		writing.Go(func() {
			set.Write(t.Context(), wire.Request{Frame: wire.Append(nil, &connectors.Record{Topic: "t"}, 0, 0), Count: 1})
			set.Status()
		})
	}
	writing.Wait()
	if all := set.Status(); records.Load() != 100 || len(all) != 3 || all[0].Backlog|all[1].Backlog|all[2].Backlog != 0 {
		t.Errorf("%d records were written, and the instances are %+v", records.Load(), all)
	}
}

// A pipeline and a replay of dead letters both start their sinks this way.
func TestEachInstanceLearnsItsConnectorsName(t *testing.T) {
	cfg, err := config.Parse("test", []byte("connectors: [{name: orders, topics: [t], sink: {plugin: named, instances: 2}}]"))
	if err != nil {
		t.Fatal(err)
	}
	names := make(chan string, 2)
	defer Start(cfg.Connectors[0], nil, plugins.InProcess(connectors.Plugin[struct{}]{
		Name: "named", Open: func(ctx context.Context, _ struct{}) (connectors.Sink, error) {
			names <- connectors.ConnectorName(ctx)
			return counter{}, nil
		},
	}), slog.New(slog.DiscardHandler)).Close()
	if first, second := <-names, <-names; first != "orders" || second != "orders" {
		t.Errorf("got %q and %q", first, second)
	}
}
