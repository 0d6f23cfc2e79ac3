package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/options/textfile"
)

// An empty file is a fault, as it may be one that is being written.
const emptyIncluded = "has no connector; if that is meant, delete the file or write connectors: []"

// underConnectors gives an included file's other forms, a list of connectors and one connector
// alone, the key that the main file has above them.
func underConnectors(root *yaml.Node) *yaml.Node {
	list := root
	if root.Kind == yaml.MappingNode {
		connector := *root
		connector.Content = nil
		keys := map[string]bool{}
		for pair := range slices.Chunk(root.Content, 2) {
			if keys[pair[0].Value] = true; !strings.HasPrefix(pair[0].Value, "x-") {
				connector.Content = append(connector.Content, pair...)
			}
		}
		if keys["connectors"] || !keys["name"] && !keys["sink"] && !keys["topics"] {
			return root
		}
		list = &yaml.Node{Kind: yaml.SequenceNode, Line: root.Line, Content: []*yaml.Node{&connector}}
	}
	key := &yaml.Node{Kind: yaml.ScalarNode, Line: root.Line, Value: "connectors"}
	return &yaml.Node{Kind: yaml.MappingNode, Line: root.Line, Content: []*yaml.Node{key, list}}
}

// keepConnectors reports and removes every other key of an included file.
func (f *findings) keepConnectors(tree map[string]any, root options.Option) {
	for _, key := range options.Keys(tree) {
		if key == "connectors" {
			continue
		}
		if _, workers := options.Find(root.Fields, key); workers {
			f.report([]string{key}, "is a setting of the worker, and an included file has only connectors; move it to the main file")
		} else {
			f.report([]string{key}, "unknown key; an included file has a list under connectors, or one connector's keys%s", options.DidYouMean(key, []string{"connectors"}))
		}
		delete(tree, key)
	}
	if tree["connectors"] == nil && len(f.errors) == 0 {
		f.report([]string{"connectors"}, emptyIncluded)
	}
}

// isStray reports whether a problem is that a variable names no setting.
func isStray(e Error) bool {
	return e.Line == 0 && e.Path == "" && strings.HasPrefix(e.File, overridePrefix)
}

// connectorOf returns the rest of a variable's name, if it goes on with a connector.
func connectorOf(variable string) (rest string, ok bool) {
	return cutWord(settingName(variable), "CONNECTORS")
}

// ownOverrides narrows the variables that may override an included file to those that name one
// of its connectors. An index is no name: it counts in the main file alone.
func (s *source) ownOverrides(file setting) map[string]string {
	list, _ := file.current.(map[string]any)["connectors"].([]any)
	env := map[string]string{}
	s.overriding = slices.DeleteFunc(slices.Clone(s.overriding), func(variable string) bool {
		rest, ok := connectorOf(variable)
		named := ok && slices.ContainsFunc(list, func(item any) bool {
			fields, _ := item.(map[string]any)
			name, _ := options.Text(fields["name"])
			return !isDigits(name) && strings.HasPrefix(rest+"_", spell(name)+"_")
		})
		if !named || len(file.match(settingName(variable))) == 0 {
			return true
		}
		env[variable] = s.env[variable]
		return false
	})
	return env
}

// noteVariables records which strays a file accounts for. It looks for references in the
// text, as a file that does not parse must not turn them into faults of the main file.
func (r *includer) noteVariables(file *source, parsed bool) (problems Errors) {
	text := textfile.Decode(file.data)
	for variable := range r.strays {
		r.mentioned[variable] = r.mentioned[variable] || strings.Contains(text, "${"+variable+"}") || strings.Contains(text, "${"+variable+":")
	}
	if !parsed {
		return nil
	}
	for _, variable := range file.overriding {
		if other := r.strays[variable]; other != "" && !r.mentioned[variable] {
			problems = append(problems, Error{File: variable, Message: fmt.Sprintf("fits a connector in %s and one in %s; rename one", other, file.name)})
		}
		r.strays[variable] = file.name
	}
	return problems
}

// takeStray reports whether a problem of the main file is none after all, or is one that holds up no connector.
// A variable for a connector whose file is broken or gone must not stop the others.
func (r *includer) takeStray(problem Error) bool {
	if !isStray(problem) {
		return false
	}
	if r.strays[problem.File] != "" || r.mentioned[problem.File] {
		return true
	}
	_, forConnector := connectorOf(problem.File)
	if forConnector {
		problem.Message = "does not name one setting of one connector in the files that could be read; correct it or unset it"
		r.loose = append(r.loose, problem)
	}
	return forConnector
}
