package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/origin"
)

// reference is a setting whose text has a ${...} in it.
type reference struct {
	path  []string
	typed string
}

// mayBeSecret reports whether what a reference brings in should not be shown. Its path
// starts inside a connector. An expression has no type that could mark a secret in it.
func mayBeSecret(path []string, typed string) bool {
	switch {
	case len(path) < 2:
		return false
	case path[0] == "transforms":
		return true
	case path[1] == "config":
		return strings.Contains(typed, "${file:")
	}
	return path[0] == "aggregation" &&
		(path[1] == "close_when" || path[1] == "merge" || slices.Contains([]string{"expr", "by"}, path[len(path)-1]))
}

// keepReferences files the references that may be secrets under their connectors' names.
func (s *source) keepReferences(connectors []Connector, found []reference) {
	s.references = map[string][]origin.Reference{}
	for _, r := range found {
		if len(r.path) < 2 || r.path[0] != "connectors" || !mayBeSecret(r.path[2:], r.typed) || s.errorAt(r.path, "").Line == 0 {
			continue // a setting with no line was overridden
		}
		if i, err := strconv.Atoi(r.path[1]); err == nil && i >= 0 && i < len(connectors) {
			name := connectors[i].Name
			s.references[name] = append(s.references[name], origin.Reference{Path: r.path[2:], Typed: r.typed})
		}
	}
}

func (c *Config) referencesOf(connector string) []origin.Reference {
	if c.source == nil {
		return nil
	}
	return c.source.references[connector]
}
