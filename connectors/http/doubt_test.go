package http

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// answerAsAsked answers with the status in the URL's path, and hangs up on any other path.
func answerAsAsked(w http.ResponseWriter, r *http.Request) {
	status, err := strconv.Atoi(r.URL.Path[1:])
	if readAll(r.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
}

func TestOnlyABatchThatWasNeverStoredIsRejected(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.HandlerFunc(answerAsAsked))
	secure.EnableHTTP2 = true
	secure.StartTLS()
	defer secure.Close()
	for _, url := range []string{serve(t, answerAsAsked), secure.URL} {
		sink := openAt(t, url+"/{key}", `{"tls": {"insecure_skip_verify": true}}`)
		fixture.Write(t, sink, fixture.Sealed(fixture.Keyed("400=a", "400=b")), "reject reject")
		fixture.Write(t, sink, fixture.Sealed(fixture.Keyed("200=a", "400=b", "400=c")), "ok reject reject")

		alone := fixture.Sealed(fixture.Keyed("400=a"))
		alone.Seal.InDoubt = true
		if message := fixture.Write(t, sink, alone, "reject"); !strings.Contains(message, "may have been stored") {
			t.Errorf("no warning in %q", message)
		}

		for pairs, want := range map[string]string{"400=a 400=b": "retry retry", "200=a 422=b": "ok retry"} {
			batch := fixture.Sealed(fixture.Keyed(strings.Fields(pairs)...))
			batch.Seal.InDoubt = true
			if message := fixture.Write(t, sink, batch, want); !strings.Contains(message, "holdfast skip --batch") {
				t.Errorf("no remedy in %q", message)
			}
		}
	}
}

func TestARequestThatNetHTTPRepeatsIsInDoubt(t *testing.T) {
	var requests atomic.Int32
	sink := openAt(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch readAll(r.Body); requests.Add(1) {
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusBadRequest)
		}
	}), `{}`)
	fixture.Write(t, sink, fixture.Sealed(fixture.Batch("opens the connection")), "ok")
	err := sink.Write(t.Context(), fixture.Sealed(fixture.Batch("a", "b")))
	if fixture.Verdict(err) != "retry" || errors.Is(err, connectors.ErrUnwritten) {
		t.Errorf("after %d requests: %v", requests.Load(), err)
	}
}

func TestWhichFailuresStoredNothing(t *testing.T) {
	url := serve(t, answerAsAsked)
	closed := httptest.NewServer(nil)
	closed.Close()
	for _, c := range []struct {
		url, settings, keys string
		unwritten           bool
	}{
		{url, `{}`, "429", true},
		{closed.URL, `{}`, "200", true},
		{strings.Replace(url, "http:", "https:", 1), `{}`, "200", true},
		{url, fmt.Sprintf(`{"auth": {"oauth2": {"token_url": "%s/503", "client_id": "me"}}}`, url), "200", true},
		{url, `{}`, "502", false},
		{url, `{}`, "503", false},
		{url, `{}`, "408", false},
		{url, `{}`, "hang-up", false},
		{url, `{}`, "200 429", false},
	} {
		batch := fixture.Sealed(fixture.Keyed(strings.Fields(strings.ReplaceAll(c.keys+" ", " ", "=v "))...))
		err := openAt(t, c.url+"/{key}", c.settings).Write(t.Context(), batch)
		if fixture.Verdict(err) != "retry" || errors.Is(err, connectors.ErrUnwritten) != c.unwritten {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
