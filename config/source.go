package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
)

// pathDelimiter joins paths, here and in koanf. No key may contain it, so
// users' keys are never split.
const pathDelimiter = "\x00"

// source remembers where each setting came from.
type source struct {
	name      string
	dir       string
	lines     map[string]int
	variables map[string]string
	// loneKeys has the column of each key between braces that has no colon after it.
	loneKeys map[string]int
	// references are all that were expanded, and hidden those that may be secrets, by connector.
	references []reference
	hidden     map[string][]origin.Reference

	// These are what was parsed, so that it can be parsed again with newer secrets.
	data     []byte
	env      map[string]string
	included map[string]string // the text of each ${file:PATH}
	compared comparison

	// These are set for an included file: the worker's settings that its connectors are checked against,
	// the pattern that matched it, and the variables that may override it.
	worker     *Config
	pattern    string
	overriding []string
}

func newSource(name string) *source {
	dir := filepath.Dir(name)
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &source{name: name, dir: dir, lines: map[string]int{}, variables: map[string]string{}, loneKeys: map[string]int{}, included: map[string]string{}}
}

func (s *source) errorAt(path []string, message string) Error {
	problem := s.discreetError(path, message)
	problem.File, problem.Line = s.name, 1
	for depth := len(path); depth >= 0; depth-- {
		key := pathKey(path[:depth])
		if variable, ok := s.variables[key]; ok {
			problem.File, problem.Line = variable, 0
			break
		}
		if line, ok := s.lines[key]; ok {
			problem.Line = line
			break
		}
	}
	return problem
}

// recordOverride notes that variable set path and everything under it. Sections
// above it that the file does not have are also put down to that variable.
func (s *source) recordOverride(path []string, variable string) {
	below := pathKey(path) + pathDelimiter
	for key := range s.lines {
		if strings.HasPrefix(key, below) {
			delete(s.lines, key)
		}
	}
	for depth := len(path); depth > 0; depth-- {
		key := pathKey(path[:depth])
		if depth < len(path) && (s.lines[key] > 0 || s.variables[key] != "") {
			break
		}
		s.variables[key] = variable
	}
}

// resolve makes a path that is written in the file absolute.
func (s *source) resolve(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

func pathKey(path []string) string { return strings.Join(path, pathDelimiter) }

func at(path []string, keys ...string) []string { return slices.Concat(path, keys) }

func formatPath(path []string) string {
	var text strings.Builder
	for i, key := range path {
		switch {
		case isDigits(key):
			text.WriteString("[" + key + "]")
		case key == "" || strings.ContainsFunc(key, func(r rune) bool { return r == '.' || r == ' ' || !unicode.IsPrint(r) }):
			fmt.Fprintf(&text, "[%.80q]", key)
		case i > 0:
			text.WriteString("." + key)
		default:
			text.WriteString(key)
		}
	}
	return text.String()
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// findings gathers problems, leaving out those that only follow from another.
type findings struct {
	*source
	errors Errors
	faulty [][]string
}

const maxErrors = 1000

func (f *findings) add(problem Error) {
	if len(f.errors) < maxErrors {
		f.errors = append(f.errors, problem)
	}
}

func (f *findings) report(path []string, format string, args ...any) {
	if len(f.errors) == maxErrors || slices.ContainsFunc(f.faulty, func(faulty []string) bool { return within(path, faulty) }) {
		return
	}
	f.faulty = append(f.faulty, path)
	f.add(f.errorAt(path, fmt.Sprintf(format, args...)))
}

// doubtful says whether the value at path may not be what the user meant. Either
// it already has a problem, or an unknown key looks like a misspelling of its path.
func (f *findings) doubtful(path []string) bool {
	return slices.ContainsFunc(f.faulty, func(faulty []string) bool {
		last := len(faulty) - 1
		return within(path, faulty) || within(faulty, path) ||
			last < len(path) && within(path, faulty[:last]) && !isDigits(path[last]) && options.Suggest(faulty[last], path[last:last+1]) != ""
	})
}

func within(path, ancestor []string) bool {
	return len(path) >= len(ancestor) && slices.Equal(path[:len(ancestor)], ancestor)
}

func index(i int) string { return strconv.Itoa(i) }
