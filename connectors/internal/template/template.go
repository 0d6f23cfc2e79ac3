// Package template renders paths, URLs, bodies, headers and the names of tables
// and indexes from text with {placeholders}. It escapes a record's text for the
// place where it lands, so that the text cannot add a folder, a parameter or a
// member.
package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// Placeholder is one kind of value that a template can hold.
type Placeholder int

// The placeholders, in the order of their names below.
const (
	literal Placeholder = iota
	Topic
	SourceTopic
	Partition
	FirstOffset
	LastOffset
	BatchID
	Connector
	Year
	Month
	Day
	Hour
	Minute
	Date
	Key
	Ext
	Header
	Field
	Offset
	Timestamp
	Value
)

var names = []string{
	"", "topic", "source_topic", "partition", "first_offset", "last_offset", "batch_id", "connector",
	"year", "month", "day", "hour", "minute", "date", "key", "ext", "header:NAME", "field:PATH",
	"offset", "timestamp", "value",
}

// place is where a value lands, which decides how it is escaped. The order matters: each place
// from inText on takes any JSON value, and each from inXML on only UTF-8.
type place int

const (
	inPath place = iota
	inURLPath
	inURLQuery
	inName
	inLowerCaseName
	inText
	inXML
	inJSONString
	inJSON
)

func (where place) isName() bool { return where == inName || where == inLowerCaseName }

// inNames are the placeholders that the name of a table or an index may hold.
var inNames = []Placeholder{Topic, SourceTopic, Partition, Year, Month, Day, Hour, Date, Field}

func (where place) takes(kind Placeholder) bool {
	switch {
	case where.isName():
		return slices.Contains(inNames, kind)
	case where == inPath:
		return literal < kind && kind <= Field
	}
	return literal < kind
}

// choices lists the placeholders that a place takes.
func (where place) choices() string {
	var taken []string
	for kind, name := range names {
		if where.takes(Placeholder(kind)) {
			taken = append(taken, "{"+name+"}")
		}
	}
	return strings.Join(taken, ", ")
}

type piece struct {
	kind Placeholder
	// text is a literal, a header's name, or a field's path as it was written.
	text  string
	path  rawjson.Path
	place place
	// what names the template in errors, as in "the URL".
	what string
}

// Template is a parsed name, URL or text. It is safe for concurrent use.
type Template struct {
	pieces []piece
	used   uint32
	ext    string
	zone   *time.Location
}

// In returns the template with its times in a zone other than UTC.
func (t *Template) In(zone *time.Location) *Template {
	zoned := *t
	zoned.zone = zone
	return &zoned
}

// Join returns a template that renders t and then each of the others on a line of its own.
func (t *Template) Join(others ...*Template) *Template {
	joined := *t
	for _, other := range others {
		joined.pieces = slices.Concat(joined.pieces, []piece{{text: "\n"}}, other.pieces)
		joined.used |= other.used
	}
	return &joined
}

// Uses reports whether the template holds any of the placeholders.
func (t *Template) Uses(placeholders ...Placeholder) bool {
	return slices.ContainsFunc(placeholders, func(p Placeholder) bool { return t.used&(1<<p) != 0 })
}

// SinglePartition reports whether names only make sense for a batch of one
// partition.
func (t *Template) SinglePartition() bool { return t.Uses(Partition, FirstOffset, LastOffset) }

// ParsePath reads a relative path with / between its folders. ext is what
// {ext} stands for.
func ParsePath(text, ext string) (*Template, error) {
	for segment := range strings.SplitSeq(text, "/") {
		switch {
		case segment == "":
			return nil, errors.New("it must not be empty, start or end with /, or hold //")
		case segment[0] == '.':
			return nil, fmt.Errorf("%q starts with a dot, which marks a file in progress; start it with something else", segment)
		case strings.ContainsFunc(segment, func(r rune) bool { return r < ' ' }):
			return nil, errors.New("it holds a control character; remove that")
		}
	}
	return parse(text, ext, "the name", inPath)
}

// ParseURL reads a URL whose path and query may hold placeholders. Its errors
// quote nothing of the URL's fixed text, which may hold a secret.
func ParseURL(text, ext string) (*Template, error) {
	_, rest, _ := strings.Cut(text, "://")
	end := strings.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	if origin := text[:len(text)-len(rest)+end]; strings.ContainsAny(origin, "{}") {
		return nil, errors.New("placeholders may stand in the path and the query, but not in the host")
	}
	return parse(text, ext, "the URL", inURLPath)
}

// ParseName reads the name of a table or an index; what says which, for errors.
// Topics and fields are not escaped, so the caller must check each rendered name.
func ParseName(text, what string, lowerCase bool) (*Template, error) {
	where := inName
	if lowerCase {
		where = inLowerCaseName
	}
	return parse(text, "", "the "+what+"'s name", where)
}

// Literals returns the template's text without its placeholders.
func (t *Template) Literals() (text string) {
	for _, p := range t.pieces {
		if p.kind == literal {
			text += p.text
		}
	}
	return text
}

// Sample renders a name for a harmless record, so that its fixed text can be checked.
func (t *Template) Sample() []byte {
	plain := *t
	plain.pieces = slices.Clone(t.pieces)
	for i, p := range plain.pieces {
		if p.kind == Field {
			plain.pieces[i] = piece{text: "field"}
		}
	}
	sample, _ := plain.Append(nil, &connectors.Record{Topic: "topic", SourceTopic: "topic", Timestamp: time.Unix(0, 0)}, Scope{})
	return sample
}

func parse(text, ext, what string, where place) (*Template, error) {
	t := &Template{ext: ext, zone: time.UTC}
	for rest := text; rest != ""; {
		at := strings.IndexAny(rest, "{}")
		if at < 0 {
			at = len(rest)
		}
		if at > 0 {
			t.pieces = append(t.pieces, piece{text: rest[:at]})
			if where == inURLPath && strings.Contains(rest[:at], "?") {
				where = inURLQuery
			}
			rest = rest[at:]
			continue
		}
		position := len(text) - len(rest) + 1
		name, after, closed := strings.Cut(rest[1:], "}")
		if unpaired := rest[0] == '}' || !closed; unpaired && where.isName() {
			return nil, errors.New("its braces do not pair up; write a placeholder as {topic}")
		} else if unpaired {
			return nil, fmt.Errorf("the brace at character %d has no partner; write a placeholder as {topic}", position)
		}
		if err := t.addPlaceholder(name, position, what, where); err != nil {
			return nil, err
		}
		rest = after
	}
	return t, nil
}

// addPlaceholder takes the text between a pair of braces.
func (t *Template) addPlaceholder(name string, position int, what string, where place) (err error) {
	next := piece{kind: Placeholder(slices.Index(names, name)), place: where, what: what}
	if header, ok := strings.CutPrefix(name, "header:"); ok && header != "" {
		next.kind, next.text = Header, header
	} else if path, ok := strings.CutPrefix(name, "field:"); ok {
		next.kind, next.text = Field, path
		if strings.TrimSpace(path) != path {
			return fmt.Errorf("the field path %q starts or ends with a space; remove that", path)
		} else if next.path, err = rawjson.ParsePath(path); err != nil {
			return err
		}
	}
	switch {
	case where.takes(next.kind):
	case where.isName():
		return fmt.Errorf("{%s} is not a placeholder; use one of %s", name, where.choices())
	default:
		return fmt.Errorf("the placeholder at character %d is not known; use one of %s", position, where.choices())
	}
	t.pieces = append(t.pieces, next)
	t.used |= 1 << next.kind
	return nil
}
