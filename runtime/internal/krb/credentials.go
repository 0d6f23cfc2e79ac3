package krb

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/holdfast-sink/holdfast/config"
)

// aesTypes are the encryption types in use. The older ones are broken, and gokrb5 lacks their GSSAPI tokens.
var aesTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// newClient reads the files that cfg names.
func newClient(cfg *config.SASL) (*client.Client, error) {
	files := cmp.Or(cfg.Krb5Conf, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	conf, err := readConf(files)
	if err != nil {
		return nil, fmt.Errorf("krb5_conf: %w", err)
	}
	name, realm, _ := strings.Cut(cfg.Principal, "@")
	if realm = cmp.Or(realm, conf.LibDefaults.DefaultRealm); realm == "" {
		return nil, fmt.Errorf("%s has no default_realm; write the principal as %s@REALM", files, name)
	}
	if !conf.LibDefaults.DNSLookupKDC {
		if _, _, err := conf.GetKDCs(realm, true); err != nil {
			return nil, fmt.Errorf("%s has no kdc for the realm %s, and dns_lookup_kdc is off; add one, or check the realm and its case", files, realm)
		}
	}
	conf.LibDefaults.DefaultTktEnctypeIDs, conf.LibDefaults.DefaultTGSEnctypeIDs = aesTypes, aesTypes
	noFAST := client.DisablePAFXFAST(true) // gokrb5 takes Active Directory's answer to it for an error
	if cfg.Keytab == "" {
		return client.NewWithPassword(name, realm, string(cfg.Password), conf, noFAST), nil
	}
	keys, err := readKeytab(cfg.Keytab, name+"@"+realm)
	if err != nil {
		return nil, err
	}
	// The KDC answers in the first type that it has a key of, so those in the keytab go first.
	held := map[int32]bool{}
	for _, entry := range keys.Entries {
		held[entry.Key.KeyType] = true
	}
	var first, rest []int32
	for _, id := range aesTypes {
		if held[id] {
			first = append(first, id)
		} else {
			rest = append(rest, id)
		}
	}
	if len(first) == 0 {
		return nil, fmt.Errorf("keytab %s has no AES key for %s@%s; export it again with one", cfg.Keytab, name, realm)
	}
	conf.LibDefaults.DefaultTktEnctypeIDs = append(first, rest...)
	return client.NewWithKeytab(name, realm, keys, conf, noFAST), nil
}

// readKeytab returns the newest keys of one principal.
func readKeytab(path, principal string) (*keytab.Keytab, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("keytab: %w", err)
	}
	all, newest := keytab.New(), keytab.New()
	if all.Unmarshal(content) != nil { // its error may quote the keys
		return nil, fmt.Errorf("%s is not a keytab, or is damaged; it must be the binary file, not base64", path)
	}
	var others []string
	var version uint32
	for _, entry := range all.Entries {
		switch {
		case entry.Principal.String() != principal:
			others = append(others, entry.Principal.String())
		case entry.KVNO > version:
			version, newest.Entries = entry.KVNO, append(newest.Entries[:0], entry)
		case entry.KVNO == version:
			newest.Entries = append(newest.Entries, entry)
		}
	}
	if len(newest.Entries) == 0 {
		slices.Sort(others)
		return nil, fmt.Errorf("keytab %s has no key for %s, only for %q; check the principal", path, principal, slices.Compact(others))
	}
	return newest, nil
}
