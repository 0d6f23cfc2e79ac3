package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/retryafter"
)

// tokens keeps one OAuth2 token for all requests.
type tokens struct {
	grant         clientcredentials.Config
	client        *http.Client
	hidden        secrets
	renewStatuses []int

	// lock guards current. It is a channel so that a cancelled write can stop waiting.
	lock    chan struct{}
	current *oauth2.Token
}

func newTokens(settings *OAuth2, client *http.Client, hidden secrets) *tokens {
	grant := clientcredentials.Config{
		ClientID:       settings.ClientID,
		ClientSecret:   string(settings.ClientSecret),
		TokenURL:       settings.TokenURL,
		Scopes:         settings.Scopes,
		EndpointParams: url.Values{},
		// By default the library tries the other style after any failure, which
		// can make an outage look like wrong credentials.
		AuthStyle: oauth2.AuthStyleInHeader,
	}
	if settings.ClientAuth == "body" {
		grant.AuthStyle = oauth2.AuthStyleInParams
	}
	for name, value := range settings.Params {
		grant.EndpointParams.Set(name, string(value))
	}
	t := &tokens{grant: grant, client: client, hidden: hidden, renewStatuses: settings.RenewStatuses, lock: make(chan struct{}, 1)}
	if t.renewStatuses == nil {
		t.renewStatuses = []int{http.StatusUnauthorized}
	}
	return t
}

// renewsAt reports whether a status may mean that the token has expired.
func (t *tokens) renewsAt(status int) bool { return slices.Contains(t.renewStatuses, status) }

// get returns a token that has not expired. refused is the token that the
// receiver has just turned down, if any. It is replaced only if it is still the
// current one, so requests that were refused together share one renewal.
func (t *tokens) get(ctx context.Context, refused *oauth2.Token) (*oauth2.Token, error) {
	select {
	case t.lock <- struct{}{}:
		defer func() { <-t.lock }()
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for an OAuth2 token: %w", ctx.Err())
	}
	if t.current == refused || !t.current.Valid() {
		var err error
		if t.current, err = t.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client)); err != nil {
			return nil, t.classify(err)
		}
	}
	return t.current, nil
}

// classify never rejects, since no record is at fault.
func (t *tokens) classify(err error) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return unreachable("get an OAuth2 token", err, t.hidden)
	}
	// The body is left out, as it might hold a token that is not known here.
	code := answer.Response.StatusCode
	cause := errors.New(t.hidden.quote(fmt.Appendf(nil, "the OAuth2 token endpoint answered %d %s %s", code, answer.ErrorCode, answer.ErrorDescription)))
	if code >= 500 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests ||
		answer.ErrorCode == "temporarily_unavailable" || answer.ErrorCode == "server_error" {
		return connectors.RetryAfter(cause, retryafter.Delay(answer.Response.Header))
	}
	return connectors.Fatal(fmt.Errorf("%w; check token_url, client_id, client_secret, client_auth and scopes under auth.oauth2", cause))
}
