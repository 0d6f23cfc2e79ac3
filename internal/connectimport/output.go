package connectimport

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options"
)

// tree is a section of the config that is being made.
type tree map[string]any

// set puts a value at a dotted path, unless it is nil, "" or an empty list.
func (t tree) set(path string, value any) {
	if list, isList := value.([]string); value == nil || value == "" || isList && len(list) == 0 {
		return
	}
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		t[key] = value
		return
	}
	if t[key] == nil {
		t[key] = tree{}
	}
	t[key].(tree).set(rest, value)
}

func (t tree) get(path string) any {
	key, rest, nested := strings.Cut(path, ".")
	if inner, _ := t[key].(tree); nested {
		return inner.get(rest)
	}
	return t[key]
}

func (c *converter) render() ([]byte, error) {
	var out bytes.Buffer
	out.WriteString("# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.\n")
	if len(c.variables) > 0 {
		out.WriteString("#\n# Set these environment variables:\n")
	}
	for _, name := range sortedKeys(c.variables) {
		fmt.Fprintf(&out, "#   %s: %s\n", name, printable(c.variables[name]))
	}
	if len(c.notes) > 0 {
		out.WriteString("#\n# Left out or changed:\n")
	}
	for _, note := range c.notes {
		fmt.Fprintf(&out, "#   %s: %s\n", printable(note.Key), printable(note.Reason))
	}

	if len(c.steps) > 0 {
		c.connector.set("transforms", c.steps)
	}
	c.connector.set("sink.config", c.sink)
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node(tree{"kafka": c.kafka, "connectors": []any{c.connector}})); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// printable quotes control characters, as a newline would end a YAML comment.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// keyOrder is the order in which keys are written. * stands for every other key.
var keyOrder = strings.Fields(`kafka brokers url dir bucket prefix name topics topics_regex group start_from
	offset_out_of_range isolation key value transforms aggregation delivery dlq plugin mechanism username from type *
	access_key_id secret_access_key in when unless`)

func keyRank(key string) int {
	if rank := slices.Index(keyOrder, key); rank >= 0 {
		return rank
	}
	return slices.Index(keyOrder, "*")
}

func node(value any) *yaml.Node {
	switch value := plain(value).(type) {
	case tree:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		keys := sortedKeys(value)
		slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(keyRank(a), keyRank(b)) })
		for _, key := range keys {
			mapping.Content = append(mapping.Content, textNode(key), node(value[key]))
		}
		return mapping
	case []any:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			list.Content = append(list.Content, node(item))
		}
		return list
	case []string:
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, item := range value {
			list.Content = append(list.Content, node(item))
		}
		return list
	case string:
		return textNode(writeReferences.Replace(value))
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
	}
}

func textNode(text string) *yaml.Node {
	scalar := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if options.Literal(text) != text || text == "<<" || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		scalar.Style = yaml.DoubleQuotedStyle
	}
	return scalar
}
