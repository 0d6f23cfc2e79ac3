package config

import (
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	hostName      = regexp.MustCompile(`^[\pL\pN._:%-]*$`)
	extensionName = regexp.MustCompile(`^[A-Za-z]+$`)
)

func (f *findings) checkWorker(c *Config) {
	brokers := []string{"kafka", "brokers"}
	if len(c.Kafka.Brokers) == 0 {
		f.missing(brokers, "needs at least one broker")
	}
	for i, broker := range c.Kafka.Brokers {
		if host, port, ok := splitAddress(broker); strings.Contains(broker, "://") {
			f.report(at(brokers, index(i)), "must be host:port with no scheme; kafka.tls and kafka.sasl choose the protocol")
		} else if strings.Contains(broker, "@") {
			f.report(at(brokers, index(i)), "must be host:port with no login; that goes in kafka.sasl")
		} else if !ok || host == "" || port == 0 {
			f.report(at(brokers, index(i)), "must be host:port, as in localhost:9092 (got %.80q)", broker)
		}
	}
	if strings.EqualFold(c.Admin.Listen, "off") {
		c.Admin.Listen = "off"
	}
	if _, _, ok := splitAddress(c.Admin.Listen); !ok && c.Admin.Listen != "off" {
		f.report([]string{"admin", "listen"}, "must be host:port, :port or off (got %.80q)", c.Admin.Listen)
	}
	for i, dir := range c.Plugins.Dirs {
		if dir == "" {
			f.report([]string{"plugins", "dirs", index(i)}, "must not be empty; write . for this file's folder")
		}
	}
	f.checkTLS(c.Kafka.TLS, []string{"kafka", "tls"})
	if c.Kafka.SASL != nil {
		f.checkSASL(c.Kafka.SASL, []string{"kafka", "sasl"})
	}
	if c.Kafka.SchemaRegistry != nil {
		f.checkRegistry(c.Kafka.SchemaRegistry, []string{"kafka", "schema_registry"})
	}
}

// missing reports that a setting is needed, unless the user tried to give it.
func (f *findings) missing(path []string, format string, args ...any) {
	if !f.doubtful(path) {
		f.report(path, format, args...)
	}
}

func splitAddress(address string) (host string, port uint64, ok bool) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, false
	}
	port, err = strconv.ParseUint(digits, 10, 16)
	return host, port, err == nil && hostName.MatchString(host)
}

func (f *findings) checkTLS(t *TLS, path []string) {
	switch {
	case t == nil:
	case t.CertFile != "" && t.KeyFile == "":
		f.missing(at(path, "key_file"), "is required with cert_file")
	case t.CertFile == "" && t.KeyFile != "":
		f.missing(at(path, "cert_file"), "is required with key_file")
	}
}

func (f *findings) checkSASL(s *SASL, path []string) {
	given := map[string]bool{
		"username": s.Username != "", "password": s.Password != "",
		"token_file": s.TokenFile != "", "token_url": s.TokenURL != "",
		"client_id": s.ClientID != "", "client_secret": s.ClientSecret != "",
		"scopes": len(s.Scopes) > 0, "extensions": len(s.Extensions) > 0,
	}
	way, needed, allowed := s.Mechanism, []string{"username", "password"}, []string(nil)
	switch {
	case s.Mechanism == "" || f.doubtful(at(path, "mechanism")):
		return
	case s.Mechanism != "OAUTHBEARER":
	case given["token_file"]:
		way, needed, allowed = "OAUTHBEARER and token_file", nil, []string{"token_file", "extensions"}
	case given["token_url"]:
		way, needed, allowed = "OAUTHBEARER and token_url", []string{"client_id", "client_secret"}, []string{"token_url", "scopes", "extensions"}
		f.checkURL(s.TokenURL, at(path, "token_url"))
	default:
		f.missing(at(path, "token_url"), "is required with OAUTHBEARER, unless token_file is set")
		return
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch isNeeded := slices.Contains(needed, key); {
		case isNeeded && !given[key]:
			f.missing(at(path, key), "is required with %s", way)
		case !isNeeded && given[key] && !slices.Contains(allowed, key):
			f.report(at(path, key), "is not used with %s; remove it", way)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Extensions)) {
		if !extensionName.MatchString(name) || name == "auth" {
			f.report(at(path, "extensions", name), "an extension's name must be letters alone, and not auth")
		}
	}
}

func (f *findings) checkRegistry(r *SchemaRegistry, path []string) {
	if r.URL != "" && f.checkURL(r.URL, at(path, "url")) == "http" && r.TLS != nil {
		f.report(at(path, "tls"), "has no effect with an http URL; use https, or remove it")
	}
	if r.BearerToken != "" && r.Username != "" {
		f.report(at(path, "bearer_token"), "cannot be used with username; keep one")
	}
	if r.Password != "" && r.Username == "" {
		f.missing(at(path, "username"), "is required with password")
	}
	f.checkTLS(r.TLS, at(path, "tls"))
}

// checkURL returns the scheme. It does not quote the URL, which may hold a password.
func (f *findings) checkURL(text string, path []string) string {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Host, ",") || parsed.Scheme != "http" && parsed.Scheme != "https" {
		f.report(path, "must be one URL that starts with http:// or https://")
		return ""
	}
	return parsed.Scheme
}
