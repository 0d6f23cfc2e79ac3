// Package template renders paths, URLs and the names of tables and indexes from
// text with {placeholders}. In a path or a URL it escapes a record's text, so
// that the text cannot add a folder or a parameter.
package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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
)

var names = []string{
	"", "topic", "source_topic", "partition", "first_offset", "last_offset", "batch_id", "connector",
	"year", "month", "day", "hour", "minute", "date", "key", "ext", "header:NAME",
}

// place is where a value lands, which decides how it is escaped.
type place int

const (
	inPath place = iota
	inURLPath
	inURLQuery
	inName
	inLowerCaseName
)

type piece struct {
	kind Placeholder
	// text is a literal, or a header's name.
	text  string
	place place
}

// Template is a parsed name or URL. It is safe for concurrent use.
type Template struct {
	pieces []piece
	used   uint32
	ext    string
	// noTimestamp is the error for a record without one. If it is nil, such a
	// record counts as being from 1970.
	noTimestamp error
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
	return parse(text, ext, inPath)
}

// ParseURL reads a URL whose path and query may hold placeholders. Its errors
// quote nothing of the URL, which may hold a secret.
func ParseURL(text, ext string) (*Template, error) {
	_, rest, _ := strings.Cut(text, "://")
	end := strings.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	if origin := text[:len(text)-len(rest)+end]; strings.ContainsAny(origin, "{}") {
		return nil, errors.New("placeholders may stand in the path and the query, but not in the host")
	}
	return parse(text, ext, inURLPath)
}

// inNames are the placeholders that the name of a table or an index may hold.
var inNames = []Placeholder{Topic, SourceTopic, Partition, Year, Month, Day, Hour, Date}

// ParseName reads the name of a table or an index; what says which, for errors.
// Topics are not escaped, so the caller must check each rendered name.
func ParseName(text, what string, lowerCase bool) (*Template, error) {
	where := inName
	if lowerCase {
		where = inLowerCaseName
	}
	t, err := parse(text, "", where)
	if err == nil {
		t.noTimestamp = fmt.Errorf("the record has no timestamp, and the %s's name needs one", what)
	}
	return t, err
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

func parse(text, ext string, where place) (*Template, error) {
	t := &Template{ext: ext}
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
		if unpaired := rest[0] == '}' || !closed; unpaired && where >= inName {
			return nil, errors.New("its braces do not pair up; write a placeholder as {topic}")
		} else if unpaired {
			return nil, fmt.Errorf("the brace at character %d has no partner; write a placeholder as {topic}", position)
		}
		next := piece{kind: Placeholder(slices.Index(names, name)), place: where}
		if header, ok := strings.CutPrefix(name, "header:"); ok && header != "" {
			next.kind, next.text = Header, header
		}
		if where >= inName && !slices.Contains(inNames, next.kind) {
			return nil, fmt.Errorf("{%s} is not a placeholder; use {topic}, {source_topic}, {partition}, {year}, {month}, {day}, {hour} or {date}", name)
		}
		if next.kind <= literal {
			return nil, fmt.Errorf("the placeholder at character %d is not known; use one of {%s}", position, strings.Join(names[1:], "}, {"))
		}
		t.pieces = append(t.pieces, next)
		t.used |= 1 << next.kind
		rest = after
	}
	return t, nil
}
