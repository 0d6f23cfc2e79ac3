package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/options/textfile"
)

// These limits are for all included files together.
const (
	maxIncludedFiles      = 1000
	maxIncludedConnectors = 1000
	maxIncludedBytes      = 64 << 20
)

// inclusion is what came of a config's include patterns. It is not changed once it has been made.
type inclusion struct {
	// entries has one item for each of the config's connectors, the main file's first.
	entries []entry
	// files has each file that was found, with its faults that are in no one connector.
	files map[string]Errors
	// patterns has each pattern and, if it may have missed files, the reason.
	patterns map[string]Errors
	// loose are the faults that are in no connector's entry.
	loose    Errors
	warnings Errors
}

// includer reads the files that a main file includes.
type includer struct {
	*inclusion
	main *Config
	// strays are the variables that name no setting of the main file, each with the file that it fits, if any.
	strays map[string]string
	// mentioned are the strays that a file refers to with ${...}.
	mentioned map[string]bool
	seen      []os.FileInfo
	size      int
}

// readIncludes adds the included connectors to c. It takes the main file's problems, and
// returns those that are still the main file's.
func (c *Config) readIncludes(problems Errors) Errors {
	r := includer{
		inclusion: &inclusion{files: map[string]Errors{}, patterns: map[string]Errors{}},
		main:      c, strays: map[string]string{}, mentioned: map[string]bool{},
	}
	for i, connector := range c.Connectors {
		r.entries = append(r.entries, entry{settings: connector, file: c.source, index: i})
	}
	for _, problem := range problems {
		if isStray(problem) {
			r.strays[problem.File] = ""
		}
	}
	if own, err := os.Stat(c.source.name); err == nil {
		r.seen = append(r.seen, own)
	}
	for i, pattern := range c.Include {
		if path := []string{"include", index(i)}; !slices.ContainsFunc(problems, func(e Error) bool { return e.Path == formatPath(path) }) {
			r.readPattern(pattern, path)
		}
	}
	r.warnOfOtherEndings()
	problems = slices.DeleteFunc(problems, r.takeStray)

	for _, e := range r.entries[len(c.Connectors):] {
		c.Connectors = append(c.Connectors, e.settings)
	}
	if c.inclusion = r.inclusion; len(c.Connectors) == 0 && len(r.loose) == 0 && len(problems) == 0 {
		return Errors{c.source.errorAt([]string{"include"}, "matches no file that has a connector, and this file has none; a worker needs at least one")}
	}
	a := newAdmission(c, nil)
	_, _ = a.settle() // both results are about running connectors, and none runs here
	r.entries = a.entries
	return problems
}

func (r *includer) readPattern(pattern string, path []string) {
	report := func(to *Errors, message string) {
		problem := r.main.source.errorAt(path, message)
		*to, r.patterns[pattern] = append(*to, problem), Errors{problem}
	}
	r.patterns[pattern] = nil
	names, err := r.main.source.matching(pattern)
	if err != nil {
		report(&r.loose, err.Error())
	} else if len(names) == 0 {
		report(&r.warnings, "matches no file")
	}
	for _, name := range names {
		if len(r.files) == maxIncludedFiles || r.size > maxIncludedBytes {
			report(&r.loose, fmt.Sprintf("passes the limit of %d files or %d MiB at %s; split the files between workers", maxIncludedFiles, maxIncludedBytes>>20, name))
			return
		}
		if _, known := r.files[name]; !known {
			r.readFile(name, pattern)
		}
	}
}

func (r *includer) readFile(name, pattern string) {
	info, err := os.Stat(name)
	if err == nil {
		if slices.ContainsFunc(r.seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			return
		}
		if r.seen = append(r.seen, info); !info.Mode().IsRegular() {
			err = errors.New("it is not a regular file")
		}
	}
	s := newSource(name)
	if err == nil {
		s.data, err = textfile.Read(name, maxFileSize)
	}
	if err != nil {
		r.add(s, nil, Errors{{File: name, Message: "cannot be read: " + err.Error()}})
		return
	}
	r.size += len(s.data)
	s.env, s.pattern, s.overriding = r.main.source.env, pattern, slices.Sorted(maps.Keys(r.strays))
	s.worker = &Config{Kafka: r.main.Kafka, Spool: r.main.Spool}
	parsed, err := s.parse()
	problems, _ := errors.AsType[Errors](err)
	problems = append(problems, r.noteVariables(s, parsed != nil)...)
	switch {
	case parsed == nil && len(problems) == 0:
		r.add(s, nil, Errors{{File: name, Message: err.Error()}})
	case parsed == nil:
		r.add(s, nil, problems)
	case len(r.entries)-len(r.main.Connectors)+len(parsed.Connectors) > maxIncludedConnectors:
		r.add(s, nil, Errors{{File: name, Message: fmt.Sprintf("passes the limit of %d included connectors; split them between workers", maxIncludedConnectors)}})
	default:
		r.add(s, parsed.Connectors, problems)
	}
}

// add gives each connector of a file its own problems, and those of the whole file.
func (r *includer) add(file *source, connectors []Connector, problems Errors) {
	whole := only(problems, func(e Error) bool { return !strings.HasPrefix(e.Path, "connectors[") })
	if len(connectors) == 0 {
		whole = problems
	} else if len(problems) >= maxErrors { // a connector with none listed may have some too
		whole = append(whole, Error{File: file.name, Message: fmt.Sprintf("has %d problems or more; mend those that are listed", maxErrors)})
	}
	r.files[file.name], r.loose = whole, append(r.loose, whole...)
	for i, connector := range connectors {
		own := only(problems, func(e Error) bool { return e.inConnector(i) })
		r.entries = append(r.entries, entry{settings: connector, file: file, index: i, faults: slices.Concat(whole, own)})
	}
}

func (r *includer) warnOfOtherEndings() {
	for i, pattern := range r.main.Include {
		if otherEnding(pattern) == "" {
			continue
		}
		names, _ := r.main.source.matching(otherEnding(pattern))
		for _, name := range names {
			if _, read := r.files[name]; !read && name != r.main.source.name {
				r.warnings = append(r.warnings, r.main.source.errorAt([]string{"include", index(i)}, fmt.Sprintf("does not match %s; rename it if it has connectors", name)))
			}
		}
	}
}
