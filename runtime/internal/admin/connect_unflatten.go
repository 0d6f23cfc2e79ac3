package admin

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

var errKeyClash = errors.New("clashes with another key: one is a value, and the other lies under it")

// place puts one key of a flat config into a connector's tree. It undoes flatten.
func place(tree map[string]any, connector options.Option, key, text string) error {
	path, option := splitKey(connector, strings.Split(key, "."))
	var value any
	switch {
	case text == "" && path[0] == "transforms" && len(path) > 2:
		value = map[string]any{} // a transform with no settings
	case text == "", text == option.Default:
		return nil // a form sends every field, and a default that is spelt out can be refused as having no effect
	case option.Kind == options.List || slices.ContainsFunc(option.OneOf, func(o options.Option) bool { return o.Kind == options.List }):
		var items []any
		for _, item := range options.SplitList(text) {
			items = append(items, literal(item))
		}
		value = items
	default:
		value = literal(text)
	}

	for _, step := range path[:len(path)-1] {
		if tree[step] == nil {
			tree[step] = map[string]any{}
		}
		var isSection bool
		if tree, isSection = tree[step].(map[string]any); !isSection {
			return errKeyClash
		}
	}
	if tree[path[len(path)-1]] != nil {
		return errKeyClash
	}
	tree[path[len(path)-1]] = value
	return nil
}

// literal keeps a ${...} from being expanded, which would read the worker's environment and files.
func literal(text string) any { return options.Literal(strings.ReplaceAll(text, "${", "$${")) }

// splitKey follows a key's words through a description, which tells the dots that are part of a
// map's key, such as a field's path, from those that nest.
func splitKey(option options.Option, words []string) (path []string, leaf options.Option) {
	for i, word := range words {
		switch option = formFor(option, word); {
		case len(path) == 2 && path[0] == "transforms":
			option = stepField(word)
		case option.Kind == options.Object:
			option, _ = options.Find(option.Fields, word)
		case option.Kind == options.Map && option.Element().Kind != options.Object && option.Element().Kind != options.List:
			return append(path, strings.Join(words[i:], ".")), option.Element()
		default:
			option = option.Element()
		}
		path = append(path, word)
	}
	return path, option
}

// formFor picks, among the forms of a setting, one that can have this key under it.
func formFor(option options.Option, word string) options.Option {
	_, notIndex := strconv.Atoi(word)
	for _, form := range option.OneOf {
		if form.Kind == options.List && notIndex == nil || form.Kind == options.Map || form.Kind == options.Object {
			return form
		}
	}
	return option
}

func stepField(name string) options.Option {
	for _, step := range transform.Options() {
		if field, found := options.Find(step.Fields, name); found {
			return field
		}
	}
	return options.Option{}
}

// indexesToLists makes a list of each section whose keys are 0, 1, 2 and so on.
func indexesToLists(node any) any {
	section, isSection := node.(map[string]any)
	if !isSection {
		return node
	}
	for key, child := range section {
		section[key] = indexesToLists(child)
	}
	var list []any
	for len(list) < len(section) && section[strconv.Itoa(len(list))] != nil {
		list = append(list, section[strconv.Itoa(len(list))])
	}
	if len(list) == 0 || len(list) < len(section) {
		return section
	}
	return list
}
