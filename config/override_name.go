package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/holdfast-sink/holdfast/internal/options"
)

// setting is a place in the tree, which the file may or may not fill.
type setting struct {
	path    []string
	option  options.Option
	current any
	// words are the ways in which a variable's name may spell the path's last key.
	words []string
}

// resolve finds the setting under s that a variable's name, without its
// prefix, stands for. It gives nil and no error for an unrelated variable.
func (s setting) resolve(name string) (*setting, error) {
	switch matches := s.match(name); len(matches) {
	case 0:
		return nil, s.explainMiss(name)
	case 1:
		return &matches[0], nil
	default:
		return nil, fmt.Errorf("could mean %s or %s; name the connector by its index, or part the keys with __",
			formatPath(matches[0].path), formatPath(matches[1].path))
	}
}

func (s setting) match(name string) []setting {
	var matches []setting
	for _, inner := range s.children() {
		for _, word := range inner.words {
			if name == word {
				matches = append(matches, inner)
			} else if rest, ok := cutWord(name, word); ok {
				matches = append(matches, inner.match(rest)...)
			}
		}
	}
	if matches == nil && s.takesAnyKey() && name != "" {
		steps := strings.Split(strings.ToLower(name), "__")
		return []setting{{path: at(s.path, steps...), option: s.option.Element()}}
	}
	// A key that the file has is a likelier meaning than one made from the name.
	inFile := slices.DeleteFunc(slices.Clone(matches), func(m setting) bool { return m.current == nil })
	if s.takesAnyKey() && len(inFile) > 0 {
		return inFile
	}
	return matches
}

func cutWord(name, word string) (string, bool) {
	rest, ok := strings.CutPrefix(name, word+"_")
	return strings.TrimPrefix(rest, "_"), ok
}

func (s setting) takesAnyKey() bool {
	_, isMapping := s.current.(map[string]any)
	return s.option.Kind == options.Map || s.option.Kind == options.Any && isMapping
}

func (s setting) children() []setting {
	var children []setting
	add := func(key string, option options.Option, current any) {
		children = append(children, setting{at(s.path, key), option, current, []string{spell(key)}})
	}
	entries, _ := s.current.(map[string]any)
	items, _ := s.current.([]any)
	switch {
	case s.option.Kind == options.Object:
		for _, field := range s.option.Fields {
			add(field.Name, field, entries[field.Name])
		}
	case s.takesAnyKey():
		for _, key := range options.Keys(entries) {
			add(key, s.option.Element(), entries[key])
		}
	case s.option.Kind == options.List || s.option.Kind == options.Any:
		for i, item := range items {
			add(index(i), s.option.Element(), item)
			fields, _ := item.(map[string]any)
			// A name of digits alone would hide another item's index.
			if name, ok := options.Text(fields["name"]); ok && !isDigits(name) {
				children[i].words = append(children[i].words, spell(name))
			}
		}
	}
	return children
}

// spell writes a key as it appears in a variable's name.
func spell(key string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(key))
}

func (s setting) spellings(prefix string) []string {
	var names []string
	for _, inner := range s.children() {
		for _, word := range inner.words {
			names = append(append(names, prefix+word), inner.spellings(prefix+word+"_")...)
		}
	}
	return names
}

func (s setting) explainMiss(name string) error {
	name = strings.ReplaceAll(name, "__", "_")
	inSection := slices.ContainsFunc(s.option.Fields, func(section options.Option) bool {
		return strings.HasPrefix(name, spell(section.Name)+"_")
	})
	names := s.spellings("")
	if !inSection {
		// Other programs may use the prefix too, so only a near miss is an error here.
		names = slices.DeleteFunc(names, func(known string) bool { return len(known) < 8 || !nearlyEqual(name, known) })
	}
	if suggestion := options.Suggest(name, names); suggestion != "" && !strings.HasPrefix(name, suggestion+"_") {
		return fmt.Errorf("names no setting; did you mean %s%s?", overridePrefix, suggestion)
	}
	if inSection {
		return errors.New("names no setting, or no connector in the file; correct it or unset it")
	}
	return nil
}

func nearlyEqual(a, b string) bool {
	return max(len(a)-len(b), len(b)-len(a)) <= 2 && levenshtein.ComputeDistance(strings.ToUpper(a), strings.ToUpper(b)) <= 2
}
