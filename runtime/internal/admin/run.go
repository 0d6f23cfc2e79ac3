// Package admin is a worker's HTTP server: metrics, probes, the status page,
// its own API under /v1, and Kafka Connect's REST API.
package admin

import (
	"context"

	"github.com/holdfast-sink/holdfast/internal/version"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// Off is the admin.listen that asks for no server.
const Off = "off"

// Run runs a worker's connectors until ctx ends. Its server is bound before
// they start, and answers until they have drained.
func Run(ctx context.Context, worker *supervisor.Supervisor) error {
	listen := worker.Config().Admin.Listen
	if listen != Off {
		address, stop, err := serve(ctx, worker)
		if err != nil {
			return err
		}
		defer stop()
		listen = address
	}
	worker.Log.Info("worker starting", "version", version.String(), "admin", listen)
	worker.Start(ctx)
	return worker.Wait(ctx, listen == Off)
}
