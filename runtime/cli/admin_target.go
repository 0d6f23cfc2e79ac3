package cli

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options/textfile"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	adminTokenVariable = "HOLDFAST_ADMIN_TOKEN"
	maxAdminFileSize   = 4 << 20
)

var (
	adminSection = regexp.MustCompile(`(?m)^["']?admin["']?[ \t]*:.*(?:\n(?:[ \t#}].*)?$)*`)
	adminKey     = regexp.MustCompile(`\badmin["']?[ \t]*:`)
)

// readAdminSettings reads a config's admin section, and ignores problems in the other sections.
// With --admin the file may be missing, unless -c named it.
func readAdminSettings(path string, pathGiven, addressGiven bool) (config.Admin, error) {
	data, err := textfile.Read(path, maxAdminFileSize)
	if err != nil && (pathGiven || !addressGiven || !errors.Is(err, fs.ErrNotExist)) {
		return config.Admin{}, exitError{exitUsage, fmt.Sprintf("reading the config: %v; give the worker's file with -c, or its address with --admin", err)}
	}
	cfg, err := config.Parse(path, data)
	if cfg == nil {
		// The YAML is broken somewhere, so try the section's own lines.
		text := textfile.UnixLines(textfile.Decode(data))
		if at := adminSection.FindStringIndex(text); at != nil {
			cfg, err = config.Parse(path, []byte(strings.Repeat("\n", strings.Count(text[:at[0]], "\n"))+text[at[0]:at[1]]))
		} else if !adminKey.MatchString(text) {
			cfg, err = config.Parse(path, nil)
		}
	}
	if cfg == nil {
		return config.Admin{}, err
	}

	return usableAdmin(cfg, err, addressGiven)
}

// usableAdmin returns the admin section, with the best token that can be read as its Token.
func usableAdmin(cfg *config.Config, err error, addressGiven bool) (config.Admin, error) {
	problems, _ := errors.AsType[config.Errors](err)
	unread := func(path string) bool {
		return slices.ContainsFunc(problems, func(problem config.Error) bool { return problem.Path == path })
	}
	settings := cfg.Admin
	readsOnly := settings.ReadToken != "" && !unread("admin.read_token") && (settings.Token == "" || unread("admin.token"))
	if readsOnly {
		settings.Token = settings.ReadToken
	}
	apart := origin.Faults(cfg)
	problems = slices.DeleteFunc(problems, func(problem config.Error) bool {
		switch problem.Path {
		case "admin.listen":
			return addressGiven
		case "admin.token":
			return readsOnly || os.Getenv(adminTokenVariable) != ""
		case "admin.read_token":
			return settings.Token != ""
		case "admin.tls.key_file":
			return true
		}
		return !supervisor.Under(problem, "admin") || slices.Contains(apart, origin.Problem(problem))
	})
	if len(problems) > 0 {
		return config.Admin{}, problems
	}
	return settings, nil
}

// adminURL is where to reach the worker: at address if one is given, and
// otherwise where it listens.
func adminURL(settings config.Admin, address string) (*url.URL, error) {
	if address == "" {
		if address = settings.Listen; address == admin.Off {
			return nil, exitError{exitUsage, "admin.listen is off, so the worker takes no commands; set it and restart the worker"}
		}
	}
	if strings.Contains(address, "://") {
		base, err := url.Parse(address)
		if err != nil || base.Host == "" || base.User != nil || base.Scheme != "http" && base.Scheme != "https" {
			return nil, exitError{exitUsage, "--admin must be host:port, or an http or https URL with no login; a token goes in " + adminTokenVariable}
		}
		return base, nil
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, exitError{exitUsage, fmt.Sprintf("--admin must be host:port or a URL (got %q)", address)}
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1" // Go's wildcard listeners accept both IPv4 and IPv6
	}
	base := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if settings.TLS != nil {
		base.Scheme = "https"
	}
	return base, nil
}

// trustWorker accepts the exact certificate in admin.tls.cert_file whatever host it names, because
// it seldom names the loopback address that the command dials. Any other certificate is verified as
// usual.
func trustWorker(settings config.Admin, host string) *tls.Config {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	var own []byte
	if settings.TLS != nil {
		chain, _ := os.ReadFile(settings.TLS.CertFile) // an operator may have no copy
		roots.AppendCertsFromPEM(chain)
		for block, rest := pem.Decode(chain); block != nil && own == nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				own = block.Bytes
			}
		}
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection does it
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0]
			if bytes.Equal(leaf.Raw, own) {
				return nil
			}
			intermediates := x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				intermediates.AddCert(certificate)
			}
			_, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: intermediates})
			return err
		},
	}
}
