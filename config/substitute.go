package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/options/textfile"
)

const escapeHint = "write $${ for a literal ${"

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// substituter expands references. Its errors do not quote the text around one,
// which may be a password.
type substituter struct {
	env      map[string]string
	readFile func(path string) (string, error)
	// used holds the variables that were referred to.
	used map[string]bool
}

func (s *substituter) expand(text string) (string, error) {
	var result strings.Builder
	var faults []string
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			break
		}
		if strings.HasSuffix(before, "$") {
			result.WriteString(before + "{")
			text = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return "", errors.New("has a ${ with no closing }; " + escapeHint)
		}
		value, err := s.lookUp(after[:end])
		if err != nil && len(faults) < 10 && !slices.Contains(faults, err.Error()) {
			faults = append(faults, err.Error())
		}
		result.WriteString(before + value)
		if result.Len() > maxExpandedSize {
			return "", fmt.Errorf("expands to more than %d MiB", maxExpandedSize>>20)
		}
		text = after[end+1:]
	}
	if faults != nil {
		return "", errors.New(strings.Join(faults, "; and "))
	}
	return result.String() + text, nil
}

// closingBrace skips nested pairs, as a default may be a template like {topic}.
func closingBrace(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

func (s *substituter) lookUp(reference string) (string, error) {
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	path, isFile := strings.CutPrefix(reference, "file:")
	switch {
	case isDigits(reference):
		// No variable has such a name: it is a regular expression's group.
		return "${" + reference + "}", nil
	case strings.Contains(reference, "${"):
		return "", errors.New("has one ${...} inside another, which is not supported")
	case isFile && path != "":
		return s.readFile(path)
	case !variableName.MatchString(name):
		return "", errors.New("has a ${...} that is not ${NAME}, ${NAME:-default} or ${file:PATH}; " + escapeHint)
	}
	s.used[name] = true
	value, set := s.env[name]
	switch {
	case hasFallback && value == "":
		return fallback, nil
	case !set:
		return "", s.unset(name)
	case !utf8.ValidString(value):
		return "", fmt.Errorf("the environment variable %s is not valid UTF-8", name)
	}
	return value, nil
}

func (s *substituter) unset(name string) error {
	alike := slices.DeleteFunc(slices.Sorted(maps.Keys(s.env)), func(other string) bool { return !nearlyEqual(name, other) })
	if suggestion := options.Suggest(name, alike); suggestion != "" {
		return fmt.Errorf("the environment variable %s is not set (%s is)", name, suggestion)
	}
	return fmt.Errorf("the environment variable %[1]s is not set; set it, give a default as ${%[1]s:-value}, or %s", name, escapeHint)
}

const maxIncludedSize = 4 << 20

// include returns the value of ${file:path}, which is the same wherever it stands.
func (s *source) include(path string) (string, error) {
	if text, known := s.included[path]; known {
		return text, nil
	}
	text, err := s.readIncluded(path)
	if err == nil {
		s.included[path] = text
	}
	return text, err
}

func (s *source) readIncluded(path string) (string, error) {
	path = s.resolve(path)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	data, err := textfile.Read(path, maxIncludedSize)
	if err != nil {
		return "", err
	}
	text := textfile.Decode(data)
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%s is not text; save it as UTF-8", path)
	}
	if line, ok := strings.CutSuffix(text, "\n"); ok {
		return strings.TrimSuffix(line, "\r"), nil
	}
	return text, nil
}
