// Package options reads settings into tagged structs, and describes those
// structs. The worker's config, the transforms and every sink share it; the
// tags are listed at connectors.Plugin.
//
// Settings travel as a tree of map[string]any, []any, string, bool,
// json.Number and nil. A scalar is a bool or a number only if it was typed
// exactly as JSON spells one, so the text that the user typed is never lost.
package options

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
	// Fields are an object's settings.
	Fields []Option `json:"fields,omitempty"`
	// Items describes a list's elements or a map's values.
	Items *Option `json:"items,omitempty"`
}

// Problem is one thing wrong with the settings. It never quotes a secret.
type Problem struct {
	// Path leads to the setting: keys, and list indexes in decimal.
	Path []string
	// Message names the cause and the remedy.
	Message string
}
