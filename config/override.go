package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const overridePrefix = "HOLDFAST_"

// override is one environment variable, resolved to the setting that it names.
type override struct {
	variable string
	path     []string
	value    any
}

// Kubernetes sets these for every service whose name starts with holdfast.
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT(_\w+)?)=|_PORT_\d+_(TCP|UDP|SCTP)\w*=|_PORT=(tcp|udp|sctp)://`)

func (f *findings) findOverrides(tree map[string]any, root options.Option, env map[string]string, referenced map[string]bool) []override {
	var found []override
	setBy := map[string]string{}
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		name, ours := strings.CutPrefix(variable, overridePrefix)
		text := env[variable]
		if !ours || text == "" || referenced[variable] || serviceLink.MatchString(variable+"="+text) {
			continue
		}
		setting, err := resolveOverride(strings.TrimPrefix(name, "_"), tree, root)
		if err != nil {
			f.add(Error{File: variable, Message: err.Error()})
		}
		if setting == nil {
			continue
		}
		value, err := overrideValue(text, *setting)
		if other := setBy[pathKey(setting.path)]; other != "" && env[other] != text {
			err = fmt.Errorf("is also set by %s; keep one", other)
		}
		if err != nil {
			f.add(Error{File: variable, Path: formatPath(setting.path), Message: err.Error()})
			continue
		}
		setBy[pathKey(setting.path)] = variable
		found = append(found, override{variable, setting.path, value})
	}
	// A whole section goes first, so that it does not undo one of its keys.
	slices.SortStableFunc(found, func(a, b override) int { return cmp.Compare(len(a.path), len(b.path)) })
	return found
}

func overrideValue(text string, target setting) (any, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("is not valid UTF-8")
	}
	kind := target.option.Kind
	switch target.current.(type) {
	case []any:
		kind = cmp.Or(known(kind), options.List)
	case map[string]any:
		kind = cmp.Or(known(kind), options.Map)
	}
	switch {
	case kind == options.List && !strings.HasPrefix(text, "["):
		items := []any{}
		for _, item := range options.SplitList(text) {
			items = append(items, options.Literal(item))
		}
		return items, nil
	case kind == options.List, kind == options.Map, kind == options.Object:
		return inlineYAML(text)
	}
	return options.Literal(text), nil
}

func known(kind options.Kind) options.Kind {
	if kind == options.Any {
		return ""
	}
	return kind
}

func inlineYAML(text string) (any, error) {
	root, problem := parseYAML(text)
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
	value := builder.build(root, []string{"value"})
	if builder.overflow != nil {
		return nil, errors.New(builder.overflow.Message)
	}
	if len(builder.errors) > 0 {
		return nil, errors.New(builder.errors[0].Message)
	}
	return value, nil
}

// layer puts the overrides on top of the file's tree.
func layer(tree map[string]any, overrides []override) (map[string]any, error) {
	layers := koanf.New(pathDelimiter)
	if err := layers.Load(confmap.Provider(tree, ""), nil); err != nil {
		return nil, err
	}
	flat := map[string]any{}
	for _, o := range overrides {
		flat[o.variable] = o.value
	}
	// koanf's own merge replaces a list whole, and connectors are in a list.
	err := layers.Load(confmap.Provider(flat, ""), nil, koanf.WithMergeFunc(func(values, merged map[string]any) error {
		for _, o := range overrides {
			if _, ok := put(merged, o.path, values[o.variable]); !ok {
				return Errors{{File: o.variable, Path: formatPath(o.path), Message: "is in a list item that another override removes; keep one"}}
			}
		}
		return nil
	}))
	return layers.Raw(), err
}

func put(node any, path []string, value any) (result any, ok bool) {
	if len(path) == 0 {
		return value, true
	}
	switch node := node.(type) {
	case nil:
		return put(map[string]any{}, path, value)
	case map[string]any:
		node[path[0]], ok = put(node[path[0]], path[1:], value)
		return node, ok
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil {
			if i < len(node) {
				node[i], ok = put(node[i], path[1:], value)
			}
			return node, ok
		}
	}
	// The file has the wrong shape here, which decoding goes on to report.
	return node, true
}
