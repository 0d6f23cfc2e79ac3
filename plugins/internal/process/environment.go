package process

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/redact"
)

// basics are the variables that every plugin gets.
var basics = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "TZDIR", "ZONEINFO", "LANG", "LANGUAGE", "LC_*",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
	"GODEBUG", "GOMAXPROCS", "GOTRACEBACK", "GORACE",
}

var secretName = regexp.MustCompile(`(?i)(SECRET|PASSWORD|TOKEN|KEY)$`)

// Environment returns the basic variables and the granted ones. A grant is a
// name, a prefix followed by *, or NAME=value.
func Environment(grants []string) []string {
	patterns := slices.Concat(basics, grants)
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
		})
	})
	for _, grant := range grants {
		if strings.Contains(grant, "=") {
			env = append(env, grant) // os/exec lets the last of a name win
		}
	}
	return env
}

func secretsIn(env []string) (secrets []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if secretName.MatchString(name) {
			secrets = append(secrets, value)
		}
		secrets = append(secrets, redact.Embedded(value)...)
	}
	return secrets
}
