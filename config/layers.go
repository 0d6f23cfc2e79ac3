package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	koanfenv "github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/v2"
)

// layer has koanf merge the environment's overrides into the file's settings.
func layer(file map[string]any, o *overrides) (map[string]any, error) {
	layers := koanf.New(pathDelimiter)
	if err := layers.Load(confmap.Provider(listsToMaps(file).(map[string]any), ""), nil); err != nil {
		return nil, err
	}
	values, err := koanfenv.Provider("", koanfenv.Opt{Prefix: overridePrefix, EnvironFunc: o.environ, TransformFunc: o.transform}).Read()
	if err != nil {
		return nil, err
	}
	// A whole section goes first, so that it does not undo one of its keys.
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(strings.Count(a, pathDelimiter)-strings.Count(b, pathDelimiter), cmp.Compare(o.setBy[a], o.setBy[b]))
	}) {
		path := strings.Split(key, pathDelimiter)
		o.recordOverride(path, o.setBy[key])
		switch fits, removed := hasPlaceFor(layers, path); {
		case removed:
			return nil, Errors{{File: o.setBy[key], Path: formatPath(path), Message: "is in a list item that another override removes; keep one"}}
		case fits:
			// Without Delete, koanf would merge a section with the file's.
			layers.Delete(key)
			if err := layers.Set(key, listsToMaps(values[key])); err != nil {
				return nil, err
			}
		}
	}
	return mapsToLists(layers.Raw()).(map[string]any), nil
}

// hasPlaceFor says whether path can be set without hiding a section of the
// wrong shape, which decoding is to report, and whether its list item is gone.
func hasPlaceFor(layers *koanf.Koanf, path []string) (fits, removed bool) {
	depth := len(path) - 1
	for depth > 0 && !layers.Exists(pathKey(path[:depth])) {
		depth--
	}
	parent := layers.Get(pathKey(path[:depth]))
	entries, isMapping := parent.(map[string]any)
	if _, found := entries[path[depth]]; entries[listMark] != nil && !found {
		return false, isDigits(path[depth])
	}
	return isMapping || parent == nil, false
}

// koanf's keys cannot reach into a list, and connectors are in one. So inside
// koanf a list is a map of its indexes that also has this key. The key is not
// valid UTF-8, so no file can have it.
const listMark = "\xff"

func listsToMaps(node any) any {
	entries := map[string]any{}
	switch node := node.(type) {
	case []any:
		entries[listMark] = true
		for i, item := range node {
			entries[index(i)] = listsToMaps(item)
		}
	case map[string]any:
		for key, value := range node {
			entries[key] = listsToMaps(value)
		}
	default:
		return node
	}
	return entries
}

func mapsToLists(node any) any {
	entries, _ := node.(map[string]any)
	for key, value := range entries {
		entries[key] = mapsToLists(value)
	}
	if entries[listMark] == nil {
		return node
	}
	list := make([]any, len(entries)-1)
	for i := range list {
		list[i] = entries[index(i)]
	}
	return list
}
