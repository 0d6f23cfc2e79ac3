// Package admin is a worker's HTTP server.
package admin

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/holdfast-sink/holdfast/runtime/internal/metrics"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// Off is the admin.listen that asks for no server.
const Off = "off"

// Serve binds admin.listen and serves in the background until stop is called.
func Serve(worker *supervisor.Supervisor) (stop func(), err error) {
	listener, err := net.Listen("tcp", worker.Config().Admin.Listen)
	if err != nil {
		return nil, fmt.Errorf("admin.listen: %w; choose another address, or off", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler(worker.Status))
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		for _, c := range worker.Status().Connectors {
			if !c.Ready {
				http.Error(w, c.Name+" is not ready", http.StatusServiceUnavailable)
				return
			}
		}
	})
	routes.HandleFunc("GET /v1/status", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(worker.Status()) })
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}
