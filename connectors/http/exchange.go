package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/holdfast-sink/holdfast/connectors"
)

// A response's body is read only to quote it and to reuse the connection.
const (
	maxResponse     = 64 << 10
	maxResponseWait = 2 * time.Second
)

// message is one request, which may be sent more than once.
type message struct {
	url, key string
	header   http.Header
	body     []byte
	witness  bool
	// mayBeStored is set if the receiver may have stored the request: it was sent, and not clearly
	// refused.
	mayBeStored bool
}

func (s *sink) deliver(ctx context.Context, out *message) error {
	var token *oauth2.Token
	for renewed := false; ; renewed = true {
		var err error
		if s.tokens != nil {
			if token, err = s.tokens.get(ctx, token); err != nil {
				return err
			}
		}
		// If its connection dies, net/http itself resends a request that has an Idempotency-Key.
		// Counting the connections shows whether it did.
		var sends atomic.Int32
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sends.Add(1) }})
		status, err := s.exchange(traced, out, token)

		class, _ := connectors.Classify(err)
		stale := s.tokens != nil && s.tokens.renewsAt(status)
		refused := stale || class == connectors.ClassReject || status == http.StatusTooManyRequests
		if sends.Load() > 1 || sends.Load() == 1 && !refused {
			out.mayBeStored = true
		}
		if !stale || renewed {
			return err
		}
	}
}

func (s *sink) exchange(ctx context.Context, out *message, token *oauth2.Token) (status int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, s.method, out.url, bytes.NewReader(out.body))
	if err != nil {
		return 0, connectors.Fatal(errors.New("url does not give a valid URL once its placeholders are filled; check each % in it"))
	}
	s.setHeaders(request, out, token)

	response, err := s.client.Do(request)
	if err != nil {
		s.requests.Add(1, "none")
		return 0, unreachable(s.label, err, s.hiddenWith(token))
	}
	s.requests.Add(1, strconv.Itoa(response.StatusCode))
	defer response.Body.Close()
	if response.StatusCode/100 == 2 && response.Body == http.NoBody {
		return response.StatusCode, nil
	}
	// The status decides the outcome, so do not wait long for a body that never ends.
	defer time.AfterFunc(maxResponseWait, cancel).Stop()
	body := io.LimitReader(response.Body, maxResponse)
	if response.StatusCode/100 == 2 {
		_, _ = io.Copy(io.Discard, body)
		return response.StatusCode, nil
	}
	text, _ := io.ReadAll(body)
	cause := fmt.Sprintf("%s answered %d %s", s.label, response.StatusCode, http.StatusText(response.StatusCode))
	if quoted := s.hiddenWith(token).quote(text); quoted != "" {
		cause += ": " + quoted
	}
	if token != nil && response.StatusCode == http.StatusForbidden && !s.tokens.renewsAt(response.StatusCode) {
		cause += "; if that means an expired token, add 403 to auth.oauth2.renew_statuses"
	}
	return response.StatusCode, s.statuses.classify(response, out.witness, errors.New(cause))
}

func (s *sink) setHeaders(request *http.Request, out *message, token *oauth2.Token) {
	request.Header, request.Host = s.header, cmp.Or(s.header.Get("Host"), request.Host)
	if len(out.header) == 0 && out.key == "" && token == nil {
		return // net/http only reads the headers, so requests can share them
	}
	request.Header = maps.Clone(s.header)
	maps.Copy(request.Header, out.header)
	if out.key != "" {
		request.Header.Set(idempotencyKey, out.key)
	}
	if token != nil {
		token.SetAuthHeader(request)
	}
}

func (s *sink) hiddenWith(token *oauth2.Token) secrets {
	if token == nil {
		return s.hidden
	}
	return s.hidden.with(token.AccessToken)
}
