package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// gateway stands before the scene's receiver. For the nth request, script says
// whether to pass it on, and which status replaces the receiver's, if any does.
func (s *scene) gateway(script func(n int32) (pass bool, code int)) {
	target, err := url.Parse(s.http.URL)
	if err != nil {
		s.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch pass, code := script(requests.Add(1)); {
		case code == 0:
			proxy.ServeHTTP(w, r)
		case pass:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(code)
		default:
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(code)
		}
	}))
	s.Cleanup(server.Close)
	s.http.URL = server.URL
}

// failOnce answers the first request in the receiver's place.
func failOnce(code int) func(int32) (bool, int) {
	return func(n int32) (bool, int) {
		if n == 1 {
			return false, code
		}
		return true, 0
	}
}

func TestAStoredBatchWhoseRetryIsRefusedKeepsItsKey(t *testing.T) {
	s := newScene(t, 1)
	r := s.receive()
	s.gateway(func(n int32) (bool, int) {
		switch n {
		case 1:
			return true, http.StatusBadGateway
		case 2, 3:
			return false, http.StatusBadRequest
		}
		return true, 0
	})
	s.produce(0, values("v", 0, 100)...)
	s.start(exactlyOnce, withDLQ, "aggregation: {max_records: 100, max_wait: 1h}")
	s.awaitCommit(0, 100)
	s.wantInAnyOrder("stored", r.lines(), values("v", 0, 100))
}

func TestAThrottledBatchIsStillHalved(t *testing.T) {
	s := newScene(t, 1)
	r := s.receive()
	s.gateway(failOnce(http.StatusTooManyRequests))
	s.produce(0, "a", "bad", "b")
	s.start(exactlyOnce, withDLQ, "aggregation: {max_records: 3, max_wait: 1h}")
	s.awaitCommit(0, 3)
	s.wantInAnyOrder("stored", r.lines(), []string{"a", "b"})
	s.want("dead letters", s.deadLetters(), []string{"bad"})
}

func TestABadBatchInDoubtYieldsToItsRemedy(t *testing.T) {
	s := newScene(t, 1)
	s.http.Refuse("bad", http.StatusBadRequest)
	s.gateway(failOnce(http.StatusBadGateway))
	s.produce(0, "a", "bad", "b")
	w := s.start(exactlyOnce, withDLQ, "aggregation: {max_records: 3, max_wait: 1h}")
	w.Await("c", "some retries", func(c status.Connector) bool { return c.Totals.Retries >= 3 })
	testenv.Eventually(t, "the remedy", func() bool {
		why, _ := w.Command("why")
		return strings.Contains(why, "holdfast skip --batch")
	})
	if output, code := w.Command("skip", "c", s.topic+"/0", "--offset", "0", "--batch"); code != 0 {
		t.Fatal(output)
	}
	s.awaitCommit(0, 3)
	output, _ := w.Command("dlq", "replay", "c")
	s.want("delivered, after "+output, s.http.Lines(), []string{"a", "b"})
}
