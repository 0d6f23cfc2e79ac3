package kafka

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const (
	mskRegion = "eu-west-1"
	mskRole   = "arn:aws:iam::123456789012:role/reader"
)

type awsKey struct{ secret, sessionToken string }

// fakeMSK is a broker that serves a connection only during a session that a valid signature began,
// and an STS. It checks signatures with no code of the AWS SDK.
type fakeMSK struct {
	*testenv.Cluster
	dir string // holds the shared AWS files

	mu       sync.Mutex
	keys     map[string]awsKey // by access key id
	logins   []string          // their access key ids
	session  time.Duration
	refusals []string // for the next logins
	roleLife time.Duration
	assumed  int
}

// newFakeMSK also gives the AWS SDK static credentials, and nothing to reach but the fake STS.
func newFakeMSK(t *testing.T) *fakeMSK {
	m := &fakeMSK{dir: t.TempDir(), session: time.Hour, roleLife: time.Hour, keys: map[string]awsKey{"ENV": {secret: "hunter2"}, "FILE": {secret: "hunter2-file"}}}
	m.Cluster = testenv.FakeKafka(t, kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return mskListener{listener, m}, err
	}))
	sts := httptest.NewServer(http.HandlerFunc(m.assumeRole))
	t.Cleanup(sts.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": sts.URL, "AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "hunter2",
		"AWS_CONFIG_FILE": filepath.Join(m.dir, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(m.dir, "credentials"),
	} {
		t.Setenv(name, value)
	}
	return m
}

func (m *fakeMSK) locked(use func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use()
}

func (m *fakeMSK) assumeRole(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.FormValue("RoleArn") != mskRole || m.roleLife == 0 || !strings.Contains(r.Header.Get("Authorization"), "Credential=ENV/") {
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>`)
		return
	}
	m.assumed++
	id, key := fmt.Sprint("ROLE", m.assumed), awsKey{fmt.Sprint("hunter2-", m.assumed), "hunter2/session+token="}
	m.keys[id] = key
	_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
		id, key.secret, key.sessionToken, time.Now().Add(m.roleLife).UTC().Format(time.RFC3339))
}

// verify checks a client's first message by Signature Version 4. It needs m.mu.
func (m *fakeMSK) verify(message string) error {
	if len(m.refusals) > 0 {
		refusal := m.refusals[0]
		m.refusals = m.refusals[1:]
		return errors.New(refusal)
	}
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(message, "n,,\x01auth=Bearer "), "\x01\x01"))
	if err != nil {
		return err
	}
	signed, err := url.Parse(string(text))
	if err != nil {
		return err
	}
	query := signed.Query()
	signature, date := query.Get("X-Amz-Signature"), query.Get("X-Amz-Date")
	query.Del("X-Amz-Signature")
	query.Del("User-Agent")
	id, _, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
	key, known := m.keys[id]
	at, _ := time.Parse("20060102T150405Z", date)
	life, _ := strconv.Atoi(query.Get("X-Amz-Expires"))
	if !known || query.Get("X-Amz-Security-Token") != key.sessionToken || query.Get("Action") != "kafka-cluster:Connect" || time.Since(at).Seconds() > float64(life) {
		return errors.New("[id]: Access denied")
	}
	request := fmt.Sprintf("GET\n/\n%s\nhost:kafka.%s.amazonaws.com\n\nhost\n%x", strings.ReplaceAll(query.Encode(), "+", "%20"), mskRegion, sha256.Sum256(nil))
	scope := []string{date[:8], mskRegion, "kafka-cluster", "aws4_request"}
	sum := []byte("AWS4" + key.secret)
	for _, part := range append(slices.Clone(scope), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, strings.Join(scope, "/"), sha256.Sum256([]byte(request)))) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", sum) != signature {
		return errors.New("[id]: The signature does not match. The request should have been\n" + request)
	}
	m.logins = append(m.logins, id)
	return nil
}

type mskListener struct {
	net.Listener
	msk *fakeMSK
}

func (l mskListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &mskConn{Conn: socket, msk: l.msk}, nil
}

// mskConn answers SASL requests itself, and gives the broker behind it the others.
type mskConn struct {
	net.Conn
	msk        *fakeMSK
	unread     []byte
	sessionEnd time.Time
}

func (c *mskConn) Read(into []byte) (int, error) {
	for len(c.unread) == 0 {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(c.Conn, frame); err != nil {
			return 0, err
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(c.Conn, frame[4:]); err != nil {
			return 0, err
		}
		switch key := kmsg.Key(binary.BigEndian.Uint16(frame[4:])); {
		case key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate:
			if err := c.answer(key.Request(), frame); err != nil {
				return 0, err
			}
		case key == kmsg.ApiVersions || time.Now().Before(c.sessionEnd):
			c.unread = frame
		default:
			_ = c.Close()
			return 0, io.EOF
		}
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *mskConn) answer(request kmsg.Request, frame []byte) error {
	request.SetVersion(int16(binary.BigEndian.Uint16(frame[6:])))
	if err := request.ReadFrom(frame[14+binary.BigEndian.Uint16(frame[12:]):]); err != nil {
		return err
	}
	c.msk.mu.Lock()
	defer c.msk.mu.Unlock()
	response := request.ResponseKind()
	switch response := response.(type) {
	case *kmsg.SASLHandshakeResponse:
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != "OAUTHBEARER" {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
	case *kmsg.SASLAuthenticateResponse:
		if err := c.msk.verify(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)); err != nil {
			response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
		} else {
			c.sessionEnd, response.SessionLifetimeMillis = time.Now().Add(c.msk.session), c.msk.session.Milliseconds()
		}
	}
	out := response.AppendTo(slices.Concat(make([]byte, 4), frame[8:12]))
	binary.BigEndian.PutUint32(out, uint32(len(out)-4))
	_, err := c.Write(out)
	return err
}
