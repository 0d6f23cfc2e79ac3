package kafka

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// selfSigned returns a PEM file with a key and its certificate, which is valid for 127.0.0.1.
func selfSigned(t testing.TB, name string) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
}

func password(mechanism, user, secret string) *config.SASL {
	return &config.SASL{Mechanism: mechanism, Username: user, Password: connectors.Secret(secret)}
}

// login is a way to connect, and what its error must say if it has one.
type login struct {
	addr  string
	tls   *config.TLS
	sasl  *config.SASL
	fatal string
}

func (l login) client(t testing.TB) *Client {
	return clientFor(t, []string{l.addr}, func(cfg *config.Kafka) { cfg.TLS, cfg.SASL = l.tls, l.sasl })
}

func tryLogins(t *testing.T, logins map[string]login) {
	for name, l := range logins {
		t.Run(name, func(t *testing.T) {
			_, err := l.client(t).ClusterID(testContext(t))
			if l.fatal == "" {
				must(t, err)
				return
			}
			wantFatal(t, err, l.fatal)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error shows a secret: %v", err)
			}
		})
	}
}

func listen(t *testing.T, opts ...kfake.Opt) string {
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

func TestLogins(t *testing.T) {
	t.Parallel()
	identity := selfSigned(t, "broker")
	certificate, err := tls.LoadX509KeyPair(identity, identity)
	must(t, err)
	encrypted := listen(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}}))
	guarded := listen(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "plain", "hunter2"), kfake.Superuser("SCRAM-SHA-256", "scram", "hunter2"))
	answersAtOnce, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer answersAtOnce.Close()
	go func() {
		if socket, err := answersAtOnce.Accept(); err == nil {
			defer socket.Close()
			_, _ = socket.Read(make([]byte, 256))
			_, _ = fmt.Fprint(socket, "HTTP/1.1 400 Bad Request\r\n\r\n")
		}
	}()

	tryLogins(t, map[string]login{
		"TLS":                 {addr: encrypted, tls: &config.TLS{CAFile: identity}},
		"PLAIN":               {addr: guarded, sasl: password("PLAIN", "plain", "hunter2")},
		"SCRAM":               {addr: guarded, sasl: password("SCRAM-SHA-256", "scram", "hunter2")},
		"unknown authority":   {addr: encrypted, tls: &config.TLS{}, fatal: "kafka.tls.ca_file"},
		"plain text to TLS":   {addr: encrypted, fatal: "expects TLS"},
		"not Kafka":           {addr: answersAtOnce.Addr().String(), fatal: `starts with "HTTP"`},
		"no SASL where it is": {addr: guarded, fatal: "requires SASL"},
	})
}

func TestBadSASLSettingsFailAtOnce(t *testing.T) {
	for want, sasl := range map[string]*config.SASL{
		"SCRAM forbids":      password("SCRAM-SHA-512", "user", "hunter2\x07"),
		"reading token_file": {Mechanism: "OAUTHBEARER", TokenFile: filepath.Join(t.TempDir(), "missing")},
		"one token":          {Mechanism: "OAUTHBEARER", TokenFile: writeFile(t, "hunter2\x01auth=other")},
		`extension "team"`:   {Mechanism: "OAUTHBEARER", TokenFile: writeFile(t, "token"), Extensions: map[string]string{"team": "a\x01b"}},
		"one of token_file":  {Mechanism: "OAUTHBEARER"},
	} {
		_, err := NewClient(config.Kafka{Brokers: []string{"127.0.0.1:1"}, SASL: sasl}, nil)
		if wantFatal(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
}

func TestTokenEndpoint(t *testing.T) {
	var status, requests atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Load()))
		_, _ = fmt.Fprint(w, `{"access_token": "hunter2", "expires_in": 3600}`)
	}))
	defer endpoint.Close()
	mechanism, err := newBearer(&config.SASL{TokenURL: endpoint.URL, ClientID: "id", Extensions: map[string]string{"b": "2", "a": "1"}})
	must(t, err)

	for code, fatal := range map[int32]bool{http.StatusServiceUnavailable: false, http.StatusUnauthorized: true} {
		status.Store(code)
		if _, _, err := mechanism.Start(t.Context()); err == nil || IsFatal(err) != fatal || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("status %d: %v", code, err)
		}
	}
	status.Store(http.StatusOK)
	requests.Store(0)
	for range 2 {
		if _, first, err := mechanism.Start(t.Context()); string(first) != "n,,\x01auth=Bearer hunter2\x01a=1\x01b=2\x01\x01" {
			t.Errorf("the first message is %q, %v", first, err)
		}
	}
	if requests.Load() != 1 {
		t.Errorf("asked %d times for a token that was still good", requests.Load())
	}
}

func TestIdleConnectionThatTheBrokerClosedIsNotUsed(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	c := clientFor(t, k.Brokers)
	cn, err := c.connect(testContext(t), k.Brokers[0], time.Minute)
	must(t, err)
	defer cn.close()
	if cn.idleSince = time.Now(); !cn.usable(time.Now()) {
		t.Error("a live connection is not usable")
	}
	k.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("hang up"), true })
	must(t, protocol.WriteRequest(cn.wire, 0, 1, "test", &apiversions.Request{}))
	testenv.Eventually(t, "noticing", func() bool { return !cn.usable(time.Now()) })
}
