package http

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func TestAnExpiryAnsweredWith403(t *testing.T) {
	var issued atomic.Int32
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": "number-%d", "token_type": "bearer"}`, issued.Add(1))
		} else if r.Header.Get("Authorization") == "Bearer number-1" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	grant := `{"auth": {"oauth2": {"token_url": "` + url + `/token", "client_id": "me"%s}}}`

	if message := fixture.Write(t, openAt(t, url, fmt.Sprintf(grant, "")), fixture.Batch("v"), "fatal"); !strings.Contains(message, "renew_statuses") {
		t.Errorf("no remedy in %q", message)
	}
	issued.Store(0)
	fixture.Write(t, openAt(t, url, fmt.Sprintf(grant, `, "renew_statuses": [401, 403]`)), fixture.Batch("v"), "ok")

	if _, got := fixture.Config[Config](t, `{"url": "http://h"}`, fmt.Sprintf(grant, `, "renew_statuses": [200]`)); !strings.HasPrefix(got, "auth.oauth2.renew_statuses: 200") {
		t.Errorf("got %q", got)
	}
}
