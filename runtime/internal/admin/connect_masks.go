package admin

import (
	"strconv"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

// maskedTree returns a connector's settings without their secrets. A setting that may have
// brought one in is shown with its ${...} as typed, as Connect shows it.
func maskedTree(cfg *config.Config, c config.Connector, sinkOptions []options.Option, own parts.Set) map[string]any {
	tree := options.Tree(c)
	for _, reference := range origin.References(cfg, c.Name) {
		replaceAt(tree, reference.Path, func(any) any { return reference.Typed })
	}
	mask := func(described []options.Option, path ...string) {
		replaceAt(tree, path, func(settings any) any { return options.Mask(settings, described) })
	}
	mask(sinkOptions, "sink", "config")
	mask(optionsOf(own.Formats.Find(c.Key.Format)), "key", "config")
	mask(optionsOf(own.Formats.Find(c.Value.Format)), "value", "config")
	mask(optionsOf(own.Strategies.Find(c.Aggregation.Strategy)), "aggregation", "config")
	for i, step := range c.Transforms {
		if part := own.Step(step); part != nil {
			mask(part.Options, "transforms", strconv.Itoa(i), part.Name)
		}
	}
	return tree
}

func optionsOf[T any](part *parts.Part[T]) []options.Option {
	if part == nil {
		return nil
	}
	return part.Options
}

// replaceAt changes what is at path, if anything is, and returns the node.
func replaceAt(node any, path []string, change func(any) any) any {
	if len(path) == 0 {
		return change(node)
	}
	switch node := node.(type) {
	case map[string]any:
		if child, found := node[path[0]]; found {
			node[path[0]] = replaceAt(child, path[1:], change)
		}
	case []any:
		// A path has no index if the list's one item was typed alone.
		i, err := strconv.Atoi(path[0])
		if err == nil {
			path = path[1:]
		}
		if i >= 0 && i < len(node) {
			node[i] = replaceAt(node[i], path, change)
		}
	}
	return node
}
