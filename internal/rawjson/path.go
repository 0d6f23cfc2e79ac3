package rawjson

import (
	"fmt"
	"strings"
)

// MaxPathDepth is the most names that a path may have.
const MaxPathDepth = 100

// Path is the names that lead to a field.
type Path []string

// ParsePath reads names that are joined by dots, as users write them.
func ParsePath(text string) (Path, error) {
	var parsed Path
	var name []byte
	for at := 0; at <= len(text); at++ {
		switch {
		case at == len(text) || text[at] == '.':
			if len(name) == 0 {
				return nil, fmt.Errorf(`the field path %q has an empty name; join names with single dots, and write \. for a dot inside a name`, text)
			}
			parsed, name = append(parsed, string(name)), name[:0]
		case text[at] == '\\':
			if at++; at == len(text) || text[at] != '.' && text[at] != '\\' {
				return nil, fmt.Errorf(`the field path %q has a stray backslash; write \. for a dot and \\ for a backslash`, text)
			}
			fallthrough
		default:
			name = append(name, text[at])
		}
	}
	if len(parsed) > MaxPathDepth {
		return nil, fmt.Errorf("a field path may have at most %d names", MaxPathDepth)
	}
	return parsed, nil
}

// EscapeName returns the path of the top-level field with exactly that name.
func EscapeName(name string) string { return nameEscaper.Replace(name) }

var nameEscaper = strings.NewReplacer(`\`, `\\`, `.`, `\.`)

// String returns the path as users write it.
func (p Path) String() string {
	names := make([]string, len(p))
	for i, name := range p {
		names[i] = EscapeName(name)
	}
	return strings.Join(names, ".")
}

// Find returns the value at the path, or nil if it is absent.
func (p Path) Find(value []byte) []byte {
	for _, name := range p {
		value = Member(value, name)
	}
	return value
}
