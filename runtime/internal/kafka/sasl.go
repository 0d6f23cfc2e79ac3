package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/krb"
)

// refusable is a mechanism that holds a token or a ticket.
type refusable interface {
	// refused drops what the broker has refused, and explains the refusal.
	refused(cause error) error
}

func newMechanism(cfg *config.SASL, log *slog.Logger) (sasl.Mechanism, error) {
	if cfg == nil {
		return nil, nil
	}
	switch cfg.Mechanism {
	case "PLAIN":
		return plain.Mechanism{Username: cfg.Username, Password: string(cfg.Password)}, nil
	case "SCRAM-SHA-256":
		return newSCRAM(scram.SHA256, cfg)
	case "SCRAM-SHA-512":
		return newSCRAM(scram.SHA512, cfg)
	case "OAUTHBEARER":
		return newBearer(cfg)
	case "GSSAPI":
		return &kerberos{cfg: cfg, log: log, tickets: map[string]*krb.Ticket{}}, CheckSASLFiles(cfg)
	case "AWS_MSK_IAM":
		return &mskIAM{cfg: cfg}, nil
	}
	return nil, fmt.Errorf("unknown mechanism %q; use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM", cfg.Mechanism)
}

func newSCRAM(algorithm scram.Algorithm, cfg *config.SASL) (sasl.Mechanism, error) {
	mechanism, err := scram.Mechanism(algorithm, cfg.Username, string(cfg.Password))
	if err != nil {
		// The library's error quotes the password.
		return nil, errors.New("the username or password has a character that SCRAM forbids, such as a control character")
	}
	return mechanism, nil
}

// authenticate logs in, and records when the SASL session expires. The pool replaces the connection
// before then, so re-authentication (KIP-368) is not needed.
func (c *Client) authenticate(ctx context.Context, cn *conn, addr string) error {
	name := c.sasl.Name()
	offer, err := roundTrip[*saslhandshake.Response](cn, &saslhandshake.Request{Mechanism: name})
	if err != nil {
		return fmt.Errorf("SASL handshake: %w", err)
	}
	switch kafkago.Error(offer.ErrorCode) {
	case 0:
	case kafkago.UnsupportedSASLMechanism:
		return fatalf("the broker does not offer SASL %s; set kafka.sasl.mechanism to one of: %s", name, strings.Join(offer.Mechanisms, ", "))
	case kafkago.IllegalSASLState:
		return fatalf("the port does not use SASL; remove kafka.sasl or use the broker's SASL port")
	default:
		return fmt.Errorf("SASL handshake: %w", codeError(offer.ErrorCode, ""))
	}

	// Start may call a token endpoint or a KDC. It gets half of the timeout, so that if that hangs
	// there is still time to log in with the cached token.
	starting, cancel := context.WithTimeout(ctx, c.cfg.RequestTimeout/2)
	defer cancel()
	host, _, _ := net.SplitHostPort(addr)
	session, message, err := c.sasl.Start(sasl.WithMetadata(starting, &sasl.Metadata{Host: host}))
	if err != nil {
		return err
	}
	for done := false; !done; {
		sent := time.Now()
		answer, err := roundTrip[*saslauthenticate.Response](cn, &saslauthenticate.Request{AuthBytes: message})
		if err != nil {
			return fmt.Errorf("SASL %s authentication was cut short; if this lasts, check the credentials in kafka.sasl: %w", name, err)
		}
		if err := codeError(answer.ErrorCode, answer.ErrorMessage); err != nil {
			if errors.Is(err, kafkago.SASLAuthenticationFailed) {
				return c.badCredentials(err)
			}
			return err
		}
		if answer.SessionLifetimeMs > 0 {
			const longest = 24 * time.Hour // also keeps the product below from overflowing
			lifetime := time.Duration(min(answer.SessionLifetimeMs, longest.Milliseconds())) * time.Millisecond
			cn.retireAt = sent.Add(lifetime * 3 / 4)
		}
		if done, message, err = session.Next(ctx, answer.AuthBytes); err != nil {
			return c.badCredentials(err)
		}
	}
	return nil
}

func (c *Client) badCredentials(cause error) error {
	if mechanism, ok := c.sasl.(refusable); ok {
		return mechanism.refused(cause)
	}
	return fatalf("wrong username or password for SASL %s as %q; check kafka.sasl: %w", c.sasl.Name(), c.cfg.SASL.Username, cause)
}
