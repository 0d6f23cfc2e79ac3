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

// result writes the connector, and beside it the top-level keys in rest.
func (c *converter) result(rest tree) (Result, error) {
	if len(c.steps) > 0 {
		c.connector.set("transforms", c.steps)
	}
	c.connector.set("sink.config", c.sink)
	rest["connectors"] = []any{c.connector}
	return c.render("Stop the connector there before starting this one: they share a group.", rest)
}

func (c *converter) render(advice string, document tree) (Result, error) {
	slices.SortStableFunc(c.notes, func(a, b Note) int { return strings.Compare(a.Key, b.Key) })
	var variables, blocks, notes []string
	for _, name := range sortedKeys(c.variables) {
		variables = append(variables, name+": "+printable(c.variables[name]))
	}
	for _, note := range c.notes {
		if line := printable(note.Key) + ": " + printable(note.Reason); note.Blocks {
			blocks = append(blocks, line)
		} else {
			notes = append(notes, line)
		}
	}
	var out bytes.Buffer
	out.WriteString("# Imported from Kafka Connect. " + advice + "\n")
	writeComment(&out, "This does not run until each of these is dealt with, and its not_imported step removed:", blocks)
	writeComment(&out, "Set these environment variables:", variables)
	writeComment(&out, "Left out or changed:", notes)

	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(node(document)), encoder.Close())
	return Result{Name: c.name, YAML: out.Bytes(), Notes: c.notes, Variables: sortedKeys(c.variables)}, err
}

func writeComment(out *bytes.Buffer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(out, "#\n# %s\n#   %s\n", title, strings.Join(lines, "\n#   "))
	}
}

// printable quotes control characters, as a newline would end a YAML comment.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// keyOrder is the order in which keys are written. * stands for every other key.
var keyOrder = strings.Fields(`brokers url urls catalog dir bucket prefix name paused topics topics_regex group start_from
	offset_out_of_range isolation kafka key value transforms aggregation delivery dlq plugin mechanism username from type *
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
