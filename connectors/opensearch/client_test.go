package opensearch

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

const created = `{"index":{"status":201}}`

func items(each ...string) string { return `{"items":[` + strings.Join(each, ",") + `]}` }

func failed(status int, kind string) string {
	return fmt.Sprintf(`{"index":{"status":%d,"error":{"type":%q,"reason":"because"}}}`, status, kind)
}

// mock answers what a real cluster will not on demand.
func mock(t *testing.T, answer func(lines []string) (status int, body string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		status, body := answer(strings.Split(strings.TrimSpace(string(request)), "\n"))
		w.Header().Set("Retry-After", "7")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func always(t *testing.T, status int, body string) string {
	return mock(t, func([]string) (int, string) { return status, body })
}

func TestItemsUnderLoadAreRetriedAlone(t *testing.T) {
	url := always(t, 200, items(created, failed(429, "rejected_execution_exception"), failed(503, "unavailable_shards_exception"), `{}`, created))
	batch := mustWrite(t, openSink(t, url, ""), batchOf("t", 0, "{}", "{}", "{}", "{}", "{}"))
	wantMarks(t, batch, retry, map[int]string{1: "rejected_execution", 2: "unavailable_shards", 3: "no reason"})
}

func TestADeleteMayComeBeforeItsIndex(t *testing.T) {
	url := always(t, 200, items(`{"delete":{"status":404,"error":{"type":"index_not_found_exception"}}}`))
	unversioned := openSink(t, url, `"id": "key", "versioning": "none"`)
	wantMarks(t, mustWrite(t, unversioned, batchOf("t", 0, "k => -")), reject, nil)
	wantError(t, unversioned.Write(t.Context(), batchOf("t", 0, "k => {}")), fatal, "index_not_found")
	wantError(t, openSink(t, url, `"id": "key"`).Write(t.Context(), batchOf("t", 0, "k => -")), fatal, "index_not_found")
}

func TestFailedRequestsAcknowledgeNothing(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		class  connectors.Class
		phrase string
	}{
		{429, `{"error":{"type":"circuit_breaking_exception"}}`, retry, "circuit_breaking"},
		{502, `<html>hunter2`, retry, "502"},
		{403, `{"error":{"type":"cluster_block_exception"}}`, retry, "cluster_block"},
		{403, `{"error":{"type":"security_exception"}}`, fatal, "rights"},
		{401, `{"error":{"type":"security_exception","reason":"hunter2"}}`, fatal, "auth"},
		{302, ``, fatal, "302"},
		{404, ``, fatal, "urls"},
		{200, `<html>Please log in`, retry, "not a search cluster's"},
		{200, items(created), retry, "1 of 2"},
		{200, items(created, failed(403, "security_exception")), fatal, "rights"},
	} {
		batch := batchOf("t", 0, "{}", "{}")
		err := openSink(t, always(t, c.status, c.body), "").Write(t.Context(), batch)
		wantError(t, err, c.class, c.phrase)
		wantMarks(t, batch, retry, nil)
		if _, delay := connectors.Classify(err); c.status == 429 && delay != 7*time.Second || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("delay %v, error %v", delay, err)
		}
	}
}

func TestOnlyAnsweredRequestsAreDelivered(t *testing.T) {
	var requests atomic.Int32
	url := mock(t, func(lines []string) (int, string) {
		if len(lines) != 2 || requests.Add(1) == 2 {
			return 401, ""
		}
		return 200, items(created)
	})
	document := `{"a":"` + strings.Repeat("x", 600) + `"}`
	batch := batchOf("t", 0, document, document, document)
	wantError(t, openSink(t, url, `"max_request_bytes": "1KiB"`).Write(t.Context(), batch), fatal, "401")
	if outcome, marked := batch.Marks()[0]; !marked || outcome != nil || len(batch.Marks()) != 1 {
		t.Errorf("marks = %v, want only the first, as delivered", batch.Marks())
	}
}

func TestAFailedNodeIsLeft(t *testing.T) {
	s := openSink(t, "", fmt.Sprintf(`"urls": [%q, %q]`, always(t, 503, ""), always(t, 200, items(created))))
	s.(*sink).client.current.Store(0)
	wantError(t, s.Write(t.Context(), batchOf("t", 0, "{}")), retry, "503")
	for range 3 {
		mustWrite(t, s, batchOf("t", 0, "{}"))
	}
}

func TestCredentialsOverMutualTLS(t *testing.T) {
	headers := make(chan string, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers <- r.URL.Path + " " + r.Header.Get("Authorization")
		fmt.Fprint(w, items(created))
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}

	wantError(t, openSink(t, server.URL, "").Write(t.Context(), batchOf("t", 0, "{}")), retry, "tls.ca_file")
	for auth, want := range map[string]string{
		`{"basic": {"username": "u", "password": "p"}}`: "/search/_bulk Basic dTpw",
		`{"api_key": "a2V5"}`:                           "/search/_bulk ApiKey a2V5",
	} {
		members := fmt.Sprintf(`"auth": %s, "tls": {"ca_file": %[2]q, "cert_file": %[2]q, "key_file": %[2]q}`, auth, file)
		mustWrite(t, openSink(t, server.URL+"/search/", members), batchOf("t", 0, "{}"))
		if got := <-headers; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
