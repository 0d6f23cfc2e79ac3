package http

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// Config is the http sink's settings.
type Config struct {
	URL             connectors.Secret            `yaml:"url" required:"true" doc:"Where to send requests. Its path and query may hold placeholders."`
	Method          string                       `yaml:"method" default:"POST" enum:"POST,PUT,PATCH,DELETE" doc:"The requests' method."`
	Headers         map[string]connectors.Secret `yaml:"headers" doc:"Headers sent with every request, as they are written."`
	HeaderTemplates map[string]connectors.Secret `yaml:"header_templates" doc:"More headers, whose values hold placeholders."`
	Format          string                       `yaml:"format" default:"lines" enum:"lines,json_array,envelope,json,text,form" doc:"How records are written in the body. With json, text and form, each record is a request."`
	Body            connectors.Secret            `yaml:"body" doc:"The template of the body, for format json or text; the record's value if unset."`
	Form            map[string]connectors.Secret `yaml:"form" doc:"The fields of format form, each a template."`
	TimeZone        string                       `yaml:"time_zone" doc:"The IANA zone of the times in templates, such as Europe/Berlin; UTC if unset."`
	Compression     string                       `yaml:"compression" default:"none" enum:"none,gzip,zstd" doc:"The body's Content-Encoding."`
	NullValues      string                       `yaml:"null_values" enum:"reject,skip,empty" doc:"What becomes of a null value. If unset, json_array and envelope write null, a body or form template decides, and otherwise it is rejected."`
	Auth            Auth                         `yaml:"auth" doc:"How to authenticate; at most one way."`
	TLS             TLS                          `yaml:"tls" doc:"Settings for https, also used for the token endpoint."`

	RetryStatuses  []string `yaml:"retry_statuses" doc:"The statuses that mean an outage, each a code or a class; 408, 429 and 5xx if unset."`
	RejectStatuses []string `yaml:"reject_statuses" doc:"The statuses that blame the records; 400, 413 and 422 if unset."`
}

// Auth holds one way to authenticate.
type Auth struct {
	Basic       *Basic            `yaml:"basic" doc:"HTTP basic authentication."`
	BearerToken connectors.Secret `yaml:"bearer_token" doc:"A fixed bearer token."`
	OAuth2      *OAuth2           `yaml:"oauth2" doc:"Bearer tokens from an OAuth2 client credentials grant."`
}

// Basic is a user and a password.
type Basic struct {
	Username string            `yaml:"username" required:"true" doc:"The user."`
	Password connectors.Secret `yaml:"password" doc:"The password."`
}

// OAuth2 is a client credentials grant.
type OAuth2 struct {
	TokenURL      string                       `yaml:"token_url" required:"true" doc:"The token endpoint."`
	ClientID      string                       `yaml:"client_id" required:"true" doc:"The client's id."`
	ClientSecret  connectors.Secret            `yaml:"client_secret" doc:"The client's secret."`
	ClientAuth    string                       `yaml:"client_auth" default:"header" enum:"header,body" doc:"Where the token request carries the id and the secret."`
	Scopes        []string                     `yaml:"scopes" doc:"The scopes to ask for."`
	Params        map[string]connectors.Secret `yaml:"params" doc:"More parameters of the token request, such as audience."`
	RenewStatuses []int                        `yaml:"renew_statuses" doc:"The statuses after which a new token is fetched and the request is sent once more; 401 if unset."`
}

// TLS says whom to trust, and which certificate to show.
type TLS struct {
	CAFile             string `yaml:"ca_file" doc:"PEM authorities to trust in place of the system's."`
	CertFile           string `yaml:"cert_file" doc:"A PEM client certificate, for mutual TLS."`
	KeyFile            string `yaml:"key_file" doc:"The PEM key of cert_file."`
	ServerName         string `yaml:"server_name" doc:"The name to verify, if it is not the host's."`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify" doc:"Accept any certificate; for trials only."`
}

// Validate checks the settings without sending anything.
func (c Config) Validate() error {
	_, layoutErr := newLayout(c)
	_, sample, urlErr := c.parseURL("ext")
	_, statusErr := newStatuses(c.RetryStatuses, c.RejectStatuses)
	header, headerErr := c.header()

	ways := 0
	_, inHeaders := header["Authorization"]
	for _, used := range []bool{c.Auth.Basic != nil, c.Auth.BearerToken != "", c.Auth.OAuth2 != nil, inHeaders, c.hasTemplateFor("Authorization"), sample != nil && sample.User != nil} {
		if used {
			ways++
		}
	}
	var authErr error
	if ways > 1 {
		authErr = errors.New("auth: keep only one of basic, bearer_token, oauth2, an Authorization header and a user in the URL")
	}
	return errors.Join(layoutErr, urlErr, statusErr, headerErr, c.checkHeaderTemplates(header), authErr)
}

