package http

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
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// authority grants numbered tokens, and its receiver takes those from oldest on.
type authority struct{ issued, oldest, status atomic.Int32 }

func (a *authority) open(t *testing.T) connectors.Sink {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, secret, _ := r.BasicAuth()
		var number int32
		switch {
		case r.URL.Path != "/token":
			if _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer hush-%d", &number); err != nil || number < a.oldest.Load() {
				http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			}
		case a.status.Load() < 0:
			panic(http.ErrAbortHandler)
		case a.status.Load() > 0:
			w.WriteHeader(int(a.status.Load()))
			fmt.Fprintf(w, `{"error": "no", "error_description": "not for %s"}`, secret)
		case secret != "hush-secret" || r.FormValue("scope") != "a b" || r.FormValue("audience") != "shop":
			w.WriteHeader(http.StatusBadRequest)
		default:
			fmt.Fprintf(w, `{"access_token": "hush-%d", "token_type": "bearer", "expires_in": 3600}`, a.issued.Add(1))
		}
	})
	return openAt(t, url, fmt.Sprintf(`{"auth": {"oauth2": {"token_url": "%s/token?key=hush-query", "client_id": "me",
		"client_secret": "hush-secret", "scopes": ["a", "b"], "params": {"audience": "shop"}}}}`, url))
}

func TestOAuth2RenewsOnce(t *testing.T) {
	var a authority
	sink := a.open(t)
	for want := int32(1); want <= 2; want++ {
		a.oldest.Store(want)
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				if err := sink.Write(t.Context(), fixture.Batch("v")); err != nil {
					t.Error(err)
				}
			})
		}
		if writers.Wait(); a.issued.Load() != want {
			t.Fatalf("%d tokens were fetched, want %d", a.issued.Load(), want)
		}
	}
	a.oldest.Store(100)
	if message := fixture.Write(t, sink, fixture.Batch("v"), "fatal"); a.issued.Load() != 3 || strings.Contains(message, "hush") {
		t.Errorf("after %d tokens: %v", a.issued.Load(), message)
	}
}

func TestTokenEndpointFailures(t *testing.T) {
	var a authority
	sink := a.open(t)
	for status, want := range map[int32]string{-1: "retry", 429: "retry", 503: "retry", 400: "fatal", 401: "fatal"} {
		a.status.Store(status)
		if message := fixture.Write(t, sink, fixture.Batch("v"), want); strings.Contains(message, "hush") {
			t.Errorf("%d: %v", status, message)
		}
	}
	a.status.Store(0)
	fixture.Write(t, sink, fixture.Batch("v"), "ok")
}

func TestMutualTLSAndBearerToken(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) == 0 || r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	server.TLS, server.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequestClientCert}, true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(path, both, 0o600); err != nil {
		t.Fatal(err)
	}
	for settings, want := range map[string]string{
		`"cert_file": "PEM", "key_file": "PEM", "ca_file": "PEM"`:                              "ok",
		`"cert_file": "PEM", "key_file": "PEM", "insecure_skip_verify": true`:                  "ok",
		`"cert_file": "PEM", "key_file": "PEM", "ca_file": "PEM", "server_name": "other.test"`: "fatal",
		`"cert_file": "PEM", "key_file": "PEM"`:                                                "fatal",
		`"ca_file": "PEM"`:                                                                     "fatal",
	} {
		sink := openAt(t, server.URL, `{"auth": {"bearer_token": "token"}, "tls": {`+strings.ReplaceAll(settings, "PEM", path)+`}}`)
		fixture.Write(t, sink, fixture.Batch("v"), want)
	}
}
