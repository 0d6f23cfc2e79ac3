//go:build real

package kafka

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/runtime/internal/krb"
)

const testRealm = "HOLDFAST.TEST"

type kdc struct {
	t         *testing.T
	dir, conf string
}

func startKDC(t *testing.T) kdc {
	dir := t.TempDir()
	k := kdc{t, dir, filepath.Join(dir, "krb5.conf")}
	t.Cleanup(func() { k.run("stop") })
	k.run("start")
	return k
}

func (k kdc) run(command string, args ...string) {
	k.t.Helper()
	script := filepath.Join(testenv.Root(), "test", "servers", "kdc.sh")
	if output, err := exec.Command(script, append([]string{command, k.dir}, args...)...).CombinedOutput(); err != nil {
		k.t.Fatalf("%v: %s", err, output)
	}
}

func (k kdc) admin(query string) { k.run("admin", testRealm, query) }

// keytab adds a principal, with these options of addprinc, and exports its keys.
func (k kdc) keytab(principal, options string) (path string) {
	path = filepath.Join(k.t.TempDir(), "keytab")
	k.admin("addprinc -randkey " + options + " " + principal)
	k.admin("ktadd -norandkey -k " + path + " " + principal)
	return path
}

func (k kdc) withKeytab(principal, keytab string) *config.SASL {
	return &config.SASL{Mechanism: "GSSAPI", Principal: principal, Keytab: keytab, Krb5Conf: k.conf}
}

func (k kdc) withPassword(principal, password, service string) *config.SASL {
	return &config.SASL{Mechanism: "GSSAPI", Principal: principal, Password: connectors.Secret(password), ServiceName: service, Krb5Conf: k.conf}
}

func kerberosLogins(t *testing.T, k kdc, addr string) {
	k.t = t
	k.admin("addprinc -pw hunter2 alice")
	k.admin("addprinc -pw hunter2 -requires_preauth trusting")
	k.admin("addprinc -pw hunter2 -allow_tix locked")
	k.admin("addprinc -randkey other/127.0.0.1")
	k.run("admin", "STAFF.TEST", "addprinc -pw hunter2 bob")
	stale := k.keytab("rotated", "")
	k.admin("cpw -randkey rotated")

	// As ktutil makes one from a password: with one of the principal's key types, and a guessed version.
	typed := keytab.New()
	must(t, typed.AddEntry("alice", testRealm, "hunter2", time.Now(), 7, etypeID.AES128_CTS_HMAC_SHA1_96))
	content, err := typed.Marshal()
	must(t, err)

	logins := map[string]login{
		"keytab":                    {sasl: k.withKeytab("app/host@"+testRealm, k.keytab("app/host", ""))},
		"keytab with SHA-2 keys":    {sasl: k.withKeytab("modern", k.keytab("modern", "-e aes256-sha2:normal"))},
		"keytab from a password":    {sasl: k.withKeytab("alice", writeFile(t, string(content)))},
		"password":                  {sasl: k.withPassword("alice", "hunter2", "")},
		"user of a trusted realm":   {sasl: k.withPassword("bob@STAFF.TEST", "hunter2", "")},
		"stale keytab":              {sasl: k.withKeytab("rotated", stale), fatal: "wrong or out of date"},
		"wrong password":            {sasl: k.withPassword("alice", "hunter22", ""), fatal: "wrong Kerberos password"},
		"wrong, without preauth":    {sasl: k.withPassword("trusting", "hunter22", ""), fatal: "wrong Kerberos password"},
		"unknown principal":         {sasl: k.withPassword("nobody", "hunter2", ""), fatal: "does not know the principal nobody@" + testRealm},
		"locked principal":          {sasl: k.withPassword("locked", "hunter2", ""), fatal: "is locked"},
		"unknown service":           {sasl: k.withPassword("alice", "hunter2", "kafak"), fatal: "does not know the service kafak/127.0.0.1@" + testRealm},
		"ticket of another service": {sasl: k.withPassword("alice", "hunter2", "other"), fatal: "the broker refused the Kerberos ticket"},
	}
	for name, l := range logins {
		l.addr = addr
		logins[name] = l
	}
	tryLogins(t, logins)

	k.run("start", "-T", "900")
	defer k.run("start")
	tryLogins(t, map[string]login{
		"clock skew":                  {addr: addr, sasl: k.withPassword("alice", "hunter2", ""), fatal: "clock is too far"},
		"clock skew, without preauth": {addr: addr, sasl: k.withPassword("trusting", "hunter2", ""), fatal: "clock is too far"},
	})
}

// ticketsExpire takes the KDC away for longer than a ticket lasts, and rotates the keytab meanwhile.
func ticketsExpire(t *testing.T, k kdc, addr string) {
	k.t = t
	path := k.keytab("expiring", "-maxlife 4s")
	c := login{addr: addr, sasl: k.withKeytab("expiring", path)}.client(t)
	logIn := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cn, err := c.connect(ctx, addr, time.Minute)
		if err == nil {
			cn.close()
		}
		return err
	}
	must(t, logIn())
	k.run("stop")
	var err error
	testenv.Eventually(t, "the ticket to run out", func() bool { err = logIn(); return err != nil })
	if !errors.Is(err, krb.ErrNoKDC) || IsFatal(err) {
		t.Fatalf("without a KDC: %v (fatal: %t)", err, IsFatal(err))
	}
	k.admin("ktadd -k " + path + " expiring")
	k.admin("modprinc -maxlife 1h expiring")
	k.run("start")
	must(t, logIn(), logIn(), logIn())
	log, err := os.ReadFile(filepath.Join(k.dir, "kdc.log"))
	must(t, err)
	if tickets := strings.Count(string(log), "expiring@"+testRealm+" for kafka/"); tickets != 1 {
		t.Errorf("three logins took %d tickets", tickets)
	}

	// Past half of its life, a ticket still serves, and is replaced without a login having to wait.
	mechanism := c.sasl.(*kerberos)
	held, err := mechanism.ticket(t.Context(), "127.0.0.1")
	must(t, err)
	held.RenewAt = time.Now()
	k.run("stop")
	must(t, logIn())
	k.run("start")
	testenv.Eventually(t, "a new ticket", func() bool {
		ticket, err := mechanism.ticket(t.Context(), "127.0.0.1")
		return err == nil && ticket != held
	})
}
