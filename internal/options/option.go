// Package options reads settings into tagged structs, and describes those
// structs. The worker's config, the transforms and every sink share it; the
// tags are listed at connectors.Plugin.
//
// Settings travel as a tree of map[string]any, []any, string, bool,
// json.Number and nil. A scalar is a bool or a number only if it was typed
// exactly as JSON spells one, so the text that the user typed is never lost.
package options

import "strings"

// Kind is the type of an option.
type Kind string

// The kinds of option.
const (
	String   Kind = "string"
	Bool     Kind = "bool"
	Int      Kind = "int"
	Float    Kind = "float"
	Duration Kind = "duration"
	Size     Kind = "size"
	List     Kind = "list"
	Map      Kind = "map"
	Object   Kind = "object"
	Any      Kind = "any"
)

// Option describes one setting.
type Option struct {
	Name     string   `json:"name,omitempty"`
	Kind     Kind     `json:"kind"`
	Doc      string   `json:"doc,omitempty"`
	Default  string   `json:"default,omitempty"`
	Required bool     `json:"required,omitempty"`
	Secret   bool     `json:"secret,omitempty"`
	Enum     []string `json:"enum,omitempty"`
	Min      string   `json:"min,omitempty"`
	Max      string   `json:"max,omitempty"`
	// Open lets text be a word that Enum lacks, for a later check that knows more words.
	Open bool `json:"-"`
	// Optional marks an object that stays absent when it is not given, rather
	// than getting its defaults.
	Optional bool `json:"optional,omitempty"`
	// Fields are an object's settings.
	Fields []Option `json:"fields,omitempty"`
	// Items describes a list's elements or a map's values.
	Items *Option `json:"items,omitempty"`
	// OneOf lists the forms of a setting of kind Any, for editors and docs.
	OneOf []Option `json:"one_of,omitempty"`
}

// Problem is one thing wrong with the settings. It never quotes a secret.
type Problem struct {
	// Path leads to the setting: keys, and list indexes in decimal.
	Path []string
	// Message names the cause and the remedy.
	Message string
}

// String returns the dotted path and the message.
func (p Problem) String() string {
	if len(p.Path) == 0 {
		return p.Message
	}
	return strings.Join(p.Path, ".") + ": " + p.Message
}

// Find returns the option with this name.
func Find(opts []Option, name string) (Option, bool) {
	for _, opt := range opts {
		if opt.Name == name {
			return opt, true
		}
	}
	return Option{}, false
}

// Names returns the options' names, in order.
func Names(opts []Option) []string {
	names := make([]string, len(opts))
	for i, opt := range opts {
		names[i] = opt.Name
	}
	return names
}

// Element describes a list's elements or a map's values. A description from
// another language may leave them out, which allows anything.
func (o Option) Element() Option {
	element := Option{Kind: Any}
	if o.Items != nil {
		element = *o.Items
	}
	element.Secret = element.Secret || o.Secret
	return element
}

// Scalar says whether the option is written as one word or number.
func (o Option) Scalar() bool {
	switch o.Kind {
	case String, Bool, Int, Float, Duration, Size:
		return true
	}
	return false
}
