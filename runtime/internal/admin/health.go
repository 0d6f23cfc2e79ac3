package admin

import "net/http"

// health is Connect's probe. Strimzi restarts a worker that fails it, so it says nothing of the
// connectors, and holds while they drain.
func (a *api) health(w http.ResponseWriter, _ *http.Request) {
	code, body := http.StatusOK, map[string]string{"status": "healthy", "message": "the worker has started, and takes requests"}
	if !a.worker.Started() {
		code, body = http.StatusServiceUnavailable, map[string]string{"status": "starting", "message": "the worker has yet to start its connectors"}
	}
	answer{code, body}.write(w)
}
