package preview

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/yamlfile"
)

const (
	// The first two limits apply once aliases are expanded.
	maxDepth     = 1000
	maxExpanded  = 4 * maxBytes
	nodeOverhead = 8
	maxProblems  = 20
)

// document reads a YAML file node by node, so that fields keep their order and numbers their digits.
// After a problem its methods return zero values, and reading goes on to find more.
type document struct {
	file     string
	problems config.Errors
	expanded int
}

type entry struct{ key, value *yaml.Node }

func (d *document) parse(data []byte) *yaml.Node {
	root, problem := yamlfile.Parse(data)
	if problem != nil {
		d.fail(problem.Line, "%s", problem.Message)
	} else if root == nil {
		d.fail(1, "the file is empty")
	}
	return root
}

// fail keeps one problem for each line, as the others mostly follow from it.
func (d *document) fail(line int, format string, args ...any) {
	if len(d.problems) < maxProblems && !slices.ContainsFunc(d.problems, func(e config.Error) bool { return e.Line == line }) {
		d.problems = append(d.problems, config.Error{File: d.file, Line: line, Message: fmt.Sprintf(format, args...)})
	}
}

func (d *document) err() error {
	if len(d.problems) == 0 {
		return nil
	}
	return d.problems
}

// visit follows an alias, and counts the node against the limits. It returns null for a node that is refused.
func (d *document) visit(node *yaml.Node, depth int) *yaml.Node {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch d.expanded += len(node.Value) + nodeOverhead; {
	case d.expanded > maxExpanded:
		d.fail(1, "the file expands to more than %d MiB; split it, or nest fewer aliases", maxExpanded>>20)
	case depth > maxDepth:
		d.fail(line, "this nests more than %d deep; an alias may be inside its own anchor", maxDepth)
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		d.fail(line, "tags are not supported; put text that starts with ! in quotes, and give bytes as value_base64")
	case node.Style == 0 && node.Kind == yaml.ScalarNode && node.Value == "":
		d.fail(line, "a value is missing; write null or '' if you mean one, and put a space after each colon")
	case node.Style == 0 && hasCurlyQuotes(node.Value):
		d.fail(line, "YAML keeps curly quotes as part of the text; use straight quotes")
	case node.Style == 0 && (strings.HasPrefix(node.Value, "\u00a0") || strings.Contains(node.Value, ":\u00a0")):
		d.fail(line, "this line has a no-break space; use plain spaces, or put the text in quotes")
	default:
		return node
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null", Line: line}
}

func hasCurlyQuotes(text string) bool {
	return strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”") || strings.HasPrefix(text, "‘") && strings.HasSuffix(text, "’")
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// entries returns a mapping's entries in order, with those that it merges by << and does not set itself.
func (d *document) entries(mapping *yaml.Node, depth int) (all []entry) {
	index, setOn := map[string]int{}, map[string]int{}
	add := func(e entry, overrides bool) {
		if i, taken := index[e.key.Value]; !taken {
			index[e.key.Value], all = len(all), append(all, e)
		} else if overrides {
			all[i] = e
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key := d.visit(pair[0], depth); {
		case key.Tag == "!!merge":
			for _, e := range d.merged(pair[1], depth+1) {
				add(e, false)
			}
		case key.Kind != yaml.ScalarNode:
			d.fail(key.Line, "a key must be plain text")
		case setOn[key.Value] > 0:
			d.fail(key.Line, "%.80q is already set on line %d; keep one, or start another item with a dash", key.Value, setOn[key.Value])
		default:
			setOn[key.Value] = key.Line
			add(entry{key, pair[1]}, true)
		}
	}
	return all
}

func (d *document) merged(from *yaml.Node, depth int) (all []entry) {
	switch from = d.visit(from, depth); from.Kind {
	case yaml.MappingNode:
		return d.entries(from, depth)
	case yaml.SequenceNode:
		for _, item := range from.Content {
			all = append(all, d.merged(item, depth+1)...)
		}
	default:
		d.fail(from.Line, "<< merges only mappings; give it an alias of one, or a list of those")
	}
	return all
}

// fields returns a mapping's values by key. It is nil if the node is no mapping, or has an unknown key.
// Keys that start with x- are left out, and are the place for anchors.
func (d *document) fields(node *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	if node = d.visit(node, 0); node.Kind != yaml.MappingNode {
		d.fail(node.Line, "%s must be a mapping; its keys are %s", what, strings.Join(known, ", "))
		return nil
	}
	found, sound := map[string]*yaml.Node{}, true
	for _, e := range d.entries(node, 0) {
		switch name := e.key.Value; {
		case slices.Contains(known, name):
			found[name] = d.visit(e.value, 0)
		case !strings.HasPrefix(name, "x-"):
			hint := options.DidYouMean(name, known)
			if sound = false; hint == "" {
				hint = "; its keys are " + strings.Join(known, ", ")
			}
			d.fail(e.key.Line, "%s has no key %.80q%s", what, name, hint)
		}
	}
	if !sound {
		return nil
	}
	return found
}

func (d *document) list(node *yaml.Node, what string) []*yaml.Node {
	if node.Kind != yaml.SequenceNode {
		d.fail(node.Line, "%s must be a list; start each item with a dash", what)
		return nil
	}
	return node.Content
}

func (d *document) text(node *yaml.Node, what string) string {
	if node.Kind != yaml.ScalarNode || isNull(node) {
		d.fail(node.Line, "%s must be text; put it in single quotes", what)
	}
	return node.Value
}

// decodeFields reads those fields that T has, by the rules of the config file.
func decodeFields[T any](d *document, fields map[string]*yaml.Node) (into T) {
	tree := map[string]any{}
	for _, name := range options.Names(options.MustDescribe[T]()) {
		if node := fields[name]; node != nil {
			if tree[name] = options.Literal(d.text(node, name)); node.Value == "" {
				d.fail(node.Line, "%s is empty; give it a value, or leave it out", name)
			}
		}
	}
	for _, problem := range options.Decode(tree, &into) {
		d.fail(fields[problem.Path[0]].Line, "%s", problem)
	}
	return into
}

// appendJSON appends a node that has been visited, as compact JSON.
func (d *document) appendJSON(dst []byte, node *yaml.Node, depth int) []byte {
	switch node.Kind {
	case yaml.MappingNode:
		dst = append(dst, '{')
		for i, e := range d.entries(node, depth) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = d.appendJSON(append(rawjson.AppendString(dst, e.key.Value), ':'), d.visit(e.value, depth+1), depth+1)
		}
		return append(dst, '}')
	case yaml.SequenceNode:
		dst = append(dst, '[')
		for i, item := range node.Content {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = d.appendJSON(dst, d.visit(item, depth+1), depth+1)
		}
		return append(dst, ']')
	default:
		return d.appendScalar(dst, node)
	}
}

func (d *document) appendScalar(dst []byte, node *yaml.Node) []byte {
	_, isText := options.Literal(node.Value).(string)
	switch {
	case node.Style != 0:
	case isNull(node):
		return append(dst, "null"...)
	case node.Tag == "!!bool":
		return append(dst, strings.ToLower(node.Value)...)
	case !isText:
		return append(dst, node.Value...)
	case node.Tag == "!!int" || node.Tag == "!!float":
		d.fail(node.Line, "%.80s is a number to YAML, but not to JSON; put it in quotes if it is text, or write the number as JSON does", node.Value)
	}
	return rawjson.AppendString(dst, node.Value)
}
