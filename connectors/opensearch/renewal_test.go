package opensearch

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestARenewedClientCertificateIsUsedWithoutARestart(t *testing.T) {
	presented := make(chan string, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		presented <- r.TLS.PeerCertificates[0].Subject.CommonName
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, items(created))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()

	file := filepath.Join(t.TempDir(), "client.pem")
	issueCertificate(t, file, "first")
	s := openSink(t, server.URL, fmt.Sprintf(`"tls": {"insecure_skip_verify": true, "cert_file": %[1]q, "key_file": %[1]q}`, file))
	for _, want := range []string{"first", "renewed"} {
		mustWrite(t, s, batchOf("t", 0, "{}"))
		if got := <-presented; got != want {
			t.Errorf("the sink presented the certificate %q, want %q", got, want)
		}
		issueCertificate(t, file, "renewed")
	}
}

func issueCertificate(t *testing.T, file, name string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	subject := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	certificate, err := x509.CreateCertificate(rand.Reader, subject, subject, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}
}
