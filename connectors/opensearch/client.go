package opensearch

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/retryafter"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
)

const (
	maxErrorBytes = 64 << 10
	// An answer may quote its document several times, so its limit is this plus a multiple of the request.
	minAnswerBytes = 64 << 20
	// Larger requests send Expect: 100-continue. A server that refuses a body
	// while it is being sent may close the connection before its 413 is read.
	expectContinueBytes = 1 << 20
)

var errTooLarge = errors.New("the cluster answered 413, too large")

// client sends requests to one node, until that node fails.
type client struct {
	http      *http.Client
	endpoints []string
	bulkPath  string
	current   atomic.Uint64
	auth      Auth
	compress  bool
}

func newClient(config *Config) (*client, error) {
	endpoints, err := config.endpoints()
	if err != nil {
		return nil, fmt.Errorf("urls: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	if transport.TLSClientConfig, err = tlsfiles.Client((*tlsfiles.Settings)(&config.TLS)); err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	// A redirect would turn the POST into a GET, and report that one's success.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &client{
		http:      &http.Client{Transport: transport, CheckRedirect: stay},
		endpoints: endpoints, bulkPath: config.bulkPath(), auth: config.Auth, compress: config.Compression == "gzip",
	}
	c.current.Store(rand.Uint64N(uint64(len(endpoints))))
	return c, nil
}

// withTraces is the query parameter that adds a stack trace to each failure.
const withTraces = "&error_trace=true"

// bulk returns one item for each of the count actions in lines.
func (c *client) bulk(ctx context.Context, query string, lines []byte, count int) ([]item, error) {
	var answer struct {
		Items []item `json:"items"`
	}
	node := c.current.Load()
	if err := c.call(ctx, http.MethodPost, c.bulkPath+query, lines, &answer); err != nil {
		return nil, err
	}
	if len(answer.Items) != count {
		c.current.CompareAndSwap(node, node+1)
		return nil, fmt.Errorf("the cluster answered for %d of %d documents; check urls", len(answer.Items), count)
	}
	return answer.Items, nil
}

// call decodes the current node's answer, and moves on to the next node if it fails.
func (c *client) call(ctx context.Context, method, path string, body []byte, answer any) error {
	node := c.current.Load()
	request, err := c.newRequest(ctx, method, c.endpoints[node%uint64(len(c.endpoints))]+path, body)
	if err == nil {
		err = c.do(request, answer, minAnswerBytes+8*int64(len(body)))
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		c.current.CompareAndSwap(node, node+1)
	}
	return err
}

func (c *client) do(request *http.Request, answer any, limit int64) error {
	response, err := c.http.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; check tls.ca_file and tls.server_name", err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusal(response)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, limit)).Decode(answer); err != nil {
		return fmt.Errorf("the answer of %s is not a search cluster's; check urls: %w", request.URL.Host, err)
	}
	return nil
}

func (c *client) newRequest(ctx context.Context, method, endpoint string, lines []byte) (*http.Request, error) {
	compress := c.compress && lines != nil
	if compress {
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		if _, err := writer.Write(lines); err != nil {
			return nil, err
		}
		if err := writer.Close(); err != nil {
			return nil, err
		}
		lines = packed.Bytes()
	}
	request, err := http.NewRequestWithContext(ctx, method, endpoint, bytes.NewReader(lines))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPost { // only a bulk request is
		request.Header.Set("Content-Type", "application/x-ndjson")
	}
	request.Header.Set("User-Agent", "holdfast-sink-opensearch/"+pluginVersion)
	if len(lines) > expectContinueBytes {
		request.Header.Set("Expect", "100-continue")
		request.Close = true // or net/http sends the body even after a refusal
	}
	if compress {
		request.Header.Set("Content-Encoding", "gzip")
	}
	if basic := c.auth.Basic; basic != nil {
		request.SetBasicAuth(basic.Username, string(basic.Password))
	} else if c.auth.APIKey != "" {
		request.Header.Set("Authorization", "ApiKey "+string(c.auth.APIKey))
	}
	return request, nil
}

// refusal classifies the failure of a whole request. It quotes the body only
// if that is the cluster's JSON error, as a proxy's page may echo the credentials.
func refusal(response *http.Response) error {
	status := response.StatusCode
	if status == http.StatusRequestEntityTooLarge {
		return errTooLarge
	}
	var body struct {
		Error *failure `json:"error"`
	}
	err := fmt.Errorf("%s answered %d %s", response.Request.URL.Host, status, http.StatusText(status))
	if json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&body) == nil && body.Error != nil && status != http.StatusUnauthorized {
		err = fmt.Errorf("%w: %w", err, body.Error)
	}
	switch {
	case isOutage(status, body.Error):
		return connectors.RetryAfter(err, retryafter.Delay(response.Header))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return connectors.Fatal(fmt.Errorf("%w; check auth and the user's rights", err))
	}
	return connectors.Fatal(fmt.Errorf("%w; check urls and pipeline", err))
}
