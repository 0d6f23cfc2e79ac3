package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/yamlfile"
)

const overridePrefix = "HOLDFAST_"

// Kubernetes sets these for every service whose name starts with holdfast.
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT(_\w+)?)=|_PORT_\d+_(TCP|UDP|SCTP)\w*=|_PORT=(tcp|udp|sctp)://`)

// overrides tells koanf which setting each environment variable replaces.
type overrides struct {
	*findings
	// file is the top of the file's settings, which names are matched against.
	file setting
	env  map[string]string
	// referenced holds the variables that the file refers to with ${...}.
	referenced map[string]bool
	// setBy holds the variable for each key that transform has returned.
	setBy map[string]string
}

// settingName is a variable's name without its prefix.
func settingName(variable string) string {
	return strings.ToUpper(strings.TrimPrefix(variable[len(overridePrefix):], "_"))
}

// environ is sorted, so that problems are always reported in one order.
func (o *overrides) environ() (entries []string) {
	for _, variable := range slices.Sorted(maps.Keys(o.env)) {
		entries = append(entries, variable+"="+o.env[variable])
	}
	return entries
}

// transform returns a variable's key and value, or no key to leave it out.
func (o *overrides) transform(variable, text string) (string, any) {
	if text == "" || o.referenced[variable] || serviceLink.MatchString(variable+"="+text) {
		return "", nil
	}
	target, err := o.file.resolve(settingName(variable))
	if err != nil {
		o.add(Error{File: variable, Message: err.Error()})
	}
	if target == nil {
		return "", nil
	}
	key := pathKey(target.path)
	value, err := o.value(text, *target)
	if other := o.setBy[key]; other != "" && o.env[other] != text {
		err = fmt.Errorf("is also set by %s; keep one", other)
	}
	if err != nil {
		o.add(Error{File: variable, Path: formatPath(target.path), Message: err.Error()})
		return "", nil
	}
	o.setBy[key] = variable
	return key, value
}

func (o *overrides) value(text string, target setting) (any, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("is not valid UTF-8")
	}
	kind := target.option.Kind
	if kind == options.Any {
		// A plugin's setting has no type here, so the file's value gives its shape.
		switch target.current.(type) {
		case []any:
			kind = options.List
		case map[string]any:
			kind = options.Map
		}
	}
	switch {
	case kind == options.List && !strings.HasPrefix(text, "["):
		items := []any{}
		for _, item := range options.SplitList(text) {
			items = append(items, options.Literal(item))
		}
		return items, nil
	case kind == options.List, kind == options.Map, kind == options.Object:
		return o.inlineYAML(text, target.path)
	}
	return options.Literal(text), nil
}

func (o *overrides) inlineYAML(text string, path []string) (any, error) {
	root, problem := yamlfile.Parse([]byte(text))
	if problem != nil {
		return nil, errors.New(problem.Message)
	}
	if root == nil {
		return nil, errors.New("has no value; write {} or [] for an empty one")
	}
	builder := treeBuilder{
		findings: &findings{source: newSource("")},
		expand:   func(text string) (string, error) { return text, nil },
	}
	value := builder.build(root, path)
	maps.Copy(o.loneKeys, builder.loneKeys)
	if builder.overflow != nil {
		return nil, errors.New(builder.overflow.Message)
	}
	if len(builder.errors) > 0 {
		return nil, errors.New(builder.errors[0].Message)
	}
	return value, nil
}
