package harness

import (
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// Connector returns a connector's status, or the zero value while the worker
// does not answer.
func (w *Worker) Connector(name string) status.Connector {
	var worker status.Worker
	if w.GetJSON("/v1/status", &worker) {
		for _, c := range worker.Connectors {
			if c.Name == name {
				return c
			}
		}
	}
	return status.Connector{}
}

// Await returns a connector's first status that meets a condition.
func (w *Worker) Await(name, what string, holds func(status.Connector) bool) (c status.Connector) {
	w.t.Helper()
	testenv.Eventually(w.t, what, func() bool {
		c = w.Connector(name)
		return c.Name != "" && holds(c)
	})
	return c
}
