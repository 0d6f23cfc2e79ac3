package config

import (
	"fmt"
	"slices"
	"strings"
)

// entry is a connector, and where it is written.
type entry struct {
	settings Connector
	file     *source
	// index is its place in that file.
	index int
	// faults are in its own settings, and clashes are with other connectors.
	faults, clashes Errors
	// kept says that it has the settings from before its faults. Otherwise one with a fault does not start.
	kept bool
}

func (e *entry) included() bool   { return e.file != nil && e.file.worker != nil }
func (e *entry) sound() bool      { return len(e.faults) == 0 && len(e.clashes) == 0 }
func (e *entry) runs() bool       { return e.sound() || e.kept }
func (e *entry) problems() Errors { return slices.Concat(e.faults, e.clashes) }

func (e *entry) errorAt(key, format string, args ...any) Error {
	path, message := []string{"connectors", index(e.index), key}, fmt.Sprintf(format, args...)
	if e.file == nil {
		return Error{Path: formatPath(path), Message: message}
	}
	return e.file.errorAt(path, message)
}

// place is "file:line".
func (e *entry) place() string {
	named := e.errorAt("name", "")
	return Error{File: named.File, Line: named.Line}.Error()
}

// entry returns the connector at an index, which a program may have changed, moved or added since it was loaded.
func (c *Config) entry(i int) entry {
	e := entry{file: c.source, index: i}
	if c.inclusion != nil {
		all := c.inclusion.entries
		named := func(other entry) bool { return other.settings.Name == c.Connectors[i].Name }
		if i < len(all) && named(all[i]) {
			e = all[i]
		} else if at := slices.IndexFunc(all, named); at >= 0 {
			e = all[at]
		}
	}
	e.settings = c.Connectors[i]
	return e
}

// faults are the problems that do not keep the other connectors from running.
func (c *Config) faults() Errors {
	if c.inclusion == nil {
		return nil
	}
	return faultsOf(c.inclusion.loose, c.inclusion.entries)
}

// faultsOf lists each problem once, though a whole file's is also that of each connector in it.
func faultsOf(loose Errors, entries []entry) Errors {
	all, listed := slices.Clone(loose), map[Error]bool{}
	for i := range entries {
		all = append(all, entries[i].problems()...)
	}
	all = slices.DeleteFunc(all, func(e Error) bool {
		again := listed[e]
		listed[e] = true
		return again
	})
	slices.SortStableFunc(all, func(a, b Error) int { return strings.Compare(a.File, b.File) })
	return all[:min(len(all), maxErrors)].sorted()
}

// concerning picks, from the problems that came with c, those that stand in the way of one connector.
func (c *Config) concerning(i int, problems Errors) Errors {
	e, faults := c.entry(i), c.faults()
	main := only(problems, func(problem Error) bool {
		switch {
		case slices.Contains(faults, problem), problem.under("admin", "log", "fleet", "include"):
			return false
		case strings.HasPrefix(problem.Path, "connectors["):
			return !e.included() && problem.inConnector(e.index)
		}
		return !problem.under("kafka") || e.settings.inherits(problem)
	})
	return append(main, e.problems()...)
}
