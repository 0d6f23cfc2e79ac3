// Package krb gets Kerberos tickets for brokers, and explains why it cannot.
//
// Each ticket comes from a new login, with the files read again. That picks up a rotated keytab, and
// works whether or not the realm's tickets are renewable.
package krb

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/holdfast-sink/holdfast/config"
)

// useMargin is how long a ticket must remain valid for it to be sent to a broker.
const useMargin = 10 * time.Second

// ErrNoKDC is the one failure that may pass without a change of settings.
var ErrNoKDC = errors.New("no Kerberos KDC answers; check the realm's kdc in krb5.conf, and the network")

var wantedKeyVersion = regexp.MustCompile(`matching key not found in keytab.* kvno: ([1-9]\d*) `)

// Ticket lets a principal log in to one broker.
type Ticket struct {
	Key types.EncryptionKey
	// These are by this host's clock.
	RenewAt, UseUntil time.Time

	ticket messages.Ticket
	owner  *client.Client // holds only the principal's name
}

// Token returns the first message of a login. A broker accepts each only once.
func (t *Ticket) Token() ([]byte, error) {
	token, err := spnego.NewKRB5TokenAPREQ(t.owner, t.ticket, t.Key, []int{gssapi.ContextFlagInteg, gssapi.ContextFlagConf}, nil)
	if err != nil {
		return nil, err
	}
	return token.Marshal()
}

// Check reads the files that cfg names. It does not touch the network.
func Check(cfg *config.SASL) error {
	_, err := newClient(cfg)
	return err
}

// Request asks the KDC for a ticket for the broker on host. Each KDC that is silent delays it by up to 10 seconds.
func Request(cfg *config.SASL, host string) (_ *Ticket, err error) {
	defer func() {
		// gokrb5 indexes into a KDC's answer without checking its length.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the KDC's answer is malformed: %v", cause)
		}
	}()
	user, err := newClient(cfg)
	if err != nil {
		return nil, err
	}
	defer user.Destroy() // a referral to another realm starts a goroutine
	name, home := user.Credentials.UserName(), user.Credentials.Domain()
	realm, service := cmp.Or(user.Config.ResolveRealm(host), home), cmp.Or(cfg.ServiceName, "kafka")+"/"+host

	asked := time.Now()
	granted, err := logIn(user)
	if err != nil {
		return nil, explain(err, cfg, name+"@"+home, "krbtgt/"+home)
	}
	for _, step := range path(home, realm, service) {
		_, answer, err := user.TGSREQGenerateAndExchange(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, step.service), step.realm, granted.Ticket, granted.DecryptedEncPart.Key, false)
		if err != nil {
			return nil, explain(err, cfg, name+"@"+home, step.service+"@"+step.realm)
		}
		granted = answer.KDCRepFields
	}
	terms := granted.DecryptedEncPart
	life := terms.EndTime.Sub(terms.AuthTime)
	return &Ticket{
		Key: terms.Key, RenewAt: asked.Add(life / 2), UseUntil: asked.Add(life - min(useMargin, life/4)),
		ticket: granted.Ticket, owner: client.NewWithPassword(name, home, "", user.Config),
	}, nil
}

type step struct{ realm, service string }

// path lists the tickets that lead from a login in home to a service.
func path(home, realm, service string) []step {
	if realm == home {
		return []step{{home, service}}
	}
	return []step{{home, "krbtgt/" + realm}, {realm, service}}
}

// logIn returns a ticket-granting ticket.
func logIn(user *client.Client) (messages.KDCRepFields, error) {
	realm := user.Credentials.Domain()
	request, err := messages.NewASReqForTGT(realm, user.Config, user.Credentials.CName())
	if err != nil {
		return messages.KDCRepFields{}, err
	}
	answer, err := user.ASExchange(realm, request, 0)
	// A keytab made from a password often has the right keys under a guessed version number.
	// Other clients accept that, but gokrb5 looks only for the number that the KDC states.
	if wanted := wantedKeyVersion.FindStringSubmatch(fmt.Sprint(err)); wanted != nil {
		version, _ := strconv.ParseUint(wanted[1], 10, 32)
		keys := user.Credentials.Keytab().Entries
		for i := range keys {
			keys[i].KVNO = uint32(version)
		}
		answer, err = user.ASExchange(realm, request, 0)
	}
	return answer.KDCRepFields, err
}

// explain names the remedy for an error of gokrb5, which gives the KDC's code only as text.
func explain(err error, cfg *config.SASL, principal, service string) error {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case says(krberror.NetworkingError), says("KDC_ERR_SVC_UNAVAILABLE"):
		return fmt.Errorf("%w: %w", ErrNoKDC, err)
	case says("KRB_AP_ERR_SKEW"), says("clock skew"), says("KDC_ERR_NEVER_VALID"):
		return errors.New("this host's clock is too far from the Kerberos KDC's; set both by NTP")
	case says("KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("the KDC does not know the principal %s; check kafka.sasl.principal", principal)
	case says("KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("the KDC does not know the service %s; check kafka.sasl.service_name, and that kafka.brokers has the hosts' names as in their principals", service)
	case says("KDC_ERR_CLIENT_REVOKED"), says("KDC_ERR_KEY_EXPIRED"), says("KDC_ERR_NAME_EXP"):
		return fmt.Errorf("the principal %s is locked or has expired, or its password has; have the realm's administrator restore it", principal)
	case says("KDC_ERR_ETYPE_NOSUPP"):
		return fmt.Errorf("the KDC has no AES key that suits for %s or %s; give both AES keys, and export their keytabs again", principal, service)
	case !says("KDC_ERR_PREAUTH_FAILED") && !says("KRB_AP_ERR_BAD_INTEGRITY") && !says(krberror.DecryptingError):
		return fmt.Errorf("asking the KDC for a ticket for %s as %s: %w", service, principal, err)
	case cfg.Keytab != "":
		return fmt.Errorf("the keys of %s in keytab %s are wrong or out of date; export it again", principal, cfg.Keytab)
	}
	return fmt.Errorf("wrong Kerberos password for %s; check kafka.sasl.password", principal)
}
