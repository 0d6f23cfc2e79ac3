package http

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

// receiver does what docs/sinks/http.md asks for exactly-once delivery.
type receiver struct {
	stalled  sync.RWMutex
	refusing atomic.Bool

	mu     sync.Mutex
	keys   map[string]bool
	values [][]byte
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		w.WriteHeader(http.StatusRequestTimeout)
		return
	}
	if r.refusing.Load() {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.stalled.RLock()
	defer r.stalled.RUnlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := request.Header.Get(idempotencyKey); key == "" || !r.keys[key] {
		r.keys[key] = true
		for line := range bytes.Lines(body) {
			r.values = append(r.values, line[:len(line)-1])
		}
	}
}

func TestConformance(t *testing.T) {
	r := &receiver{keys: map[string]bool{}}
	sinktest.Binary(t, testenv.Binary(t, "./cmd/holdfast-sink-http"), sinktest.Options{
		Config: map[string]any{"url": serve(t, r.ServeHTTP) + "/{topic}/{partition}"},
		ReadBack: func(context.Context) ([][]byte, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return slices.Clone(r.values), nil
		},
		Refuse: func() func() {
			r.refusing.Store(true)
			return func() { r.refusing.Store(false) }
		},
		Stall: func() func() {
			r.stalled.Lock()
			return sync.OnceFunc(r.stalled.Unlock)
		},
	})
}
