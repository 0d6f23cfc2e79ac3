package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/holdfast-sink/holdfast/internal/origin"
)

// reread returns a copy of c in which the kafka section and one connector have
// what their ${file:PATH} files hold now. It parses the text that c came from,
// so later edits of the config file have no effect. Settings that a program has
// changed since are kept.
func (c *Config) reread(connector int) (*Config, error) {
	next, e := *c, entry{file: c.source}
	if connector != origin.NoConnector {
		e = c.entry(connector)
	}
	var problems Errors
	// Only a secret that this connector needs may keep it from starting.
	before, after, err := c.source.again()
	found, _ := errors.AsType[Errors](err)
	switch found = only(found, func(problem Error) bool { return problem.under("kafka") }); {
	case after == nil && err != nil:
		return nil, err
	case len(found) > 0:
		problems = only(found, e.settings.inherits)
	case after != nil:
		next.Kafka = withChanges(c.Kafka, before.Kafka, after.Kafka)
	}

	if e.file != c.source {
		if before, after, err = e.file.again(); after == nil && err != nil {
			return nil, err
		}
	}
	if inFile := before.indexOf(e.settings.Name); inFile >= 0 && connector != origin.NoConnector {
		found, _ = errors.AsType[Errors](err)
		problems = append(problems, only(found, func(problem Error) bool { return problem.inConnector(inFile) })...)
		next.Connectors = slices.Clone(c.Connectors)
		next.Connectors[connector] = withChanges(e.settings, before.Connectors[inFile], after.Connectors[inFile])
		next.Connectors[connector].Name = e.settings.Name
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return &next, nil
}

func (c *Config) indexOf(name string) int {
	if c == nil {
		return -1
	}
	return slices.IndexFunc(c.Connectors, func(other Connector) bool { return other.Name == name })
}

// again returns the file's settings as they were, and with its secrets as they are now. Both are nil if no
// secret has changed.
func (s *source) again() (before, after *Config, err error) {
	if s == nil {
		return nil, nil, nil
	}
	files := map[string]string{}
	for path := range s.included {
		if text, err := s.readIncluded(path); err == nil {
			files[path] = text
		}
	}
	if maps.Equal(files, s.included) {
		return nil, nil, nil
	}
	if before, after, err = s.compare(files); before == nil || after == nil {
		return nil, nil, err
	}
	return before, after, err
}

// comparison is a config as it was, and with newer files. It is kept because every
// connector that is in trouble asks for it, again and again.
type comparison struct {
	sync.Mutex
	files         map[string]string
	before, after *Config
	err           error
}

func (s *source) compare(files map[string]string) (before, after *Config, err error) {
	last := &s.compared
	last.Lock()
	defer last.Unlock()
	if last.files == nil || !maps.Equal(files, last.files) {
		last.before, _ = s.parseAgain(maps.Clone(s.included))
		last.after, last.err = s.parseAgain(files) // adds a file that has come back meanwhile
		last.files = files
	}
	return last.before, last.after, last.err
}

// parseAgain reads only the files that included lacks.
func (s *source) parseAgain(included map[string]string) (*Config, error) {
	again := newSource(s.name)
	again.dir, again.data, again.env, again.included = s.dir, s.data, s.env, included
	again.worker, again.overriding = s.worker, s.overriding
	return again.parse()
}

// withChanges returns current with the changes from before to after, except
// where current has a value of its own. It alters none of the three.
func withChanges[T any](current, before, after T) T {
	return merge(reflect.ValueOf(current), reflect.ValueOf(before), reflect.ValueOf(after)).Interface().(T)
}

func merge(current, before, after reflect.Value) reflect.Value {
	switch {
	case !before.IsValid() || !after.IsValid() || reflect.DeepEqual(before.Interface(), after.Interface()):
		return current
	case reflect.DeepEqual(current.Interface(), before.Interface()):
		return after
	case current.Type() != before.Type() || current.Type() != after.Type() || current.IsZero():
		return current
	}
	merged := reflect.New(current.Type()).Elem()
	switch merged.Set(current); current.Kind() {
	case reflect.Interface:
		merged.Set(merge(current.Elem(), before.Elem(), after.Elem()))
	case reflect.Pointer:
		merged.Set(reflect.New(current.Type().Elem()))
		merged.Elem().Set(merge(current.Elem(), before.Elem(), after.Elem()))
	case reflect.Struct:
		for i := range current.NumField() {
			merged.Field(i).Set(merge(current.Field(i), before.Field(i), after.Field(i)))
		}
	case reflect.Map:
		merged.Set(reflect.MakeMap(current.Type()))
		for key, value := range current.Seq2() {
			merged.SetMapIndex(key, merge(value, before.MapIndex(key), after.MapIndex(key)))
		}
	case reflect.Slice:
		merged.Set(reflect.AppendSlice(reflect.Zero(current.Type()), current))
		for i := range min(current.Len(), before.Len(), after.Len()) {
			merged.Index(i).Set(merge(current.Index(i), before.Index(i), after.Index(i)))
		}
	}
	return merged
}
