package admin

import (
	"context"
	"net/http"

	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

func newHandler(running context.Context, worker *supervisor.Supervisor, address string) http.Handler {
	a := newAPI(running, worker)
	a.address, a.workerID = address, address
	return a.handler()
}
