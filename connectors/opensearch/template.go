package opensearch

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

const maxIndexBytes = 255

// indexTemplate makes an index's name from a record.
type indexTemplate struct {
	parsed *template.Template
	// hasPrefix says that the name starts with text that the user wrote.
	hasPrefix bool
}

func parseTemplate(text string) (indexTemplate, error) {
	parsed, err := template.ParseName(text, "index", true)
	if err != nil {
		return indexTemplate{}, err
	}
	t := indexTemplate{parsed, !strings.HasPrefix(text, "{")}
	return t, t.checkName(parsed.Sample())
}

func (c Config) indexTemplate() (indexTemplate, error) {
	index, err := parseTemplate(c.Index)
	if err != nil {
		return index, fmt.Errorf("index: %w", err)
	}
	zone, err := timezone.Load(c.TimeZone)
	if err != nil {
		return index, fmt.Errorf("time_zone: %w", err)
	}
	index.parsed = index.parsed.In(zone)
	return index, nil
}

// byField says that each record names its own index, so a bad name is the record's fault.
func (t indexTemplate) byField() bool { return t.parsed.Uses(template.Field) }

func (t indexTemplate) appendName(name []byte, record *connectors.Record) ([]byte, error) {
	return t.parsed.Append(name, record, template.Scope{})
}

// checkName applies the cluster's rules for names. It also refuses text that
// the cluster would read as date math, or as the name of a system index.
func (t indexTemplate) checkName(name []byte) error {
	forbidden := func(r rune) bool { return r <= ' ' || unicode.IsUpper(r) || strings.ContainsRune(`\/*?"<>|,#:`, r) }
	switch {
	case len(name) == 0 || len(name) > maxIndexBytes:
		return fmt.Errorf("the name %.80q has %d bytes, and must have 1 to %d", name, len(name), maxIndexBytes)
	case bytes.ContainsFunc(name, forbidden):
		return fmt.Errorf(`the name %q may not hold any of \/*?"<>|,#: nor capitals or spaces`, name)
	case strings.IndexByte("_-+", name[0]) >= 0 || name[0] == '.' && !t.hasPrefix:
		return fmt.Errorf("the name %q may not start with %q; put a prefix before it", name, name[0])
	}
	return nil
}
