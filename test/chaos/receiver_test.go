//go:build chaos

package chaos

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// receiver is the HTTP destination, with a path for each connector. It is slow
// by a varying amount, so that requests overtake each other, and often down.
type receiver struct {
	address string
	started time.Time
	spell   atomic.Pointer[refusal]

	mu     sync.Mutex
	bodies map[string][]byte
}

// refusal is the answer to every request during a spell.
type refusal struct {
	status int
	reason string
}

func (r *run) startReceiver() {
	r.receiver = &receiver{started: time.Now(), bodies: map[string][]byte{}}
	server := httptest.NewServer(r.receiver)
	r.Cleanup(server.Close)
	r.receiver.address = server.Listener.Addr().String()
}

func (v *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	time.Sleep(rand.N(40 * time.Millisecond))
	switch spell := v.spell.Load(); {
	case spell != nil:
		http.Error(w, spell.reason, spell.status)
	case err != nil, rand.N(30) == 0, time.Since(v.started)%(20*time.Second) > 19*time.Second:
		w.WriteHeader(http.StatusServiceUnavailable)
	case bytes.Contains(body, []byte(refused)), bytes.Contains(body, []byte(malformedMark)):
		w.WriteHeader(http.StatusBadRequest)
	default:
		name := strings.TrimPrefix(request.URL.Path, "/")
		v.mu.Lock()
		defer v.mu.Unlock()
		v.bodies[name] = append(v.bodies[name], body...)
	}
}

func (r *run) readHTTP(name string) []record {
	r.receiver.mu.Lock()
	defer r.receiver.mu.Unlock()
	return parseLines[record](r, r.receiver.bodies[name])
}
