package upgrade

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// receiver is an HTTP destination that stores each Idempotency-Key's body once.
type receiver struct {
	t   *testing.T
	url string

	mu     sync.Mutex
	outage bool
	// seen has every body by its key. Those that are stored are in stored too,
	// and those whose last answer asked for a retry are in unanswered.
	seen, stored, unanswered map[string]string
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, seen: map[string]string{}, stored: map[string]string{}, unanswered: map[string]string{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) sink() string {
	return fmt.Sprintf("sink: {plugin: http, config: {url: %q, format: lines}}", r.url)
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(r.take(request.Header.Get("Idempotency-Key"), string(body)))
}

func (r *receiver) take(key, body string) (code int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier, repeat := r.seen[key]; key == "" || repeat && earlier != body {
		r.t.Errorf("the key %q came with %q, and then with %q", key, earlier, body)
	}
	r.seen[key] = body

	if ofKind(bad)(body) {
		return http.StatusBadRequest
	}
	if !r.outage || !ofKind(down)(body) {
		r.stored[key] = body
	}
	if r.outage && (ofKind(down)(body) || ofKind(inDoubt)(body)) {
		r.unanswered[key] = body
		return http.StatusServiceUnavailable
	}
	delete(r.unanswered, key)
	return http.StatusOK
}

func (r *receiver) setOutage(outage bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outage = outage
}

func (r *receiver) idsOf(bodies map[string]string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return idsIn(slices.Collect(maps.Values(bodies))...)
}

func (r *receiver) storedIDs() []string { return r.idsOf(r.stored) }

// unansweredIDs is empty once every batch of the outage has come again under its key.
func (r *receiver) unansweredIDs() []string { return r.idsOf(r.unanswered) }
