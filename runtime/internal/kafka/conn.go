package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
)

const (
	maxAPIVersionsBytes = 1 << 20
	tlsAlertRecord      = 0x15
)

var errSpeaksTLS = fatalf("the port expects TLS and was sent plain text; set kafka.tls")

// conn is a connection that carries one request at a time.
type conn struct {
	wire     *protocol.Conn
	socket   *timedSocket              // beneath any TLS
	offered  map[protocol.ApiKey]int16 // the broker's highest versions
	clientID string
	sequence int32 // the correlation id of the last request that this package encoded

	idleSince  time.Time
	mutedUntil time.Time // a broker does not read from a connection that it is throttling
	retireAt   time.Time // shortly before the SASL session ends; zero if it never does
}

func (cn *conn) close() { _ = cn.socket.Close() }

// timedSocket times out when no bytes move, and not when a whole request takes long, so a message
// of any size can cross a slow link. It ignores errors from setting a deadline: they occur only on
// a closed socket, which the read or write then reports.
type timedSocket struct {
	net.Conn
	timeout time.Duration
}

func (s *timedSocket) Read(b []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(s.timeout))
	return s.Conn.Read(b)
}

func (s *timedSocket) Write(b []byte) (written int, err error) {
	for {
		_ = s.SetWriteDeadline(time.Now().Add(s.timeout))
		n, err := s.Conn.Write(b[written:])
		if written += n; n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
	}
}

func (cn *conn) usable(now time.Time) bool {
	if now.Sub(cn.idleSince) > maxIdleTime || !cn.retireAt.IsZero() && now.After(cn.retireAt) {
		return false
	}
	return stillOpen(cn.socket.Conn)
}

func (cn *conn) supports(key protocol.ApiKey) error {
	oldest := key.MinVersion()
	if own, ok := ownVersions[key]; ok {
		oldest = own.oldest
	}
	if highest, ok := cn.offered[key]; !ok || highest < oldest {
		return fatalf("broker %s %w %v version %d; Kafka 2.4 or later is needed, on a broker's port and not a controller's",
			cn.socket.RemoteAddr(), errNotOffered, key, oldest)
	}
	return nil
}

func roundTrip[R any](cn *conn, request protocol.Message) (response R, err error) {
	defer func() {
		// kafka-go's decoder panics on some impossible lengths.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errMalformed, cause)
		}
	}()
	var message any
	if own, ok := request.(ownRequest); ok {
		message, err = cn.roundTripOwn(own)
	} else {
		message, err = cn.wire.RoundTrip(request)
	}
	if err != nil {
		return response, err
	}
	return message.(R), nil
}

// connect returns an authenticated connection, or an error that names the setting at fault.
func (c *Client) connect(ctx context.Context, addr string, timeout time.Duration) (*conn, error) {
	cn, err := c.open(ctx, addr, c.tls, timeout)
	if err != nil {
		return nil, c.diagnose(ctx, addr, timeout, err)
	}
	if c.sasl != nil {
		if err := c.guard(ctx, cn, timeout, func() error { return c.authenticate(ctx, cn, addr) }); err != nil {
			cn.close()
			return nil, err
		}
	}
	return cn, nil
}

// open dials a broker and exchanges ApiVersions. It sends no credentials, except a TLS client
// certificate.
func (c *Client) open(ctx context.Context, addr string, tlsConfig *tls.Config, timeout time.Duration) (*conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	tcp, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	socket := &timedSocket{Conn: tcp}
	var stream net.Conn = socket
	if tlsConfig != nil {
		if tlsConfig.ServerName == "" {
			tlsConfig = tlsConfig.Clone()
			tlsConfig.ServerName, _, _ = net.SplitHostPort(addr)
		}
		stream = tls.Client(socket, tlsConfig)
	}
	cn := &conn{wire: protocol.NewConn(stream, c.cfg.ClientID), socket: socket, clientID: c.cfg.ClientID}
	if err := c.guard(ctx, cn, timeout, cn.negotiateVersions); err != nil {
		cn.close()
		return nil, err
	}
	return cn, nil
}

func (cn *conn) negotiateVersions() error {
	if err := protocol.WriteRequest(cn.wire, 0, 0, cn.clientID, &apiversions.Request{}); err != nil {
		return err
	}
	// Look before decoding: whatever listens here may not be Kafka.
	head, err := cn.wire.Peek(4)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head)
	if head[0] == tlsAlertRecord && head[1] == 3 {
		return errSpeaksTLS
	}
	if size > maxAPIVersionsBytes {
		return fatalf("the port does not speak Kafka's protocol (its answer starts with %q); check kafka.brokers", head)
	}
	r := wireReader{source: cn.wire, remain: 4 + int(size)}
	r.skip(4 + 4) // size, correlation id
	code := r.int16()
	cn.offered = map[protocol.ApiKey]int16{}
	chosen := map[protocol.ApiKey]int16{}
	for range r.each() {
		key, _, highest := protocol.ApiKey(r.int16()), r.int16(), r.int16()
		cn.offered[key], chosen[key] = highest, min(highest, key.MaxVersion())
	}
	r.skip(r.remain)
	cn.wire.SetVersions(chosen)
	return errors.Join(r.err, codeError(code, ""))
}

// diagnose explains a failure to open a connection. A broker that is sent the
// wrong protocol just hangs up, as one that is restarting does, so the other
// protocol is tried to tell the two apart.
func (c *Client) diagnose(ctx context.Context, addr string, timeout time.Duration, err error) error {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted(err):
		return fatalf("the broker's TLS certificate is not trusted; check kafka.tls.ca_file and server_name: %w", err)
	case refusedTLS(err):
		return fatalf("the broker refused the TLS handshake; if it requires a client certificate, check kafka.tls.cert_file and key_file: %w", err)
	case c.tls != nil && errors.Is(err, os.ErrDeadlineExceeded):
		// A plain-text broker with a high socket.request.max.bytes reads the TLS ClientHello as the
		// start of a huge request, and waits for the rest.
	case !hungUp(err) && !notTLS:
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout/2)
	defer cancel()
	var other *tls.Config
	if c.tls == nil {
		other = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	cn, otherErr := c.open(ctx, addr, other, timeout)
	if otherErr == nil {
		cn.close()
	}
	switch {
	case c.tls == nil && (otherErr == nil || untrusted(otherErr) || refusedTLS(otherErr)):
		return errSpeaksTLS
	case c.tls != nil && otherErr == nil:
		return fatalf("the port expects plain text and was sent TLS; remove kafka.tls or use the broker's TLS port")
	}
	return err
}

// wantsSASL reports whether the listener at addr takes part in a SASL handshake.
func (c *Client) wantsSASL(ctx context.Context, addr string) (wants bool) {
	cn, err := c.open(ctx, addr, c.tls, c.cfg.RequestTimeout)
	if err != nil {
		return false
	}
	defer cn.close()
	err = c.guard(ctx, cn, c.cfg.RequestTimeout, func() error {
		response, err := roundTrip[*saslhandshake.Response](cn, &saslhandshake.Request{Mechanism: "PLAIN"})
		wants = err == nil && (response.ErrorCode == 0 || kafkago.Error(response.ErrorCode) == kafkago.UnsupportedSASLMechanism)
		return err
	})
	return err == nil && wants
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// refusedTLS reports an alert from the peer, other than those of one that is shutting down.
func refusedTLS(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	if !ok || op.Op != "remote error" {
		return false
	}
	alert := op.Err.Error() // crypto/tls does not export the type
	return !strings.Contains(alert, "internal error") && !strings.Contains(alert, "user canceled")
}
