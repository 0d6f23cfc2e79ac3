package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// reread returns a copy of c in which the kafka section and one connector have
// what their ${file:PATH} files hold now. It parses the text that c came from,
// so later edits of the config file have no effect. Settings that a program has
// changed since are kept.
func (c *Config) reread(connector int) (*Config, error) {
	if c.source == nil || len(c.source.included) == 0 {
		return c, nil
	}
	files := map[string]string{}
	for path := range c.source.included {
		if text, err := c.source.readIncluded(path); err == nil {
			files[path] = text
		}
	}
	if maps.Equal(files, c.source.included) {
		return c, nil
	}
	before, after, err := c.source.compare(files)
	if before == nil || after == nil {
		return nil, err
	}
	name := c.Connectors[connector].Name
	inFile := slices.IndexFunc(before.Connectors, func(other Connector) bool { return other.Name == name })

	// Another connector's missing secret must not keep this one from starting.
	problems, _ := errors.AsType[Errors](err)
	problems = slices.DeleteFunc(slices.Clone(problems), func(problem Error) bool {
		return !strings.HasPrefix(problem.Path, "kafka.") && !strings.HasPrefix(problem.Path, fmt.Sprintf("connectors[%d].", inFile))
	})
	if len(problems) > 0 {
		return nil, problems
	}

	next := *c
	next.Kafka, next.Connectors = withChanges(c.Kafka, before.Kafka, after.Kafka), slices.Clone(c.Connectors)
	if inFile >= 0 {
		next.Connectors[connector] = withChanges(c.Connectors[connector], before.Connectors[inFile], after.Connectors[inFile])
		next.Connectors[connector].Name = name
	}
	return &next, nil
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
