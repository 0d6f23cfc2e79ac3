// Package tlsfiles reads the certificates that a config names.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

// Settings has the fields of each client's tls section, so that those convert to it.
type Settings struct {
	CAFile, CertFile, KeyFile string
	ServerName                string
	InsecureSkipVerify        bool
}

// Client reads the files that t names. A nil t gives nil: no TLS. The client
// presents its certificate only to a server that says that it accepts the issuer.
func Client(t *Settings) (*tls.Config, error) { return load(t, false) }

// InsistentClient is like [Client], but presents its certificate to any server
// that asks for one. Some gateways list other issuers than those that they accept.
func InsistentClient(t *Settings) (*tls.Config, error) { return load(t, true) }

func load(t *Settings, insist bool) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	client := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		client.RootCAs = x509.NewCertPool()
		if !client.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate; convert a JKS, PKCS #12 or DER file to PEM", t.CAFile)
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("cert_file and key_file go together; set both or neither")
	}
	if t.CertFile != "" {
		current, err := renewing(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, err
		}
		client.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if pair := current(); insist || request.SupportsCertificate(pair) == nil {
				return pair, nil
			}
			return new(tls.Certificate), nil // no certificate, which the server may allow
		}
	}
	return client, nil
}

// Server reads a server's certificate and its key.
func Server(certFile, keyFile string) (*tls.Config, error) {
	current, err := renewing(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil },
	}, nil
}

// renewing returns a function that reads the files again. Each handshake calls
// it, because a process can run for longer than its certificate is valid.
func renewing(certFile, keyFile string) (current func() *tls.Certificate, err error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("cert_file and key_file must be a PEM certificate and its unencrypted key: %w", err)
	}
	var last atomic.Pointer[tls.Certificate]
	last.Store(&first)
	return func() *tls.Certificate {
		// In the middle of a renewal the files do not match, so the last good pair is used.
		if pair, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
			last.Store(&pair)
		}
		return last.Load()
	}, nil
}
