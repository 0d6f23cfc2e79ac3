package tlsfiles

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestClientConfig(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	dir := t.TempDir()
	keyDER, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	cert := writeFile(t, dir, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	key := writeFile(t, dir, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))

	get := func(settings Settings) error {
		client, err := Client(&settings)
		if err != nil {
			return err
		}
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: client}}).Get(server.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	if err := get(Settings{CAFile: cert, CertFile: cert, KeyFile: key}); err != nil {
		t.Error(err)
	}
	for settings, want := range map[Settings]string{
		{CertFile: cert, KeyFile: key}:           "failed to verify",
		{CAFile: cert, ServerName: "other.test"}: "not other.test",
		{CAFile: key}:                            "holds no PEM certificate",
		{CertFile: cert}:                         "set both or neither",
	} {
		if err := get(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", settings, err, want)
		}
	}
	if client, err := Client(nil); client != nil || err != nil {
		t.Errorf("no settings gave %v, %v", client, err)
	}
}

func TestARenewedCertificateIsUsed(t *testing.T) {
	dir := t.TempDir()
	var settings Settings
	issue := func() []byte {
		public, private, _ := ed25519.GenerateKey(nil)
		cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		if err != nil {
			t.Fatal(err)
		}
		key, _ := x509.MarshalPKCS8PrivateKey(private)
		settings.CertFile = writeFile(t, dir, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
		settings.KeyFile = writeFile(t, dir, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
		return cert
	}
	issue()
	client, err := Client(&settings)
	if err != nil {
		t.Fatal(err)
	}
	server, err := Server(settings.CertFile, settings.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	insistent, err := InsistentClient(&settings)
	if err != nil {
		t.Fatal(err)
	}
	otherIssuer := &tls.CertificateRequestInfo{Version: tls.VersionTLS13, SignatureSchemes: []tls.SignatureScheme{tls.Ed25519}, AcceptableCAs: [][]byte{[]byte("other")}}
	for config, want := range map[*tls.Config]int{client: 0, insistent: 1} {
		if got, err := config.GetClientCertificate(otherIssuer); err != nil || len(got.Certificate) != want {
			t.Errorf("a server that lists another issuer got %d certificates, want %d: %v", len(got.Certificate), want, err)
		}
	}

	renewed := issue()
	for _, when := range []string{"after a renewal", "in the middle of the next"} {
		got, err := client.GetClientCertificate(&tls.CertificateRequestInfo{Version: tls.VersionTLS13, SignatureSchemes: []tls.SignatureScheme{tls.Ed25519}})
		if err != nil || len(got.Certificate) != 1 || !bytes.Equal(got.Certificate[0], renewed) {
			t.Errorf("%s, the renewed certificate is not presented: %v", when, err)
		}
		if got, err = server.GetCertificate(nil); err != nil || !bytes.Equal(got.Certificate[0], renewed) {
			t.Errorf("%s, the renewed certificate is not served: %v", when, err)
		}
		writeFile(t, dir, "key", "")
	}
}
