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

// listen binds admin.listen.
func (a *api) listen() (listener net.Listener, err error) {
	settings := a.worker.Config().Admin
	if files := settings.TLS; files != nil {
		if a.tls, err = tlsfiles.Server(files.CertFile, files.KeyFile); err != nil {
			return nil, fmt.Errorf("admin.tls: %w", err)
		}
	}
	if listener, err = net.Listen("tcp", settings.Listen); err != nil {
		return nil, fmt.Errorf("admin.listen: %w; choose another address, or off", err)
	}
	a.address = listener.Addr().String()
	a.workerID = advertised(a.address)
	switch {
	case isLoopback(a.address):
	case settings.Token == "":
		a.worker.Log.Info("admin.listen is not on loopback, so only /metrics and the probes answer until admin.token is set")
	case settings.TLS == nil:
		a.worker.Log.Warn("admin.token crosses the network in the clear; set admin.tls")
	}
	return listener, nil
}

// serve serves in the background until stop is called.
func (a *api) serve(listener net.Listener) (stop func()) {
	server := &http.Server{
		Handler: a.handler(), TLSConfig: a.tls,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: transferTimeout, WriteTimeout: transferTimeout,
		IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(serverLog{a.worker.Log}, "", 0),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		var err error
		if a.tls != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			a.worker.Log.Error("the admin server has stopped", "error", err)
		}
	})
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = server.Shutdown(ctx) // Close ends what it leaves
		_ = server.Close()
		serving.Wait()
	}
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
