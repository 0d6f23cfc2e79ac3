package http

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
)

// maxIdleConnections equals the highest delivery.max_in_flight, so that the pool
// never closes a connection that the next write would have to dial again.
const maxIdleConnections = 100_000

// newClient sets no timeouts of its own, as each write's context has one.
func newClient(settings TLS) (*http.Client, error) {
	secure, err := tlsfiles.InsistentClient((*tlsfiles.Settings)(&settings))
	if err != nil {
		return nil, fmt.Errorf("tls.%w", err)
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
