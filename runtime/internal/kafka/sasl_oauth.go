package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/holdfast-sink/holdfast/config"
)

// What RFC 7628 allows between the separators of a client's first message.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[\x20-\x7e\t\r\n]+$`)
	tokenText      = regexp.MustCompile(`^[\x21-\x7e]+$`)
)

// loginMargin is how long a token must remain valid for it to be sent to a broker.
const loginMargin = 10 * time.Second

// bearer is the OAUTHBEARER mechanism.
type bearer struct {
	file       string
	endpoint   *clientcredentials.Config
	extensions string
	granted    atomic.Pointer[grant]
}

type grant struct {
	token   string
	renewAt time.Time
	expires time.Time
}

func newBearer(cfg *config.SASL) (sasl.Mechanism, error) {
	if (cfg.TokenFile == "") == (cfg.TokenURL == "") {
		return nil, errors.New("OAUTHBEARER needs one of token_file and token_url")
	}
	b := &bearer{file: cfg.TokenFile}
	for _, name := range slices.Sorted(maps.Keys(cfg.Extensions)) {
		if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(cfg.Extensions[name]) {
			return nil, fmt.Errorf("extension %q is not allowed: a name is letters only and not auth, and a value is printable ASCII", name)
		}
		b.extensions += name + "=" + cfg.Extensions[name] + "\x01"
	}
	if b.file != "" {
		_, err := b.readFile()
		return b, err
	}
	b.endpoint = &clientcredentials.Config{
		TokenURL: cfg.TokenURL, ClientID: cfg.ClientID, ClientSecret: string(cfg.ClientSecret), Scopes: cfg.Scopes,
	}
	return b, nil
}

func (b *bearer) Name() string { return "OAUTHBEARER" }

func (b *bearer) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	token, err := b.token(ctx)
	if err != nil {
		return nil, nil, err
	}
	return bearerVerdict{}, bearerMessage(token, b.extensions), nil
}

func bearerMessage(token, extensions string) []byte {
	return []byte("n,,\x01auth=Bearer " + token + "\x01" + extensions + "\x01")
}

// bearerVerdict reads the broker's answer to a token, which is empty unless it refuses the token.
type bearerVerdict struct{}

func (bearerVerdict) Next(_ context.Context, challenge []byte) (bool, []byte, error) {
	if len(challenge) > 0 {
		return false, nil, fmt.Errorf("the broker says %.200s", challenge)
	}
	return true, nil, nil
}

func (b *bearer) refused(cause error) error {
	b.granted.Store(nil)
	return fatalf("the broker refused the OAUTHBEARER token; check its expiry, audience and scopes: %w", cause)
}

func (b *bearer) token(ctx context.Context) (string, error) {
	if b.file != "" {
		return b.readFile()
	}
	held := b.granted.Load()
	if held != nil && time.Now().Before(held.renewAt) {
		return held.token, nil
	}
	fresh, err := b.request(ctx)
	if err != nil {
		if held != nil && time.Until(held.expires) > loginMargin {
			return held.token, nil
		}
		return "", err
	}
	b.granted.Store(fresh)
	return fresh.token, nil
}

func (b *bearer) readFile() (string, error) {
	content, err := os.ReadFile(b.file)
	if err != nil {
		return "", fmt.Errorf("reading token_file: %w", err)
	}
	token := strings.TrimSpace(string(content))
	if !tokenText.MatchString(token) {
		return "", fmt.Errorf("token_file %s must hold one token and nothing else", b.file)
	}
	return token, nil
}

// request asks for a token. Its errors leave out the URL and the answer's body, which may hold secrets.
func (b *bearer) request(ctx context.Context) (*grant, error) {
	token, err := b.endpoint.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		switch refusal.Response.StatusCode {
		case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
			return nil, fatalf("kafka.sasl.token_url refused the client (%s, error %.40q); check client_id, client_secret and scopes",
				refusal.Response.Status, refusal.ErrorCode)
		}
		return nil, fmt.Errorf("kafka.sasl.token_url answered %s", refusal.Response.Status)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("asking kafka.sasl.token_url for a token: %w", err)
	}
	if !tokenText.MatchString(token.AccessToken) {
		return nil, errors.New("kafka.sasl.token_url gave a token with spaces or control characters")
	}
	// A token is renewed at half of its lifetime. One with no expiry is due at once, so it serves
	// only one connection.
	now := time.Now()
	return &grant{token: token.AccessToken, renewAt: now.Add(token.Expiry.Sub(now) / 2), expires: token.Expiry}, nil
}
