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

var textEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`)

// quoteText makes a literal that reads the same under any standard_conforming_strings.
func quoteText(text string) string { return "E'" + textEscapes.Replace(text) + "'" }

func qualify(schema, name string) string {
	if schema == "" {
		return quote(name)
	}
	return quote(schema) + "." + quote(name)
}

// place is where a table is. The schema is empty if the search path decides.
type place struct{ schema, name string }

func (p place) quoted() string { return qualify(p.schema, p.name) }

// place takes the names that the templates have given.
func (c *Config) place(schema, name string) (place, error) {
	if parts := strings.Split(name, "."); c.Qualified && len(parts) > 3 {
		return place{}, fmt.Errorf("the name %.80q has more parts than DATABASE.SCHEMA.TABLE; drop some", name)
	} else if c.Qualified && len(parts) > 1 {
		schema, name = parts[len(parts)-2], parts[len(parts)-1]
	}
	err := checkIdentifier(name)
	if err == nil && schema != "" {
		err = checkIdentifier(schema)
	}
	return place{c.fold(schema), c.fold(name)}, err
}

// fold applies the setting identifiers. Like PostgreSQL, it leaves letters outside ASCII alone.
func (c *Config) fold(name string) string {
	if c.Identifiers != "lower" {
		return name
	}
	folded := []byte(name)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// ownSchema is that of the sink's own tables.
func (c *Config) ownSchema() string {
	if c.hasSchemaTemplate() {
		return ""
	}
	return c.fold(c.Schema)
}

// parseTemplate reads the template of a table's name, and checks its fixed text.
func parseTemplate(text string) (*template.Template, error) {
	parsed, err := template.ParseName(text, "table", false)
	if err == nil && (text == "" || parsed.Literals() != "") {
		err = checkIdentifier(parsed.Literals())
	}
	return parsed, err
}
