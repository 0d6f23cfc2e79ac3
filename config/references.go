package config

import (
	"fmt"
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

func (s *source) referenceAt(path []string) int {
	// A list's one item may be typed alone, and its path then has no index.
	setting := func(path []string) string { return strings.ReplaceAll(formatPath(path), "[0]", "") }
	wanted := setting(path)
	return slices.IndexFunc(s.references, func(r reference) bool { return setting(r.path) == wanted })
}

var (
	aboutAKey       = regexp.MustCompile(`^(unknown key|has no value|is already set)`)
	quotedValue     = regexp.MustCompile(`\(got "(?:[^"\\]|\\.)*"\)`)
	secretReference = regexp.MustCompile(`(?i)\$\{(?:file:[^}]*\}|\w*(?:pass|pwd|secret|token|key|credential)\w*\})`)
)

// discreetError does not quote a secret that is in the wrong place, since a fault is logged and shared with a fleet.
func (s *source) discreetError(path []string, message string) Error {
	// YAML reads a secret as a key in {Authorization:Bearer x}, and half of one in {password: a,b}.
	if column := s.loneKeys[pathKey(path)]; column > 0 && aboutAKey.MatchString(message) {
		return Error{Path: formatPath(path[:len(path)-1]), Message: fmt.Sprintf(
			"the text at column %d is read as a key with no value; put a colon and a space before each value, and quotes around one that has a comma", column)}
	}
	if last := len(path) - 1; last >= 0 && strings.HasPrefix(message, "has no value") {
		// So it does in a line such as token:abc: whose secret ends in a colon.
		if at := strings.IndexAny(path[last], ":="); at > 0 {
			return Error{Path: formatPath(append(path[:last:last], path[last][:at])), Message: "needs a colon and a space before its value"}
		}
	}
	if quotedValue.MatchString(message) {
		if i := s.referenceAt(path); i >= 0 && secretReference.MatchString(s.references[i].typed) {
			message = quotedValue.ReplaceAllLiteralString(message, "(got the value of "+secretReference.FindString(s.references[i].typed)+")")
		}
	}
	return Error{Path: formatPath(path), Message: message}
}

var longWord = regexp.MustCompile(`[\pL\pN_]{3,}`)

// withoutSecrets masks what a message about an expression quotes of its references. It goes
// by words, as a secret that lacks its quotes is read as several names and numbers.
func (s *source) withoutSecrets(path []string, message string) string {
	i := s.referenceAt(path)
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