// ValidateIdempotent refuses a key of the user's own, which exactly-once delivery would override,
// and a request that could change under its key.
func (c Config) ValidateIdempotent() error {
	if c.hasTemplateFor(idempotencyKey) {
		return errors.New("the sink then sets Idempotency-Key itself; remove it from header_templates")
	}
	if l, err := newLayout(c); err == nil && l.perRecord() && l.uses(template.BatchID) {
		return errors.New("a record keeps its Idempotency-Key in any batch, so {batch_id} could change its request under that key; use {partition} and {offset}")
	}
	return nil
}

func (c Config) hasTemplateFor(header string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.HeaderTemplates)), func(name string) bool { return strings.EqualFold(name, header) })
}

func (c Config) checkHeaderTemplates(literal http.Header) error {
	var problems []error
	taken := literal.Clone()
	for _, name := range slices.Sorted(maps.Keys(c.HeaderTemplates)) {
		value, canonical := string(c.HeaderTemplates[name]), http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			problems = append(problems, fmt.Errorf("header_templates: %q is not a header's name; use letters, digits and dashes", name))
		case !httpguts.ValidHeaderFieldValue(value) || strings.Trim(value, " \t") != value:
			problems = append(problems, fmt.Errorf("header_templates: the value of %s holds a newline, another control character or a space at one end; remove that", name))
		case slices.Contains([]string{"Host", "Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding"}, canonical):
			problems = append(problems, fmt.Errorf("header_templates: a record may not decide %s; remove it", name))
		case taken[canonical] != nil:
			problems = append(problems, fmt.Errorf("header_templates: %s is also set here or in headers; keep one", name))
		}
		taken.Set(name, value)
	}
	return errors.Join(problems...)
}

// Validate checks that the token is a valid header value.
func (a Auth) Validate() error {
	if !httpguts.ValidHeaderFieldValue(string(a.BearerToken)) {
		return errors.New("bearer_token: it holds a newline or another control character; remove that")
	}
	return nil
}

// Validate checks that the user has no colon, which separates it from the password.
func (b Basic) Validate() error {
	if strings.Contains(b.Username, ":") {
		return errors.New("username: basic authentication cannot carry a colon in it")
	}
	return nil
}

// Validate checks the endpoint's URL and the statuses.
func (o OAuth2) Validate() error {
	if _, err := parseWebURL(o.TokenURL); err != nil {
		return fmt.Errorf("token_url: %w", err)
	}
	for _, status := range o.RenewStatuses {
		if status/100 != 4 {
			return fmt.Errorf("renew_statuses: %d is not a code from 400 to 499", status)
		}
	}
	return nil
}

// Validate checks that a certificate has its key.
func (t TLS) Validate() error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return errors.New("cert_file: give both it and key_file, or neither")
	}
	return nil
}

// parseURL returns the URL as a template, and also as a plain URL whose placeholders are not filled
// in.
func (c Config) parseURL(ext string) (*template.Template, *url.URL, error) {
	parsed, err := template.ParseURL(string(c.URL), ext)
	if err != nil {
		return nil, nil, fmt.Errorf("url: %w", err)
	}
	sample, err := parseWebURL(string(c.URL))
	if err != nil {
		return nil, nil, fmt.Errorf("url: %w", err)
	}
	return parsed, sample, nil
}

// parseWebURL parses an http or https URL. It does not pass on net/url's errors, because they quote
// the URL, which may hold a secret.
func parseWebURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("it must be a valid URL that starts with http:// or https://")
	case strings.ContainsAny(text, "# "):
		return nil, errors.New("it holds a # or a space; write them as %23 and %20")
	case len(text) > maxURL:
		return nil, fmt.Errorf("it has more than %d bytes; shorten it", maxURL)
	}
	return parsed, nil
}

func (c Config) header() (http.Header, error) {
	header := http.Header{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		value, canonical := string(c.Headers[name]), http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			problems = append(problems, fmt.Errorf("headers: %q is not a header's name; use letters, digits and dashes", name))
		case !httpguts.ValidHeaderFieldValue(value):
			problems = append(problems, fmt.Errorf("headers: the value of %s holds a newline or another control character; remove that", name))
		case slices.Contains([]string{"Content-Length", "Content-Encoding", "Transfer-Encoding", idempotencyKey}, canonical):
			problems = append(problems, fmt.Errorf("headers: the sink sets %s itself; remove it", name))
		}
		header.Add(name, value)
	}
	return header, errors.Join(problems...)
}
