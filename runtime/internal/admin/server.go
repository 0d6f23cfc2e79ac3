package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	headerTimeout = 10 * time.Second
	// transferTimeout is for reading a request, and again for writing its answer.
	transferTimeout = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	closeTimeout    = time.Second
	maxHeaderBytes  = 64 << 10
	maxBodyBytes    = 4 << 20
)

// serve binds admin.listen and serves in the background until stop is called.
// The end of running makes the worker unready.
func serve(running context.Context, worker *supervisor.Supervisor) (address string, stop func(), err error) {
	settings := worker.Config().Admin
	server := &http.Server{
		ReadHeaderTimeout: headerTimeout, ReadTimeout: transferTimeout, WriteTimeout: transferTimeout,
		IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(serverLog{worker.Log}, "", 0),
	}
	if files := settings.TLS; files != nil {
		if server.TLSConfig, err = tlsfiles.Server(files.CertFile, files.KeyFile); err != nil {
			return "", nil, fmt.Errorf("admin.tls: %w", err)
		}
	}
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return "", nil, fmt.Errorf("admin.listen: %w; choose another address, or off", err)
	}
	address = listener.Addr().String()
	server.Handler = newHandler(running, worker, address)
	switch {
	case isLoopback(address):
	case settings.Token == "":
		worker.Log.Info("admin.listen is not on loopback, so only /metrics and the probes answer until admin.token is set")
	case settings.TLS == nil:
		worker.Log.Warn("admin.token crosses the network in the clear; set admin.tls")
	}

	// The lags are watched here, since without a server no one could read them.
	watching, stopWatching := context.WithCancel(running)
	var serving sync.WaitGroup
	serving.Go(func() { worker.WatchLags(watching) })
	serving.Go(func() {
		var err error
		if settings.TLS != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			worker.Log.Error("the admin server has stopped", "error", err)
		}
	})
	return address, func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = server.Shutdown(ctx) // Close ends what it leaves
		_ = server.Close()
		stopWatching()
		serving.Wait()
	}, nil
}

// serverLog keeps failed handshakes, which every TCP probe causes, at debug level.
type serverLog struct{ log *slog.Logger }

func (s serverLog) Write(line []byte) (int, error) {
	level := slog.LevelWarn
	if bytes.Contains(line, []byte("TLS handshake error")) {
		level = slog.LevelDebug
	}
	s.log.Log(context.Background(), level, "admin server", "error", string(bytes.TrimSpace(line)))
	return len(line), nil
}
