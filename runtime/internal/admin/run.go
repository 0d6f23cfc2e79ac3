package admin

import (
	"context"

	"github.com/holdfast-sink/holdfast/internal/version"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// Run runs a worker's connectors until ctx ends. Its server is bound before
// they start, and answers until they have drained.
func Run(ctx context.Context, worker *supervisor.Supervisor) error {
	listen := worker.Config().Admin.Listen
	if listen != Off {
		stop, err := Serve(worker)
		if err != nil {
			return err
		}
		defer stop()
	}
	worker.Log.Info("worker starting", "version", version.String(), "admin", listen)
	worker.Start(ctx)
	return worker.Wait(ctx, listen == Off)
}
