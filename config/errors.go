package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Error is one problem in a config.
type Error struct {
	// File is the config file, or the environment variable that set the value.
	File string
	// Line counts from 1, and is 0 if there is none.
	Line int
	// Path names the setting, as in connectors[0].sink.plugin.
	Path    string
	Message string
}

// Error returns "file:line: path: message", without the parts that are unset.
func (e Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	parts := slices.DeleteFunc([]string{place, e.Path, e.Message}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

// Errors is every problem found in a config.
type Errors []Error

// Error returns one problem a line, in line order, the overrides' first.
func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, problem := range e.sorted() {
		lines[i] = problem.Error()
	}
	return strings.Join(lines, "\n")
}

func (e Errors) sorted() Errors {
	return slices.SortedStableFunc(slices.Values(e), func(a, b Error) int { return cmp.Compare(a.Line, b.Line) })
}
