package krb

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxIncludeDepth = 8

var (
	// includedName matches the files that includedir reads, which leaves out editors' backups.
	includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
	include      = regexp.MustCompile(`^(include|includedir)\s+([^=\s].*)$`)
	comment      = regexp.MustCompile(`(^|\s)[#;].*`)

	usedDefaults = []string{"default_realm", "dns_lookup_kdc", "udp_preference_limit", "clockskew", "ticket_lifetime"}
)

// confReader gathers the few settings of a krb5.conf that a client needs. gokrb5 cannot be given the
// file itself: it ignores includes, and fails on nested blocks and on values that distributions ship.
type confReader struct {
	defaults map[string]string
	kdcs     map[string][]string // by realm
	domains  krbconfig.DomainRealm
}

// readConf reads a list of files, separated as in KRB5_CONFIG. The first value of a setting wins.
func readConf(files string) (*krbconfig.Config, error) {
	r := confReader{defaults: map[string]string{}, kdcs: map[string][]string{}, domains: krbconfig.DomainRealm{}}
	for _, path := range filepath.SplitList(files) {
		if err := r.readFile(path, 0); err != nil {
			return nil, err
		}
	}
	setOnce(r.defaults, "dns_lookup_kdc", "true") // as in MIT Kerberos
	text := "[libdefaults]\n"
	for _, key := range usedDefaults {
		if value, ok := r.defaults[key]; ok {
			text += key + " = " + value + "\n"
		}
	}
	conf, err := krbconfig.NewFromString(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files, err)
	}
	conf.DomainRealm = r.domains
	for realm, kdcs := range r.kdcs {
		conf.Realms = append(conf.Realms, krbconfig.Realm{Realm: realm, KDC: kdcs})
	}
	return conf, nil
}

func (r *confReader) readFile(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes are nested more than %d deep; check for a file that includes itself", path, maxIncludeDepth)
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return err
	}
	var within []string // the section, and the blocks that are open in it
	var lastKey string
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		key, value, isSetting := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.Trim(value, " \t\"")
		switch included := include.FindStringSubmatch(line); {
		case included != nil:
			if err := r.include(included[2], included[1] == "includedir", depth+1); err != nil {
				return fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
		case strings.HasPrefix(line, "["):
			within = []string{strings.Trim(line, "[]* \t")}
		case line == "" || within == nil:
		case line == "{":
			within = append(within, lastKey)
		case value == "{":
			within = append(within, key)
		case line[0] == '}' && len(within) > 1:
			within = within[:len(within)-1]
		case !isSetting || strings.HasPrefix(value, "{"):
			return fmt.Errorf("%s:%d: each line must be a [section], key = value, key = { or a } that closes one", path, i+1)
		case value == "":
			lastKey = key
		default:
			r.set(within, key, value)
		}
	}
	return nil
}

func (r *confReader) include(path string, isDir bool, depth int) error {
	if !isDir {
		return r.readFile(path, depth)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && includedName.MatchString(entry.Name()) {
			err = r.readFile(filepath.Join(path, entry.Name()), depth)
		}
	}
	return err
}

func (r *confReader) set(within []string, key, value string) {
	switch {
	case slices.Equal(within, []string{"libdefaults"}):
		if truth, ok := map[string]string{"on": "true", "off": "false"}[strings.ToLower(value)]; ok {
			value = truth
		}
		setOnce(r.defaults, key, value)
	case slices.Equal(within, []string{"domain_realm"}):
		setOnce(r.domains, strings.ToLower(key), value)
	case len(within) == 2 && within[0] == "realms" && key == "kdc":
		addr := strings.TrimPrefix(strings.TrimPrefix(value, "tcp/"), "udp/")
		if _, _, err := net.SplitHostPort(addr); err != nil {
			addr = net.JoinHostPort(strings.Trim(addr, "[]"), "88")
		}
		r.kdcs[within[1]] = append(r.kdcs[within[1]], addr)
	}
}

func setOnce(settings map[string]string, key, value string) {
	if _, ok := settings[key]; !ok {
		settings[key] = value
	}
}
