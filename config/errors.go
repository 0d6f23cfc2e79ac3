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

// Error returns one problem a line: the overrides' first, and then each file's in line order.
func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, problem := range e.sorted() {
		lines[i] = problem.Error()
	}
	return strings.Join(lines, "\n")
}

func (e Errors) sorted() Errors {
	order := map[string]int{}
	for _, problem := range e {
		if problem.Line > 0 && order[problem.File] == 0 {
			order[problem.File] = len(order) + 1
		}
	}
	return slices.SortedStableFunc(slices.Values(e), func(a, b Error) int {
		return cmp.Or(cmp.Compare(order[a.File], order[b.File]), cmp.Compare(a.Line, b.Line))
	})
}

func (e Errors) orNil() error {
	if len(e) == 0 {
		return nil
	}
	return e.sorted()
}

func only(problems Errors, keep func(Error) bool) Errors {
	return slices.DeleteFunc(slices.Clone(problems), func(e Error) bool { return !keep(e) })
}

// under reports whether the problem is at or below one of the paths.
func (e Error) under(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		rest, has := strings.CutPrefix(e.Path, path)
		return has && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

func (e Error) inConnector(i int) bool { return e.under(formatPath([]string{"connectors", index(i)})) }
