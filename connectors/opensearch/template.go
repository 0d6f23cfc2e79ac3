package opensearch

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
)

const maxIndexBytes = 255

// template makes an index's name from a record.
type template []templatePart

type templatePart struct{ literal, placeholder, timeLayout string }

var (
	timeLayouts    = map[string]string{"year": "2006", "month": "01", "day": "02", "hour": "15", "date": time.DateOnly}
	errNoTimestamp = errors.New("the record has no timestamp, and the index's name needs one")
)

func parseTemplate(text string) (template, error) {
	var parts template
	for text != "" {
		literal, after, opened := strings.Cut(text, "{")
		name, after, closed := strings.Cut(after, "}")
		if opened != closed || strings.Contains(literal, "}") {
			return nil, errors.New("its braces do not pair up; write a placeholder as {topic}")
		}
		if opened && name != "topic" && name != "source_topic" && name != "partition" && timeLayouts[name] == "" {
			return nil, fmt.Errorf("{%s} is not a placeholder; use {topic}, {source_topic}, {partition}, {year}, {month}, {day}, {hour} or {date}", name)
		}
		parts, text = append(parts, templatePart{literal, name, timeLayouts[name]}), after
	}
	sample, _ := parts.appendName(nil, &connectors.Record{Topic: "topic", SourceTopic: "topic", Timestamp: time.Unix(0, 0)})
	return parts, parts.checkName(sample)
}

func (t template) appendName(name []byte, record *connectors.Record) ([]byte, error) {
	for i := range t {
		part := &t[i]
		name = append(name, part.literal...)
		switch part.placeholder {
		case "":
		case "topic":
			name = appendLower(name, record.Topic)
		case "source_topic":
			name = appendLower(name, record.SourceTopic)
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

func appendLower(name []byte, text string) []byte {
	for _, r := range text {
		name = utf8.AppendRune(name, unicode.ToLower(r))
	}
	return name
}

// checkName also keeps a topic from becoming date math, or a system index.
func (t template) checkName(name []byte) error {
	forbidden := func(r rune) bool { return r <= ' ' || unicode.IsUpper(r) || strings.ContainsRune(`\/*?"<>|,#:`, r) }
	switch {
	case len(name) == 0 || len(name) > maxIndexBytes:
		return fmt.Errorf("the name %.80q has %d bytes, and must have 1 to %d", name, len(name), maxIndexBytes)
	case bytes.ContainsFunc(name, forbidden):
		return fmt.Errorf(`the name %q may not hold any of \/*?"<>|,#: nor capitals or spaces`, name)
	case strings.IndexByte("_-+", name[0]) >= 0 || name[0] == '.' && t[0].literal == "":
		return fmt.Errorf("the name %q may not start with %q; put a prefix before it", name, name[0])
	}
	return nil
}
