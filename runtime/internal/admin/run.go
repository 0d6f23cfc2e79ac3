// Package admin is a worker's HTTP server: metrics, probes, the status page,
// its own API under /v1, and Kafka Connect's REST API.
package admin

import (
	"context"
	"net"
	"sync"

	"github.com/holdfast-sink/holdfast/internal/version"
	"github.com/holdfast-sink/holdfast/runtime/internal/fleet"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// Off is the admin.listen that asks for no server.
const Off = "off"

// Run runs a worker's connectors until ctx ends. Its server is bound before
// they start, and answers until they have drained.
func Run(ctx context.Context, worker *supervisor.Supervisor) error {
	a, cfg := newAPI(ctx, worker), worker.Config()
	var listener net.Listener
	if cfg.Admin.Listen != Off {
		var err error
		if listener, err = a.listen(); err != nil {
			return err
		}
	}
	worker.Log.Info("worker starting", "version", version.String(), "admin", a.address)
	if cfg.Fleet != nil {
		a.fleet = fleet.Join(worker, a.identity())
		defer a.fleet.Leave()
	}
	if listener != nil {
		defer a.serve(listener)()
	}
	if listener != nil || a.fleet != nil { // or no one could read the lags
		watching, stopWatching := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() { worker.WatchLags(watching) })
		defer watcher.Wait()
		defer stopWatching()
	}
	if a.fleet != nil {
		a.fleet.AwaitStates(ctx)
	}
	worker.Start(ctx)
	return worker.Wait(ctx, listener == nil)
}
