// Package admin is a worker's HTTP server.
package admin

import (
	"fmt"
	"net"
	"net/http"
	"time"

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
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}
