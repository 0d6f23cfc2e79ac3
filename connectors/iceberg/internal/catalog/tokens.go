package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/holdfast-sink/holdfast/connectors"
)

// tokens keeps one OAuth2 token for all requests. A nil one has no token.
type tokens struct {
	grant  *clientcredentials.Config
	client *http.Client

	// lock guards current. It is a channel so that a cancelled call can stop waiting.
	lock    chan struct{}
	current *oauth2.Token
}

// get returns a token that has not expired, and gets a new one in place of refused.
func (t *tokens) get(ctx context.Context, refused string) (string, error) {
	if t == nil {
		return "", nil
	}
	select {
	case t.lock <- struct{}{}:
		defer func() { <-t.lock }()
	case <-ctx.Done():
		return "", fmt.Errorf("wait for an OAuth2 token: %w", ctx.Err())
	}
	if !t.current.Valid() || t.current.AccessToken == refused {
		var err error
		if t.current, err = t.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client)); err != nil {
			return "", fmt.Errorf("get an OAuth2 token: %w", explainGrant(err))
		}
	}
	return t.current.AccessToken, nil
}

// explainGrant leaves out the answer's body, which might hold a token.
func explainGrant(err error) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return unreachable(err)
	}
	status := answer.Response.StatusCode
	err = fmt.Errorf("the endpoint answered %d %.100s", status, answer.ErrorCode)
	if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return err
	}
	return connectors.Fatal(fmt.Errorf("%w; check catalog.auth.oauth2", err))
}
