// Package yamlfile parses the YAML files that people type, and explains their mistakes.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options/textfile"
)

// YAML's flow syntax has no place for an unquoted ${NAME}. So when a file does
// not parse, the punctuation inside its references is swapped for Unicode
// noncharacters, and swapped back in each scalar once it has been parsed.
var (
	unquotedReference = regexp.MustCompile(`\$\{(?:[^{}\n"']|\{[^{}\n"']*\})*\}`)
	shield            = strings.NewReplacer("{", "\ufdd0", "}", "\ufdd1", "[", "\ufdd2", "]", "\ufdd3", ",", "\ufdd4", "?", "\ufdd5")
	unshield          = strings.NewReplacer("\ufdd0", "{", "\ufdd1", "}", "\ufdd2", "[", "\ufdd3", "]", "\ufdd4", ",", "\ufdd5", "?")
)

// Error is a mistake in the syntax. It never quotes the text.
type Error struct {
	Line    int
	Message string
}

// Parse returns the root of the one document in a file, or nil if it is empty.
func Parse(data []byte) (*yaml.Node, *Error) {
	text := textfile.UnixLines(textfile.Decode(data))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return nil, &Error{Line: i + 1, Message: "this line is not valid UTF-8; save the file as UTF-8"}
		}
	}
	documents, err := parseDocuments(text)
	if err != nil {
		text = unquotedReference.ReplaceAllStringFunc(text, shield.Replace)
		if documents, err = parseDocuments(text); err != nil {
			return nil, explainSyntax(text, err)
		}
		for _, document := range documents {
			unshieldScalars(document)
		}
	}
	switch len(documents) {
	case 0:
		return nil, nil
	case 1:
		return documents[0], nil
	}
	return nil, &Error{Line: documents[1].Line, Message: "a second YAML document starts here; remove the --- and keep one list"}
}

func parseDocuments(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && document.Content[0].Tag != "!!null" {
			roots = append(roots, document.Content[0])
		}
	}
}

func unshieldScalars(node *yaml.Node) {
	node.Value = unshield.Replace(node.Value)
	for _, inner := range node.Content {
		unshieldScalars(inner)
	}
}

var syntaxPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

func explainSyntax(text string, cause error) *Error {
	// The parser names the line where the enclosing block began, or none. So this
	// searches for the fewest leading lines that fail with the same error.
	lines := strings.SplitAfter(text, "\n")
	faulty := sort.Search(len(lines)-1, func(last int) bool {
		_, err := parseDocuments(strings.Join(lines[:last+1], ""))
		return err != nil && err.Error() == cause.Error()
	})
	// With no real space after its colon, a line runs on and the next one fails.
	if faulty > 0 && strings.Contains(lines[faulty-1], ":\u00a0") {
		faulty--
	}
	line := lines[faulty]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]

	message := syntaxPrefix.ReplaceAllString(cause.Error(), "")
	remedy := "check the indentation, and put values with special characters in single quotes"
	switch {
	case strings.Contains(indent, "\t"):
		message, remedy = "this line is indented with a tab", "use spaces"
	case strings.Contains(line, "\u00a0"):
		message, remedy = "this line has a no-break space", "use plain spaces"
	case strings.HasPrefix(line, "```"):
		message, remedy = "this line is a Markdown fence", "remove it"
	case strings.Contains(message, "unknown anchor"):
		message, remedy = "a value that starts with * names an anchor, and there is no such anchor", "put text in quotes"
	case strings.Contains(message, "escape"), strings.Contains(message, "hexdecimal"):
		remedy = "put text with backslashes in single quotes"
	case strings.Contains(message, "control characters"):
		remedy = "remove it, and save the file as UTF-8"
	case strings.Contains(message, "expected ','"):
		remedy = "close the bracket, and inside [] or {} put values that hold any of {}[],? in quotes"
	case strings.Contains(message, "end of stream"):
		remedy = "close the quote"
	}
	return &Error{Line: faulty + 1, Message: fmt.Sprintf("not valid YAML: %s; %s", message, remedy)}
}
