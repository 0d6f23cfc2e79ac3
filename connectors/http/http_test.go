package http

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func openAt(t *testing.T, url, settings string) connectors.Sink {
	t.Helper()
	return fixture.Open(t, Plugin(), fmt.Sprintf(`{"url": %q}`, url), settings)
}

// journal is what a receiver saw.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(words ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, strings.Join(words, " "))
}

func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.lines, want) {
		t.Fatalf("got %q, want %q", j.lines, want)
	}
	j.lines = nil
}

func readAll(r io.Reader) string {
	data, _ := io.ReadAll(r)
	return string(data)
}

func TestRequest(t *testing.T) {
	var seen journal
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, err := gzip.NewReader(r.Body)
		if err != nil {
			t.Error(err)
			return
		}
		user, password, _ := r.BasicAuth()
		seen.add(r.Method, r.Host, r.RequestURI, r.Header.Get("Content-Type"), r.Header.Get("Content-Encoding"), r.Header.Get("X-A"),
			user, password, "key="+r.Header.Get(idempotencyKey), readAll(body))
	})
	sink := openAt(t, url+"/{topic}?p={partition}", `{"method": "PUT", "format": "json_array", "compression": "gzip",
		"headers": {"x-a": "{topic}", "host": "in.test"}, "auth": {"basic": {"username": "me", "password": "p:w"}}}`)
	fixture.Write(t, sink, fixture.Batch("1", "no", "2"), "ok reject ok")
	seen.expect(t, "PUT in.test /orders?p=3 application/json gzip {topic} me p:w key= [1,2]\n")
	fixture.Write(t, sink, fixture.Sealed(fixture.Batch("1")), "ok")
	seen.expect(t, "PUT in.test /orders?p=3 application/json gzip {topic} me p:w key="+fixture.ID+" [1]\n")
	fixture.Write(t, sink, fixture.Batch("no"), "reject")
	seen.expect(t)
}

func TestStatuses(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.Header().Set("Location", "/login")
			w.WriteHeader(status)
		}
	})
	for settings, verdicts := range map[string]map[string]string{
		`{}`:                                {"ok": "200 202 204", "retry": "408 429 500 503 599", "reject": "400 413 422", "fatal": "301 302 303 304 307 308 401 403 404 409"},
		`{"retry_statuses": [400, "5xx"]}`:  {"retry": "400 500", "reject": "422", "fatal": "429"},
		`{"reject_statuses": ["4xx", 501]}`: {"retry": "429 500", "reject": "404 501"},
		`{"reject_statuses": []}`:           {"fatal": "400"},
	} {
		sink := openAt(t, url+"/{key}", settings)
		for want, statuses := range verdicts {
			for status := range strings.FieldsSeq(statuses) {
				if err := sink.Write(t.Context(), fixture.Keyed(status+"=v")); fixture.Verdict(err) != want {
					t.Errorf("%s with %s: got %s (%v), want %s", status, settings, fixture.Verdict(err), err, want)
				}
			}
		}
	}
}

