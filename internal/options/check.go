package options

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// checker holds the rules that Decode and Coerce share, and what they found.
type checker struct {
	problems []Problem
}

func (c *checker) report(path []string, format string, args ...any) {
	c.problems = append(c.problems, Problem{Path: slices.Clone(path), Message: fmt.Sprintf(format, args...)})
}

func child(path []string, key string) []string { return append(slices.Clip(path), key) }

// scalar parses a single value, and checks it against the option's limits.
func (c *checker) scalar(node any, opt Option, path []string) (any, bool) {
	text, ok := Text(node)
	if !ok {
		c.report(path, "%s", notScalar(node, opt))
		return nil, false
	}
	if opt.Required && text == "" {
		c.report(path, "is required, and must not be empty")
		return nil, false
	}
	if opt.Kind == String {
		text = Keyword(text, opt.Enum)
	}
	value, err := parse(opt.Kind, text)
	var fault string
	switch {
	case err != nil:
		fault = err.Error()
	case opt.Open && text != "":
		return value, true
	case len(opt.Enum) > 0 && !slices.ContainsFunc(opt.Enum, func(allowed string) bool {
		parsed, err := parse(opt.Kind, allowed)
		return err == nil && parsed == value
	}):
		c.report(path, "must be one of %s%s%s", strings.Join(opt.Enum, ", "), got(text, opt), DidYouMean(text, opt.Enum))
		return nil, false
	case compareBound(value, opt.Kind, opt.Min) < 0:
		fault = "must be at least " + opt.Min
	case compareBound(value, opt.Kind, opt.Max) > 0:
		fault = "must be at most " + opt.Max
	default:
		return value, true
	}
	c.report(path, "%s%s", fault, got(text, opt))
	return nil, false
}

func notScalar(node any, opt Option) string {
	switch {
	case node == nil && opt.Kind == String:
		return `has no value; give it one or remove it, and put text that YAML reads otherwise (null, ~, #...) in quotes`
	case node == nil:
		return "has no value; give it one, or remove it"
	case opt.Kind == String:
		return fmt.Sprintf("must be text, not %s; put text that starts with { or [ in quotes", shape(node))
	}
	return "must be a single value, not " + shape(node)
}

func shape(node any) string {
	switch node.(type) {
	case map[string]any:
		return "a mapping"
	case []any:
		return "a list"
	}
	if _, ok := Text(node); ok {
		return "a single value"
	}
	return fmt.Sprintf("a Go %T", node)
}

func got(text string, opt Option) string {
	if opt.Secret {
		return ""
	}
	return fmt.Sprintf(" (got %.60q)", maskURL(text))
}

func compareBound(value any, kind Kind, bound string) int {
	limit, err := parse(kind, bound)
	if err != nil {
		return 0
	}
	switch value := value.(type) {
	case int64:
		return cmp.Compare(value, limit.(int64))
	case float64:
		return cmp.Compare(value, limit.(float64))
	}
	return 0
}

// elements visits a list's elements. A single value counts as a list of one.
func (c *checker) elements(node any, opt Option, path []string, visit func(node any, path []string)) {
	list, ok := node.([]any)
	_, scalar := Text(node)
	switch element := opt.Element(); {
	case ok:
	case node == nil && opt.Default != "":
		c.report(path, "has no value; give it one, write [] for none, or remove it")
		return
	case node == nil:
	case scalar && (element.Scalar() || element.Kind == Any), len(element.OneOf) > 0:
		visit(node, path)
		return
	default:
		c.report(path, `must be a list, not %s; start each item with "- "`, shape(node))
		return
	}
	if opt.Required && len(list) == 0 {
		c.report(path, "needs at least one item")
	}
	for i, item := range list {
		visit(item, child(path, strconv.Itoa(i)))
	}
}

func (c *checker) mapping(node any, opt Option, path []string) (map[string]any, bool) {
	entries, ok := node.(map[string]any)
	switch {
	case ok || node == nil:
		if opt.Kind == Map && opt.Required && len(entries) == 0 {
			c.report(path, "needs at least one entry")
		}
		return entries, true
	case slices.ContainsFunc(opt.Fields, func(field Option) bool { return field.Name == "enabled" }):
		c.report(path, "must be a mapping, not %s; write {enabled: false} to turn it off, or {enabled: true}", shape(node))
	case opt.Optional:
		c.report(path, "must be a mapping, not %s; write {} to turn it on with its defaults, or remove it", shape(node))
	case len(opt.Fields) > 0:
		c.report(path, "must be a mapping with keys such as %s, not %s", opt.Fields[0].Name, shape(node))
	default:
		c.report(path, "must be a mapping, not %s", shape(node))
	}
	return nil, false
}

// fields visits each field that is given or has a default, by its index.
func (c *checker) fields(entries map[string]any, opts []Option, path []string, visit func(index int, node any)) {
	misspelt := c.unknownKeys(entries, opts, path)
	for i, opt := range opts {
		node, given := entries[opt.Name]
		switch {
		case given && (node != nil || !opt.Required):
			visit(i, node)
		case !given && opt.Default != "":
			visit(i, defaultOf(opt))
		case opt.Required && !misspelt[opt.Name]:
			c.report(child(path, opt.Name), "is required")
		case opt.Kind == Object && !opt.Optional && !opt.Required:
			visit(i, nil)
		}
	}
}

// unknownKeys reports the keys that opts lacks, and returns those that were probably meant.
func (c *checker) unknownKeys(entries map[string]any, opts []Option, path []string) map[string]bool {
	known, meant := Names(opts), map[string]bool{}
	for _, key := range sortedKeys(entries) {
		if slices.Contains(known, key) {
			continue
		}
		// YAML reads {password:hunter2} as one key, so the message must not show the key whole.
		if at := strings.IndexAny(key, ":= "); at > 0 && slices.Contains(known, key[:at]) {
			meant[key[:at]] = true
			c.report(child(path, key[:at]), "needs a colon and a space before its value")
			continue
		}
		switch suggestion := Suggest(key, known); {
		case suggestion != "":
			meant[suggestion] = true
			c.report(child(path, key), "unknown key; did you mean %q?", suggestion)
		case ownerOf(key, opts) != "":
			c.report(child(path, key), "unknown key; it belongs under %q", ownerOf(key, opts))
		case len(known) == 0:
			c.report(child(path, key), "unknown key; there are no settings here")
		default:
			c.report(child(path, key), "unknown key; the keys here are %s", strings.Join(known, ", "))
		}
	}
	return meant
}

// ownerOf returns the section that has this key, in case the key was indented too little.
func ownerOf(key string, opts []Option) string {
	for _, opt := range opts {
		if _, ok := Find(opt.Fields, key); ok {
			return opt.Name
		}
	}
	return ""
}

func sortedKeys(entries map[string]any) []string { return slices.Sorted(maps.Keys(entries)) }

func defaultOf(opt Option) any {
	switch opt.Kind {
	case List:
		items := []any{}
		for _, item := range SplitList(opt.Default) {
			items = append(items, item)
		}
		return items
	case Any:
		return Literal(opt.Default)
	}
	return opt.Default
}
