package ops

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/harness"
)

// writeCertificate writes one for a name that is not loopback's, and its key, to one file.
func (s *scene) writeCertificate(path string) {
	s.Helper()
	must := func(err error) {
		s.Helper()
		if err != nil {
			s.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	template := &x509.Certificate{DNSNames: []string{"worker.example"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	must(os.WriteFile(path, append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...), 0o600))
}

func TestCommandsOverTLSWithAToken(t *testing.T) {
	s := newScene(t, 1)
	own, other := filepath.Join(t.TempDir(), "own.pem"), filepath.Join(t.TempDir(), "other.pem")
	s.writeCertificate(other)
	w := s.worker(s.connector("c"))
	use := func(certificate, token string) {
		w.Env = []string{"HOLDFAST_ADMIN_TLS_CERT_FILE=" + certificate, "HOLDFAST_ADMIN_TLS_KEY_FILE=" + certificate, "HOLDFAST_ADMIN_TOKEN=" + token}
	}
	use(own, "right")
	s.run(w, "run", 2, "admin.tls", "own.pem")
	s.run(w, "validate", 2, "admin.tls", "own.pem")
	s.writeCertificate(own)
	w.Start()
	w.AwaitLog("connector started")
	s.run(w, "status", 0, "CONNECTOR")
	s.writeCertificate(own)
	s.run(w, "status", 0, "CONNECTOR")

	s.run(w, "status --admin http://"+w.Admin, 3, "TLS")
	use(own, "wrong")
	s.run(w, "status", 3, "admin.token")
	use(other, "right")
	s.run(w, "status", 3, "certificate")
}

func TestAReloadChangesTheToken(t *testing.T) {
	s := newScene(t, 1)
	w := s.start(s.connector("c"))
	w.Await("c", "its partition", owns(1))
	s.setToken(w, "new")
	w.Signal(syscall.SIGHUP)
	w.AwaitLog("config reloaded")
	s.call(w, "GET /v1/status", 401)
	s.call(w, "GET /readyz", 200)
	s.run(w, "status", 0, "c running")
}

func TestAReadTokenShowsAndDoesNotChange(t *testing.T) {
	s := newScene(t, 1)
	w := s.worker(s.connector("c"))
	s.setToken(w, "all, read_token: look")
	w.Start()
	w.AwaitLog("connector started")
	w.Env = []string{"HOLDFAST_ADMIN_TOKEN=look"}
	s.run(w, "status", 0, "CONNECTOR")
	s.run(w, "reload", 3, "may only read")
	w.Env = nil
	s.run(w, "reload", 0)
}

func (s *scene) setToken(w *harness.Worker, token string) {
	s.Helper()
	text, err := os.ReadFile(w.Config)
	if err == nil {
		err = os.WriteFile(w.Config, []byte(strings.Replace(string(text), "admin: {", "admin: {token: "+token+", ", 1)), 0o600)
	}
	if err != nil {
		s.Fatal(err)
	}
}