func TestRetryAfter(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", "Mon, 01 Jan 2024 00:00:00 GMT")
		w.Header().Set("Retry-After", r.URL.Query().Get("after"))
		w.WriteHeader(http.StatusTooManyRequests)
	})
	sink := openAt(t, url+"?after={key}", `{}`)
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Mon, 01 Jan 2024 00:01:30 GMT": 90 * time.Second, "Sun, 31 Dec 2023 00:00:00 GMT": 0,
		"99999999999999999999999": time.Hour, "-1": 0, "soon": 0,
	} {
		if _, got := connectors.Classify(sink.Write(t.Context(), fixture.Keyed(value+"=v"))); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

func TestSplitBatchHasStableKeys(t *testing.T) {
	var seen journal
	var down atomic.Bool
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen.add(r.RequestURI, strings.TrimPrefix(r.Header.Get(idempotencyKey), fixture.ID), readAll(r.Body))
		if r.URL.Path == "/b" && down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	batch := func() *connectors.Batch {
		return fixture.Sealed(fixture.Keyed("a/?=1", "..=2", "b=3", "a/?=4", "c=5", strings.Repeat("k", maxURL)+"=6"))
	}
	down.Store(true)
	fixture.Write(t, openAt(t, url+"/{key}", `{}`), batch(), "ok reject retry ok retry retry")
	seen.expect(t, "/a%2F%3F -583c7dfb7b3055d9 1\n4\n", "/b -dbc1b4c900ffe48d 3\n")
	down.Store(false)
	fixture.Write(t, openAt(t, url+"/{key}", `{}`), batch(), "ok reject ok ok ok reject")
	seen.expect(t, "/a%2F%3F -583c7dfb7b3055d9 1\n4\n", "/b -dbc1b4c900ffe48d 3\n", "/c -e52d9c508c502347 5\n")
}

func TestErrorsAreShortAndHoldNoSecret(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("hang_up") {
			panic(http.ErrAbortHandler)
		}
		_, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintln(w, "bad\nfield", r.RequestURI, r.Header.Get("Authorization"), password, r.Header.Get("X-Key"), strings.Repeat("x", 1<<20))
	})
	url = strings.Replace(url, "://", "://me:hush-password@", 1) + "/hush-0123456789abcdef?token=hush%2Fquery"
	for suffix, want := range map[string]string{"": "400 Bad Request: bad field", "&hang_up": "EOF"} {
		text := openAt(t, url+suffix, `{"headers": {"X-Key": "hush-header"}}`).Write(t.Context(), fixture.Batch("v")).Error()
		if !strings.Contains(text, want) || strings.Contains(text, "hush") || strings.Contains(text, basicCredential("me", "hush-password")) || len(text) > 700 {
			t.Errorf("got %.1000s", text)
		}
	}
}

// A receiver may answer before it has read the body, while the batch's memory is reused.
func TestBodyOutlivesTheBatch(t *testing.T) {
	reused, received := make(chan struct{}), make(chan string, 1)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, stream, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		<-reused
		received <- readAll(stream)
	})
	sink, batch := openAt(t, url, `{}`), fixture.Batch(strings.Repeat("a", 8<<20))
	fixture.Write(t, sink, batch, "ok")
	clear(batch.Records[0].Value)
	close(reused)
	sink.(io.Closer).Close()
	if strings.Contains(<-received, "\x00") {
		t.Error("the request was read from the batch after Write returned")
	}
}

func TestHangingReceiver(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		readAll(r.Body)
		cancel()
		<-r.Context().Done()
	})
	if err := openAt(t, url, `{}`).Write(ctx, fixture.Batch("v")); fixture.Verdict(err) != "retry" {
		t.Errorf("got %v", err)
	}
}

func TestConnectionsAreKept(t *testing.T) {
	const inFlight = 150
	var dialled atomic.Int32
	var arrived sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, "thanks")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			dialled.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	sink := openAt(t, server.URL, `{}`)
	for range 2 {
		arrived.Add(inFlight)
		var writers sync.WaitGroup
		for range inFlight {
			writers.Go(func() {
				if err := sink.Write(t.Context(), fixture.Batch("v")); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
	}
	// net/http drops a connection whose writer was slow to report back.
	if got := dialled.Load(); got > inFlight*3/2 {
		t.Errorf("%d connections for %d requests in flight", got, inFlight)
	}
}

func TestConfigProblems(t *testing.T) {
	for settings, want := range map[string]string{
		`{"url": "hush.test/in"}`:                                            "url: ",
		`{"url": "http://{key}.test/hush"}`:                                  "url: placeholders",
		`{"url": "http://h/{hush}"}`:                                         "url: the placeholder",
		`{"url": "http://me:hush%zz@h/"}`:                                    "url: ",
		`{"headers": {"X-A": "hush\r\nX-B: 1"}}`:                             "headers: the value of X-A",
		`{"headers": {"X A": "hush"}}`:                                       "headers: ",
		`{"headers": {"idempotency-key": "hush"}}`:                           "headers: the sink sets",
		`{"headers": {"authorization": "a"}, "auth": {"bearer_token": "b"}}`: "auth: keep only one",
		`{"auth": {"bearer_token": "hush\n"}}`:                               "auth.bearer_token: ",
		`{"retry_statuses": [200]}`:                                          "retry_statuses: ",
		`{"retry_statuses": [409], "reject_statuses": [409]}`:                "reject_statuses: ",
		`{"tls": {"cert_file": "c.pem"}}`:                                    "tls.cert_file: ",
	} {
		if _, got := fixture.Config[Config](t, `{"url": "http://h"}`, settings); !strings.HasPrefix(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
