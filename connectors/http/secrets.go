package http

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/internal/redact"
)

const (
	// maxQuoted is how much of a response an error shows.
	maxQuoted = 512
	// A path segment of minPathSecret bytes or more is taken for a token, as in a webhook's URL.
	minPathSecret = 16
)

// secrets are texts that a receiver may echo, and that no error may show.
type secrets []string

func secretsOf(c Config, target *url.URL) secrets {
	hidden := secrets{}.withURL(target).with(string(c.Auth.BearerToken))
	for name, value := range c.Headers {
		if !strings.EqualFold(name, "Content-Type") && !strings.EqualFold(name, "Accept") {
			_, credential, _ := strings.Cut(string(value), " ")
			hidden = hidden.with(string(value), credential)
		}
	}
	if basic := c.Auth.Basic; basic != nil {
		hidden = hidden.withLogin(basic.Username, string(basic.Password))
	}
	if grant := c.Auth.OAuth2; grant != nil {
		secret := string(grant.ClientSecret)
		hidden = hidden.with(secret).withLogin(url.QueryEscape(grant.ClientID), url.QueryEscape(secret))
		for _, value := range grant.Params {
			hidden = hidden.with(string(value))
		}
		if endpoint, err := url.Parse(grant.TokenURL); err == nil {
			hidden = hidden.withURL(endpoint)
		}
	}
	return hidden
}

func (s secrets) with(texts ...string) secrets { return slices.Concat(s, texts) }

// withTemplates adds the templates' fixed text. Any word of it may be a token, which a receiver
// can echo without the rest.
func (s secrets) withTemplates(l *layout) secrets {
	var fixed []string
	plain := slices.Collect(maps.Values(l.headers))
	if l.perRecord() {
		plain = slices.AppendSeq(plain, maps.Values(l.content.form))
		if l.content.body != nil {
			fixed = l.content.body.Fixed(l.content.syntax)
		}
	}
	for _, t := range plain {
		fixed = append(fixed, t.Fixed(template.Plain)...)
	}
	return s.with(fixed...).with(strings.FieldsFunc(strings.Join(fixed, " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`"'<>=&:;,`, r)
	})...)
}

func (s secrets) withLogin(user, password string) secrets {
	return s.with(password, basicCredential(user, password))
}

func (s secrets) withURL(u *url.URL) secrets {
	if u.User != nil {
		password, _ := u.User.Password()
		s = s.withLogin(u.User.Username(), password).with(u.User.Username())
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		raw := pair[strings.IndexByte(pair, '=')+1:]
		plain, _ := url.QueryUnescape(raw)
		s = s.with(raw, plain)
	}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if len(segment) >= minPathSecret {
			s = s.with(segment)
		}
	}
	return s
}

// quote makes a response fit for an error: one short line with no secrets.
func (s secrets) quote(body []byte) string {
	text := redact.NewMasker(s).Replace(string(body))
	if len(text) > maxQuoted {
		text = text[:maxQuoted] + "..."
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}

func basicCredential(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}
