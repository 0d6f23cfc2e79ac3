package decode

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
)

const (
	requestTimeout = 10 * time.Second
	// These limits cover a schema together with all that it refers to.
	maxSchemaText = 16 << 20
	maxReferences = 1000
)

var (
	errNotRegistered = errors.New("is not in the schema registry")
	errNoSchema      = errors.New("its answer is cut short or holds no schema; check kafka.schema_registry.url")
	errSchemaTooBig  = fmt.Errorf("with its references it passes %d MiB or %d schemas", maxSchemaText>>20, maxReferences)
)

// source is a schema's text with all that it refers to.
type source struct {
	sr.Schema
	// imports are in dependency order: each follows those that it refers to.
	imports []imported
	size    int
}

type imported struct{ name, text string }

// registryClient fetches schemas. It classifies each failure as the record's
// fault, an outage or a fatal error.
type registryClient struct {
	api  *sr.Client
	host string
	// hasCredentials is set if requests are authenticated.
	hasCredentials bool
}

func newRegistryClient(cfg *config.SchemaRegistry) (*registryClient, error) {
	base, err := url.Parse(cfg.URL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("kafka.schema_registry.url must be a URL that starts with http:// or https://")
	}
	// Look-ups are rare, and with no idle connections there is nothing to close.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if transport.TLSClientConfig, err = tlsfiles.Client((*tlsfiles.Settings)(cfg.TLS)); err != nil {
		return nil, fmt.Errorf("kafka.schema_registry.tls: %w", err)
	}
	opts := []sr.ClientOpt{
		sr.UserAgent("holdfast"),
		sr.HTTPClient(&http.Client{Transport: boundedTransport{transport}, Timeout: requestTimeout}),
	}
	switch {
	case cfg.BearerToken != "":
		opts = append(opts, sr.BearerToken(string(cfg.BearerToken)))
	case cfg.Username != "":
		opts = append(opts, sr.BasicAuth(cfg.Username, string(cfg.Password)))
	case base.User != nil:
		password, _ := base.User.Password()
		opts = append(opts, sr.BasicAuth(base.User.Username(), password))
	}
	hasCredentials := cfg.BearerToken != "" || cfg.Username != "" || base.User != nil
	base.User = nil
	api, err := sr.NewClient(append(opts, sr.URLs(strings.TrimRight(base.String(), "/")))...)
	if err != nil {
		return nil, fmt.Errorf("kafka.schema_registry: %w", err)
	}
	return &registryClient{api: api, host: base.Host, hasCredentials: hasCredentials}, nil
}

type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, 2*maxSchemaText) // JSON escapes can double the text
	}
	return resp, err
}

// fetch returns a source even with an error, for its type and size.
func (c *registryClient) fetch(ctx context.Context, ref schemaRef) (*source, error) {
	src := new(source)
	var err error
	if ref.byGUID {
		var found sr.SubjectSchema
		found, err = c.api.SchemaByGUID(ctx, string(appendUUID(nil, ref.guid[:])))
		if src.Schema = found.Schema; isUnknownRoute(err) {
			return src, c.judgeWithoutGUIDs(ctx, ref)
		}
	} else {
		src.Schema, err = c.api.SchemaByID(ctx, int(ref.id))
	}
	if err := c.judge(ref.String(), src.Schema, err); err != nil {
		return src, err
	}
	// Old records still need the references that have since been soft-deleted.
	return src, c.fetchImports(sr.WithParams(ctx, sr.ShowDeleted), src, src.Schema, map[string]bool{})
}

func (c *registryClient) fetchImports(ctx context.Context, src *source, of sr.Schema, seen map[string]bool) error {
	if src.size += len(of.Schema); src.size > maxSchemaText || len(seen) > maxReferences {
		src.size = 0
		return errSchemaTooBig
	}
	for _, ref := range of.References {
		if seen[ref.Name] {
			continue
		}
		seen[ref.Name] = true
		found, err := c.api.SchemaByVersion(ctx, ref.Subject, ref.Version)
		what := fmt.Sprintf("version %d of the referenced subject %q", ref.Version, clip(ref.Subject))
		if err = c.judge(what, found.Schema, err); errors.Is(err, errNotRegistered) {
			// The record's own schema is there, so the record is not at fault.
			return outageError{fmt.Errorf("the schema registry at %s has the record's schema but does not give %s; "+
				"restore it, grant the right to read it or, in Apicurio, keep it in the default group", c.host, what)}
		} else if err != nil {
			return err
		}
		if err := c.fetchImports(ctx, src, found.Schema, seen); err != nil {
			return err
		}
		src.imports = append(src.imports, imported{ref.Name, found.Schema.Schema})
	}
	return nil
}

// judge classifies a response. A record is blamed only if the registry itself
// says that the schema does not exist. Errors never quote the body, because a
// proxy's error page may echo the credentials.
func (c *registryClient) judge(what string, schema sr.Schema, err error) error {
	if err == nil && schema.Schema != "" {
		return nil
	}
	failed := func(cause error) error {
		return fmt.Errorf("get %s from the schema registry at %s: %w", what, c.host, cause)
	}
	answer, answered := errors.AsType[*sr.ResponseError](err)
	transportErr, unreachable := errors.AsType[*url.Error](err)
	switch {
	case answered && saysMissing(answer):
		return fmt.Errorf("%s %w", what, errNotRegistered)
	case answered && answer.StatusCode == http.StatusNotFound:
		return outageError{failed(errors.New("status 404, but not a registry's answer for a missing schema; check kafka.schema_registry.url"))}
	case answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return fatalError{failed(fmt.Errorf("status %d; check the credentials in kafka.schema_registry and their right to read schemas", answer.StatusCode))}
	case answered:
		return outageError{failed(fmt.Errorf("status %d %s", answer.StatusCode, http.StatusText(answer.StatusCode)))}
	case isCertificateError(err):
		return fatalError{failed(fmt.Errorf("%w; check kafka.schema_registry.tls", err))}
	case unreachable:
		return outageError{failed(transportErr.Err)}
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return outageError{failed(err)}
	default:
		return outageError{failed(errNoSchema)}
	}
}

// isCertificateError reports whether either side refused the other's certificate.
func isCertificateError(err error) bool {
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return true
	}
	// crypto/tls does not export the type of a peer's alert.
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}
