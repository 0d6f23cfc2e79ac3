package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options"
)

// The limits apply once aliases and references are expanded.
const (
	maxDepth        = 64
	maxValues       = 250_000
	maxExpandedSize = 64 << 20
)

// treeBuilder turns YAML nodes into an options tree, noting each one's line.
type treeBuilder struct {
	*findings
	expand func(text string) (string, error)

	values, size int
	overflow     *Error
}

func (b *treeBuilder) build(node *yaml.Node, path []string) any {
	if !b.spend(node, len(path)) {
		return nil
	}
	if node.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}, node.Tag) {
		b.report(path, "YAML reads a value that starts with ! as a tag, and tags are not supported; put text in quotes")
		return nil
	}
	switch node.Kind {
	case yaml.AliasNode:
		return b.build(node.Alias, path)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			itemPath := at(path, index(i))
			b.lines[pathKey(itemPath)] = item.Line
			list[i] = b.build(item, itemPath)
		}
		return list
	case yaml.MappingNode:
		entries := map[string]any{}
		b.fill(entries, node, path, len(path))
		return entries
	}
	return b.scalar(node, path)
}

// spend counts a node against the limits, and says whether they still hold.
func (b *treeBuilder) spend(node *yaml.Node, depth int) bool {
	b.values++
	b.size += len(node.Value)
	switch {
	case b.overflow != nil:
	case depth > maxDepth:
		b.overflow = &Error{Line: node.Line, Message: fmt.Sprintf("settings nest more than %d deep; an alias may be inside its own anchor", maxDepth)}
	case b.values > maxValues || b.size > maxExpandedSize:
		b.overflow = &Error{Line: node.Line, Message: fmt.Sprintf("the file expands to more than %d values or %d MiB; split it between workers, or nest fewer aliases", maxValues, maxExpandedSize>>20)}
	}
	return b.overflow == nil
}

// fill adds a mapping's keys to entries, and then those that it merges with <<.
// A key that entries already has is kept.
func (b *treeBuilder) fill(entries map[string]any, mapping *yaml.Node, path []string, depth int) {
	var merges []*yaml.Node
	firstLine := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := unalias(pair[0]), pair[1]
		keyPath := at(path, key.Value)
		if b.size += len(pathKey(keyPath)); !b.spend(key, depth) {
			return
		}
		if mapping.Style&yaml.FlowStyle != 0 && lacksColon(pair[0], value) {
			b.loneKeys[pathKey(keyPath)] = pair[0].Column
		}
		_, taken := entries[key.Value]
		switch {
		case key.Tag == "!!merge":
			merges = append(merges, value)
		case key.Kind != yaml.ScalarNode || strings.Contains(key.Value, pathDelimiter):
			b.reportLine(key.Line, path, "a key must be plain text; put a value that starts with {{ in quotes")
		case strings.HasPrefix(key.Value, "\u00a0"):
			b.reportLine(key.Line, path, "this line is indented with a no-break space; use plain spaces")
		case firstLine[key.Value] > 0:
			b.reportLine(key.Line, keyPath, fmt.Sprintf("is already set on line %d; keep one", firstLine[key.Value]))
		case taken, len(path) == 0 && strings.HasPrefix(key.Value, "x-"):
			firstLine[key.Value] = key.Line
		default:
			firstLine[key.Value] = key.Line
			b.lines[pathKey(keyPath)] = pair[0].Line
			entries[key.Value] = b.build(value, keyPath)
		}
	}
	for _, merge := range merges {
		b.merge(entries, merge, path, depth+1)
	}
}

func (b *treeBuilder) merge(entries map[string]any, from *yaml.Node, path []string, depth int) {
	switch target := unalias(from); {
	case !b.spend(from, depth):
	case target.Kind == yaml.MappingNode:
		b.fill(entries, target, path, depth)
	case target.Kind == yaml.SequenceNode:
		for _, item := range target.Content {
			b.merge(entries, item, path, depth+1)
		}
	default:
		b.reportLine(from.Line, path, "<< merges only mappings; give it an alias of one, or a list of those")
	}
}

func (b *treeBuilder) reportLine(line int, path []string, message string) {
	problem := b.discreetError(path, message)
	problem.File, problem.Line = b.name, line
	b.add(problem)
}

// lacksColon says that a key has no value, and no room for a colon and a space either.
func lacksColon(key, value *yaml.Node) bool {
	return value.Tag == "!!null" && value.Value == "" &&
		(value.Line > key.Line || value.Column < key.Column+utf8.RuneCountInString(key.Value)+len(": "))
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (b *treeBuilder) scalar(node *yaml.Node, path []string) any {
	plain := node.Style == 0 || node.Style == yaml.TaggedStyle && node.Tag != "!!str"
	text := node.Value
	switch {
	case plain && (text == "" || text == "null" || text == "~"):
		return nil
	case plain && strings.Contains(text, ":\u00a0"):
		b.report(path, "has a no-break space after a colon; use a plain space, or put the text in quotes")
	case plain && (strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”") || strings.HasPrefix(text, "‘") && strings.HasSuffix(text, "’")):
		b.report(path, "is in curly quotes, which YAML keeps as part of the text; use straight quotes")
	}
	expanded, err := b.expand(text)
	if err != nil {
		b.report(path, "%v", err)
		return text
	}
	if b.size += len(expanded); expanded != text {
		b.references = append(b.references, reference{path, text, expanded})
	}
	if plain && expanded == text {
		return options.Literal(text)
	}
	return expanded
}
