package krb

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/holdfast-sink/holdfast/config"
)

const plainConf = "[libdefaults]\ndefault_realm = A.TEST\ndns_lookup_kdc = false\n[realms]\nA.TEST = {\nkdc = 127.0.0.1:1\n}\n"

func write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestConfAsDistributionsShipIt(t *testing.T) {
	dir, parts := t.TempDir(), t.TempDir()
	write(t, parts, "realm.conf", "[realms]\n A.TEST = {\n  kdc = tcp/first.test\n }\n[domain_realm]\n .Brokers.test = B.TEST\n")
	write(t, parts, "realm.conf~", "[libdefaults]\n default_realm = OLD.TEST\n")
	text := "includedir " + parts + `
[logging]
[libdefaults]
	default_realm = A.TEST   # ours
	default_realm = LATER.TEST
	dns_lookup_kdc = off
	dns_canonicalize_hostname = fallback
	qualify_shortname = ""
	ticket_lifetime = 10h
	B.TEST = {
		clockskew = 1
	}
; a comment
[realms]
	A.TEST =
	{
		auth_to_local = RULE:[2:$1](^.{3}$)s/;//
		auth_to_local_names = {
			kdc = nobody
		}
		kdc = [::1]:750
	}
`
	for name, content := range map[string]string{"plain": text, "from Windows": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		conf, err := readConf(write(t, dir, "krb5.conf", content))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		d := conf.LibDefaults
		if d.DefaultRealm != "A.TEST" || d.DNSLookupKDC || d.TicketLifetime != 10*time.Hour || d.Clockskew != 5*time.Minute {
			t.Errorf("%s: %+v", name, d)
		}
		if len(conf.Realms) != 1 || !slices.Equal(conf.Realms[0].KDC, []string{"first.test:88", "[::1]:750"}) || conf.ResolveRealm("k1.brokers.test") != "B.TEST" {
			t.Errorf("%s: %+v, %v", name, conf.Realms, conf.DomainRealm)
		}
	}
}

func TestBadFilesNameTheRemedy(t *testing.T) {
	dir := t.TempDir()
	keys := func(name string, etype int32) []byte {
		table := keytab.New()
		err := table.AddEntry(name, "A.TEST", "hunter2", time.Now(), 1, etype)
		content, marshalErr := table.Marshal()
		if err != nil || marshalErr != nil {
			t.Fatal(err, marshalErr)
		}
		return content
	}
	good := keys("app", etypeID.AES128_CTS_HMAC_SHA1_96)
	for _, c := range []struct{ principal, conf, keytab, want string }{
		{"app", plainConf, string(good), ""},
		{"other", plainConf, string(good), `no key for other@A.TEST, only for ["app@A.TEST"]`},
		{"app", plainConf, string(good[:len(good)-3]), "is not a keytab, or is damaged"},
		{"app", plainConf, base64.StdEncoding.EncodeToString(good), "not base64"},
		{"app", plainConf, string(keys("app", etypeID.RC4_HMAC)), "has no AES key"},
		{"app@a.test", plainConf, string(good), "no kdc for the realm a.test"},
		{"app", "[libdefaults]\ndns_lookup_kdc = false\n", string(good), "write the principal as app@REALM"},
		{"app", plainConf + "}\n", string(good), "krb5.conf:8: each line must be"},
		{"app", plainConf + "[libdefaults]\nclockskew = soon\n", string(good), "clockskew = soon"},
		{"app", "include " + filepath.Join(dir, "krb5.conf"), string(good), "includes itself"},
		{"app", "includedir " + filepath.Join(dir, "missing"), string(good), "krb5.conf:1: open"},
	} {
		err := Check(&config.SASL{Principal: c.principal, Krb5Conf: write(t, dir, "krb5.conf", c.conf), Keytab: write(t, dir, "keytab", c.keytab)})
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\x05\x02")) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
