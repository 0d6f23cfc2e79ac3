package postgres

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
)

// maxIdentifier is where PostgreSQL cuts a name short, with only a notice.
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

// template makes a table's name from a record.
type template []templatePart

type templatePart struct{ literal, placeholder, timeLayout string }

var timeLayouts = map[string]string{"year": "2006", "month": "01", "day": "02", "hour": "15", "date": "2006-01-02"}

func parseTemplate(text string) (template, error) {
	var parts template
	var literals string
	for rest := text; rest != ""; {
		literal, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		if opened != closed || strings.Contains(literal, "}") {
			return nil, errors.New("its braces do not pair up; write a placeholder as {topic}")
		}
		if opened && name != "topic" && name != "source_topic" && name != "partition" && timeLayouts[name] == "" {
			return nil, fmt.Errorf("{%s} is not a placeholder; use {topic}, {source_topic}, {partition}, {year}, {month}, {day}, {hour} or {date}", name)
		}
		parts = append(parts, templatePart{literal, name, timeLayouts[name]})
		literals, rest = literals+literal, after
	}
	if literals == "" && len(parts) > 0 {
		return parts, nil
	}
	return parts, checkIdentifier(literals)
}

var errNoTimestamp = errors.New("the record has no timestamp, and the table's name needs one")

func (t template) appendName(name []byte, record *connectors.Record) ([]byte, error) {
	for i := range t {
		part := &t[i]
		name = append(name, part.literal...)
		switch part.placeholder {
		case "":
		case "topic":
			name = append(name, record.Topic...)
		case "source_topic":
			name = append(name, record.SourceTopic...)
		case "partition":
			name = strconv.AppendInt(name, int64(record.Partition), 10)
		default:
			if record.Timestamp.IsZero() {
				return name, errNoTimestamp
			}
			name = record.Timestamp.UTC().AppendFormat(name, part.timeLayout)
		}
	}
	return name, nil
}
