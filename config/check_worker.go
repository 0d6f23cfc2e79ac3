package config

import (
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`^[\pL\pN._:%-]*$`)

func (f *findings) checkWorker(c *Config) {
	if len(c.Kafka.Brokers) == 0 {
		f.missing([]string{"kafka", "brokers"}, "needs at least one broker")
	}
	f.checkKafka(&c.Kafka, []string{"kafka"})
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
	if read := strings.TrimSpace(string(c.Admin.ReadToken)); read != "" && read == strings.TrimSpace(string(c.Admin.Token)) {
		f.report([]string{"admin", "read_token"}, "is the same as admin.token, so it could change things too; choose another")
	}
	f.checkFleet(c.Fleet)
	f.checkPatterns(c.Include)
	f.checkMemory(c)
}

func (f *findings) checkKafka(k *Kafka, path []string) {
	brokers := at(path, "brokers")
	for i, broker := range k.Brokers {
		if host, port, ok := splitAddress(broker); strings.Contains(broker, "://") {
			f.report(at(brokers, index(i)), "must be host:port with no scheme; kafka.tls and kafka.sasl choose the protocol")
		} else if strings.Contains(broker, "@") {
			f.report(at(brokers, index(i)), "must be host:port with no login; that goes in kafka.sasl")
		} else if !ok || host == "" || port == 0 {
			f.report(at(brokers, index(i)), "must be host:port, as in localhost:9092 (got %.80q)", broker)
		}
	}
	f.checkTLS(k.TLS, at(path, "tls"))
	if k.SASL != nil {
		f.checkSASL(k.SASL, at(path, "sasl"))
	}
	if k.SchemaRegistry != nil {
		f.checkRegistry(k.SchemaRegistry, at(path, "schema_registry"))
	}
}

func (f *findings) checkHasConnectors(c *Config, tree map[string]any) {
	switch path := []string{"connectors"}; {
	case len(c.Connectors) > 0 || len(c.Include) > 0 || f.doubtful([]string{"include"}):
	case tree["connectors"] == nil:
		f.missing(path, "is required")
	default:
		f.missing(path, "needs at least one item")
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
