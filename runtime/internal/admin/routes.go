package admin

import (
	"context"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/runtime/internal/metrics"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

type api struct {
	worker  *supervisor.Supervisor
	running context.Context
	// address is the one that the server is bound to.
	address   string
	workerID  string
	described descriptions
	// cluster is remembered once it is known, since probes poll for it.
	cluster atomic.Pointer[knownCluster]
}

// methods are the actions at one path.
type methods map[string]func(*http.Request) (answer, error)

// guardedRoutes change things or show data.
func (a *api) guardedRoutes() map[string]methods {
	routes := map[string]methods{
		"/v1/status":                 {"GET": a.status},
		"/v1/reload":                 {"POST": a.reload},
		"/v1/connectors/{name}/why":  {"GET": a.why},
		"/v1/connectors/{name}/skip": {"POST": a.skip},

		"/{$}":                                    {"GET": a.serverInfo},
		"/connectors":                             {"GET": a.listConnectors, "POST": nil},
		"/connectors/{name}":                      {"GET": a.named(a.connectorInfo), "DELETE": nil},
		"/connectors/{name}/config":               {"GET": a.named(a.connectorConfig), "PUT": nil, "PATCH": nil},
		"/connectors/{name}/status":               {"GET": a.named(a.connectorStatus)},
		"/connectors/{name}/topics":               {"GET": a.topics},
		"/connectors/{name}/topics/reset":         {"PUT": resetTopics},
		"/connectors/{name}/pause":                {"PUT": change(a.worker.Pause, http.StatusAccepted)},
		"/connectors/{name}/resume":               {"PUT": change(a.worker.Resume, http.StatusAccepted)},
		"/connectors/{name}/stop":                 {"PUT": change(a.worker.Stop, http.StatusNoContent)},
		"/connectors/{name}/restart":              {"POST": a.named(a.restart)},
		"/connectors/{name}/tasks":                {"GET": a.named(a.tasks)},
		"/connectors/{name}/tasks/{task}/status":  {"GET": a.named(a.taskStatus)},
		"/connectors/{name}/tasks/{task}/restart": {"POST": a.named(a.restartTask)},
	}
	maps.Copy(routes, a.toolRoutes())
	return routes
}

func newHandler(running context.Context, worker *supervisor.Supervisor, address string) http.Handler {
	a := &api{worker: worker, running: running, address: address, workerID: advertised(address), described: descriptions{byName: map[string]description{}}}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler(worker.Status))
	routes.HandleFunc("GET /healthz", healthz)
	routes.HandleFunc("GET /readyz", a.readyz)
	routes.HandleFunc("GET /ui", servePage)
	routes.HandleFunc("GET /ui/{file...}", servePageFile)
	for path, actions := range a.guardedRoutes() {
		guarded := a.guarded(actions)
		routes.Handle(path, guarded)
		if path != "/{$}" {
			routes.Handle(path+"/{$}", guarded) // Connect allows a trailing slash
		}
	}
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		failed(refuse(http.StatusNotFound, NoSuchRoute)).write(w)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		routes.ServeHTTP(w, r)
	})
}

// advertised is the address with the host's name in place of a wildcard.
func advertised(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if name, err := os.Hostname(); err == nil && net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort(name, port)
	}
	return address
}

func (a *api) guarded(actions methods) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := admit(r, a.worker.Config().Admin, a.address); err != nil {
			failed(err).write(w)
			return
		}
		method := r.Method
		if method == http.MethodHead {
			method = http.MethodGet
		}
		if actions[method] == nil {
			actions.refuseMethod(w, method)
			return
		}

		// An action may wait for a drain, so the time for writing starts after it.
		deadlines := http.NewResponseController(w)
		_ = deadlines.SetWriteDeadline(time.Time{})
		result, err := actions[method](r)
		if err != nil {
			result = failed(err)
		}
		if method != http.MethodGet {
			a.worker.Log.Info("admin request", "method", method, "path", r.URL.Path, "from", r.RemoteAddr, "answer", result.code)
		}
		_ = deadlines.SetWriteDeadline(time.Now().Add(transferTimeout))
		result.write(w)
	}
}

// refuseMethod answers 405. A nil action marks a method with which Connect edits a config, and gets
// a message that says how to do that here.
func (m methods) refuseMethod(w http.ResponseWriter, method string) {
	allowed := slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(other string) bool { return m[other] == nil })
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	message := "HTTP 405 Method Not Allowed"
	if _, editsConfig := m[method]; editsConfig {
		message = "connectors are defined in the worker's YAML file; edit it, check it with holdfast validate, and apply it with holdfast reload"
	}
	failed(refuse(http.StatusMethodNotAllowed, "%s", message)).write(w)
}
