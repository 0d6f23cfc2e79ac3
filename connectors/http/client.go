package http

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// maxIdleConnections is the most that delivery.max_in_flight allows, so that
// a connection is never closed only to be dialled again.
const maxIdleConnections = 100_000

// newClient sets no timeouts of its own, as each write's context has one.
func newClient(settings TLS) (*http.Client, error) {
	secure, err := settings.load()
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: time.Minute}).DialContext,
			TLSClientConfig:        secure,
			TLSHandshakeTimeout:    time.Minute,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost:    maxIdleConnections,
			IdleConnTimeout:        90 * time.Second,
			MaxResponseHeaderBytes: 1 << 20,
			DisableCompression:     true,
		},
		// A redirect can turn a POST into a GET, whose 200 says nothing of the records.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

func (t TLS) load() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile != "" {
		// Read for each handshake, so that a renewed certificate takes effect.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w", err)
		}
	}
	return config, nil
}

// unreachable explains a request that got no response, without its URL.
func unreachable(what string, err error, hidden secrets) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return connectors.Fatal(fmt.Errorf("%s: %w; check tls.ca_file and tls.server_name", what, err))
	}
	// A malformed response is quoted in the error, and may echo the request.
	if text := hidden.quote([]byte(err.Error())); text != err.Error() {
		err = errors.New(text)
	}
	return fmt.Errorf("%s: %w", what, err)
}
