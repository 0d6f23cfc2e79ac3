// Package redact masks secrets in text that others wrote, such as a plugin's
// output or a server's response.
package redact

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	mask = "********"
	// Shorter secrets are not masked. That would garble messages, and the garbling would reveal the
	// secret.
	minSecret = 4
)

// embeddedSecret finds the part of a URL, a connection string or an
// Authorization header that a library might print on its own.
var embeddedSecret = regexp.MustCompile(`://[^:/@\s]*:(\S+)@|(?i:password)\s*=\s*(?:'([^']*)'|([^\s&;]+))|^(?i:bearer|basic|token|apikey) +(\S+)$`)

// Embedded returns the passwords and tokens inside a longer text.
func Embedded(text string) (found []string) {
	for _, match := range embeddedSecret.FindAllStringSubmatch(text, -1) {
		part := cmp.Or(match[1:]...)
		found = append(found, part)
		if plain, err := url.PathUnescape(part); err == nil {
			found = append(found, plain)
		}
	}
	return found
}

// NewMasker returns a replacer that masks each secret, also as it looks once quoted, escaped or
// split into lines.
func NewMasker(secrets []string) *strings.Replacer {
	var forms, parts []string
	for _, secret := range secrets {
		parts = append(parts, Embedded(secret)...)
	}
	for _, secret := range slices.Concat(secrets, parts) {
		quoted := strconv.Quote(secret)
		encoded, _ := json.Marshal(secret)
		forms = append(forms, secret, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]),
			url.QueryEscape(secret), url.PathEscape(secret))
		for line := range strings.Lines(secret) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	// The longest go first. If one secret is a prefix of another, masking the short one first would
	// leave the rest of the long one visible.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		if len(form) >= minSecret {
			pairs = append(pairs, form, mask)
		}
	}
	return strings.NewReplacer(pairs...)
}
