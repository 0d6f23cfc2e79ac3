package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/origin"
)

// reference is a setting whose text has a ${...} in it.
type reference struct {
	path            []string
	typed, expanded string
}

// mayBeSecret reports whether what a reference brings in should not be shown. Its path
// starts inside a connector. An expression has no type that could mark a secret in it.
func mayBeSecret(path []string, typed string) bool {
	switch {
	case len(path) < 2:
		return false
	case path[0] == "transforms":
		return true
	case path[0] == "kafka", path[1] == "config":
		return strings.Contains(typed, "${file:")
	}
	return path[0] == "aggregation" &&
		(path[1] == "close_when" || path[1] == "merge" || slices.Contains([]string{"expr", "by"}, path[len(path)-1]))
}

// hideReferences files the references that may be secrets under their connectors' names.
func (s *source) hideReferences(all []Connector) {
	s.hidden = map[string][]origin.Reference{}
	for _, r := range s.references {
		if len(r.path) < 2 || r.path[0] != "connectors" || !mayBeSecret(r.path[2:], r.typed) || s.errorAt(r.path, "").Line == 0 {
			continue // a setting with no line was overridden
		}
		if i, err := strconv.Atoi(r.path[1]); err == nil && i >= 0 && i < len(all) {
			name := all[i].Name
			s.hidden[name] = append(s.hidden[name], origin.Reference{Path: r.path[2:], Typed: r.typed})
		}
	}
}

func (c *Config) referencesOf(connector string) []origin.Reference {
	if i := c.indexOf(connector); i >= 0 && c.entry(i).file != nil {
		return c.entry(i).file.hidden[connector]
	}
	return nil
}

var longWord = regexp.MustCompile(`[\pL\pN_]{3,}`)

// withoutSecrets masks what a message about an expression quotes of its references. It goes
// by words, as a secret that lacks its quotes is read as several names and numbers.
func (s *source) withoutSecrets(path []string, message string) string {
	// A list's one item may be typed alone, and its path then has no index.
	setting := func(path []string) string { return strings.ReplaceAll(formatPath(path), "[0]", "") }
	i := slices.IndexFunc(s.references, func(r reference) bool { return setting(r.path) == setting(path) })
	if i < 0 || !strings.Contains(message, "of the expression)") {
		return message
	}
	return longWord.ReplaceAllStringFunc(message, func(word string) string {
		if r := s.references[i]; strings.Contains(r.expanded, word) && !strings.Contains(r.typed, word) {
			return connectors.Secret(word).String()
		}
		return word
	})
}
