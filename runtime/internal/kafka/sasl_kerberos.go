package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/sync/singleflight"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/krb"
)

// noSecurityLayer is a bit in the first byte of RFC 4752's last two messages. Kafka uses no other layer.
const noSecurityLayer = 1

// kerberos is the GSSAPI mechanism.
type kerberos struct {
	cfg    *config.SASL
	log    *slog.Logger
	asking singleflight.Group // by host

	mu      sync.Mutex
	tickets map[string]*krb.Ticket // by host
}

// CheckSASLFiles reads the keytab and the krb5.conf that cfg names, if it does. It does not touch the network.
func CheckSASLFiles(cfg *config.SASL) error {
	if cfg == nil || cfg.Mechanism != "GSSAPI" {
		return nil
	}
	return krb.Check(cfg)
}

func (k *kerberos) Name() string { return "GSSAPI" }

func (k *kerberos) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	ticket, err := k.ticket(ctx, strings.ToLower(sasl.MetadataFromContext(ctx).Host))
	if err != nil {
		return nil, nil, err
	}
	token, err := ticket.Token()
	return &gssSession{key: ticket.Key}, token, err
}

// ticket returns a ticket for a broker. One that is past half of its life is replaced in the
// background, so a KDC that is down holds up no login until the ticket has run out.
func (k *kerberos) ticket(ctx context.Context, host string) (*krb.Ticket, error) {
	k.mu.Lock()
	held := k.tickets[host]
	k.mu.Unlock()
	usable := held != nil && time.Now().Before(held.UseUntil)
	if usable && time.Now().Before(held.RenewAt) {
		return held, nil
	}
	answer := k.asking.DoChan(host, func() (any, error) {
		fresh, err := krb.Request(k.cfg, host)
		if err == nil {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.tickets[host] = fresh
		} else if usable {
			k.log.Warn("could not renew a Kerberos ticket", "broker", host, "good_until", held.UseUntil, "error", err)
		}
		return fresh, err
	})
	if usable {
		return held, nil
	}
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", krb.ErrNoKDC, ctx.Err())
	case result := <-answer:
		if result.Err != nil && !errors.Is(result.Err, krb.ErrNoKDC) {
			return nil, &fatalError{result.Err}
		}
		return result.Val.(*krb.Ticket), result.Err
	}
}

func (k *kerberos) refused(cause error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.tickets)
	return fatalf("the broker refused the Kerberos ticket of %s; check kafka.sasl.service_name, that the clocks agree, "+
		"and the broker's keytab and sasl.kerberos.principal.to.local.rules: %w", k.cfg.Principal, cause)
}

// gssSession is the rest of a login, once the ticket has been sent (RFC 4752). The broker offers its
// security layers, signed with the ticket's key, which proves that it could read the ticket.
type gssSession struct {
	key     types.EncryptionKey
	replied bool
}

func (s *gssSession) Next(_ context.Context, challenge []byte) (done bool, reply []byte, err error) {
	if s.replied {
		return true, nil, nil
	}
	var offer gssapi.WrapToken
	if err := offer.Unmarshal(challenge, true); err != nil {
		return false, nil, fmt.Errorf("its answer is not a GSSAPI token: %w", err)
	}
	if signed, _ := offer.Verify(s.key, keyusage.GSSAPI_ACCEPTOR_SEAL); !signed {
		return false, nil, errors.New("its answer is not signed with the ticket's key")
	}
	if len(offer.Payload) == 0 || offer.Payload[0]&noSecurityLayer == 0 {
		return false, nil, errors.New("it insists on a SASL security layer")
	}
	choice, err := gssapi.NewInitiatorWrapToken([]byte{noSecurityLayer, 0, 0, 0}, s.key)
	if err != nil {
		return false, nil, err
	}
	s.replied = true
	reply, err = choice.Marshal()
	return false, reply, err
}
