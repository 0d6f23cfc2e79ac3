// Package tlsfiles reads the certificates that a config names.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/holdfast-sink/holdfast/config"
)

// Client reads the files that t names. A nil t gives nil: no TLS.
func Client(t *config.TLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	client := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         t.ServerName,
		InsecureSkipVerify: t.InsecureSkipVerify,
	}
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
			if pair := current(); request.SupportsCertificate(pair) == nil {
				return pair, nil
			}
			return new(tls.Certificate), nil // none, which a server may allow
		}
	}
	return client, nil
}

// Server reads the files that t names. A nil t gives nil: no TLS.
func Server(t *config.ServerTLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	current, err := renewing(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil },
	}, nil
}

// renewing reads the files at each handshake, as a worker outlives its certificates.
func renewing(certFile, keyFile string) (current func() *tls.Certificate, err error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("cert_file and key_file must be a PEM certificate and its unencrypted key: %w", err)
	}
	var last atomic.Pointer[tls.Certificate]
	last.Store(&first)
	return func() *tls.Certificate {
		// In the middle of a renewal the files do not match, and the last pair serves.
		if pair, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
			last.Store(&pair)
		}
		return last.Load()
	}, nil
}
