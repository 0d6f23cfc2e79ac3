// Package tlsfiles converts the worker's TLS settings for the shared loader.
package tlsfiles

import (
	"crypto/tls"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
)

// Client reads the files that t names. A nil t gives nil: no TLS.
func Client(t *config.TLS) (*tls.Config, error) { return tlsfiles.Client((*tlsfiles.Settings)(t)) }

// Server reads the files that t names. A nil t gives nil: no TLS.
func Server(t *config.ServerTLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	return tlsfiles.Server(t.CertFile, t.KeyFile)
}
