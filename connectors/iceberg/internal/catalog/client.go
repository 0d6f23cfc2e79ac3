// Package catalog makes the five calls to an Iceberg REST catalog that appending needs.
//
// iceberg-go has a client too, but it brings that library's query engine with it.
// This one never repeats a commit by itself, and reads only what a writer uses.
package catalog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2/clientcredentials"
)

// maxAnswer has room for a table with some 300,000 snapshots.
const maxAnswer = 256 << 20

// Options say where a catalog is, and how to log in to it.
type Options struct {
	URL, Warehouse string
	Header         http.Header
	TLS            *tls.Config
	// Grant gets bearer tokens, if it is set.
	Grant *clientcredentials.Config
}

// Client is safe for concurrent use.
type Client struct {
	http   *http.Client
	header http.Header
	tokens *tokens
	// base ends in the catalog's prefix, and separator is escaped for a path.
	base, separator     string
	defaults, overrides map[string]string
}

// Connect asks a catalog for its settings.
func Connect(ctx context.Context, options Options) (*Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = options.TLS, 16
	c := &Client{header: options.Header, base: strings.TrimRight(options.URL, "/") + "/v1", http: &http.Client{
		Transport: transport,
		// A redirect can turn a commit into a GET, whose 200 would pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if options.Grant != nil {
		c.tokens = &tokens{grant: options.Grant, client: c.http, lock: make(chan struct{}, 1)}
	}
	path := "/config"
	if options.Warehouse != "" {
		path += "?warehouse=" + url.QueryEscape(options.Warehouse)
	}
	var answer struct {
		Defaults  map[string]string `json:"defaults"`
		Overrides map[string]string `json:"overrides"`
	}
	if err := c.call(ctx, http.MethodGet, path, nil, &answer); err != nil {
		if c.Close(); isNotFound(err) || IsInvalid(err) {
			err = fmt.Errorf("%w; %s", err, checkAddress)
		}
		return nil, fmt.Errorf("read the catalog's settings: %w", err)
	}
	c.defaults, c.overrides = answer.Defaults, answer.Overrides
	if prefix := strings.Trim(c.setting("prefix"), "/"); prefix != "" {
		c.base += "/" + prefix
	}
	c.separator = cmp.Or(c.setting("namespace-separator"), "%1F")
	return c, nil
}

func (c *Client) setting(key string) string { return cmp.Or(c.overrides[key], c.defaults[key]) }

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// call sends a request again only after a 401, with a new token.
func (c *Client) call(ctx context.Context, method, path string, request, answer any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	token, err := c.tokens.get(ctx, "")
	if err != nil {
		return err
	}
	err = c.send(ctx, method, path, token, body, answer)
	if c.tokens != nil && Status(err) == http.StatusUnauthorized {
		if token, err = c.tokens.get(ctx, token); err == nil {
			err = c.send(ctx, method, path, token, body, answer)
		}
	}
	return err
}

func (c *Client) send(ctx context.Context, method, path, token string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "holdfast")
	request.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	for name, values := range c.header {
		request.Header[name] = values
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return refusal(response, token)
	}
	// An answer may hold credentials, so the decoder's words, which quote it, are left out.
	switch data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1)); {
	case err != nil:
		return fmt.Errorf("read the catalog's answer: %w", err)
	case len(data) > maxAnswer:
		return fmt.Errorf("the catalog's answer has more than %d MiB; expire the table's old snapshots", maxAnswer>>20)
	case json.Unmarshal(data, answer) != nil:
		return errNotCatalog
	}
	return nil
}
