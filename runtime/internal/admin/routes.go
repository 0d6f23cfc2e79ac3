package admin

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/fleet"
	"github.com/holdfast-sink/holdfast/runtime/internal/metrics"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

type api struct {
	worker *supervisor.Supervisor
	// fleet is nil if the worker is in none.
	fleet *fleet.Fleet
	// running ends when the worker begins to stop.
	running context.Context
	// address is the one that the server is bound to, or Off.
	address   string
	tls       *tls.Config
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
		"/v1/status":                    {"GET": a.status},
		"/v1/reload":                    {"POST": a.reload},
		"/v1/connectors/{name}/why":     {"GET": a.why},
		"/v1/connectors/{name}/skip":    {"POST": a.anywhere(a.skip)},
		"/v1/connectors/{name}/pause":   {"POST": a.anywhere(a.become(status.Paused))},
		"/v1/connectors/{name}/resume":  {"POST": a.anywhere(a.become(status.Running))},
		"/v1/connectors/{name}/stop":    {"POST": a.anywhere(a.become(status.Stopped))},
		"/v1/connectors/{name}/restart": {"POST": a.anywhere(a.restart)},

		"/{$}":                                    {"GET": a.serverInfo},
		"/connectors":                             {"GET": a.listConnectors, "POST": nil},
		"/connectors/{name}":                      {"GET": a.anywhere(a.connectorInfo), "DELETE": nil},
		"/connectors/{name}/config":               {"GET": a.anywhere(a.connectorConfig), "PUT": nil, "PATCH": nil},
		"/connectors/{name}/status":               {"GET": a.anywhere(a.connectorStatus)},
		"/connectors/{name}/topics":               {"GET": a.topics},
		"/connectors/{name}/topics/reset":         {"PUT": resetTopics},
		"/connectors/{name}/pause":                {"PUT": a.anywhere(a.connectBecome(status.Paused))},
		"/connectors/{name}/resume":               {"PUT": a.anywhere(a.connectBecome(status.Running))},
		"/connectors/{name}/stop":                 {"PUT": a.anywhere(a.connectBecome(status.Stopped))},
		"/connectors/{name}/restart":              {"POST": a.anywhere(a.connectRestart)},
		"/connectors/{name}/tasks":                {"GET": a.anywhere(a.tasks)},
		"/connectors/{name}/tasks/{task}/status":  {"GET": a.anywhere(a.taskStatus)},
		"/connectors/{name}/tasks/{task}/restart": {"POST": a.anywhere(a.restartTask)},
	}
	maps.Copy(routes, a.toolRoutes())
	return routes
}

func newAPI(running context.Context, worker *supervisor.Supervisor) *api {
	return &api{worker: worker, running: running, address: Off, described: descriptions{byName: map[string]description{}}}
}

func (a *api) handler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler(a.local))
	routes.HandleFunc("GET /healthz", healthz)
	routes.HandleFunc("GET /health", a.health)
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
		r, err := withScope(r)
		if err != nil {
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
