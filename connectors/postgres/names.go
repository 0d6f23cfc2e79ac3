package postgres

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// maxIdentifier is the longest name that PostgreSQL keeps. It truncates a longer one, with only a
// notice.
const maxIdentifier = 63

func checkIdentifier(name string) error {
	switch {
	case name == "":
		return errors.New("a name cannot be empty")
	case len(name) > maxIdentifier:
		return fmt.Errorf("the name %.80q has %d bytes, and PostgreSQL keeps only %d; shorten it", name, len(name), maxIdentifier)
	case strings.ContainsRune(name, 0) || !utf8.ValidString(name):
		return fmt.Errorf("the name %q has a NUL or is not UTF-8; rename it", name)
	}
	return nil
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func qualify(schema, name string) string {
	if schema == "" {
		return quote(name)
	}
	return quote(schema) + "." + quote(name)
}

// parseTemplate reads the template of a table's name, and checks its fixed text.
func parseTemplate(text string) (*template.Template, error) {
	parsed, err := template.ParseName(text, "table", false)
	if err == nil && (text == "" || parsed.Literals() != "") {
		err = checkIdentifier(parsed.Literals())
	}
	return parsed, err
}
