// Package template renders file names, object keys and URLs from text with
// {placeholders}, so that nothing in a record can turn into syntax.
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
		if rest[0] == '}' || !closed {
			return nil, fmt.Errorf("the brace at character %d has no partner; write a placeholder as {topic}", position)
		}
		next := piece{kind: Placeholder(slices.Index(names, name)), place: where}
		if header, ok := strings.CutPrefix(name, "header:"); ok && header != "" {
			next.kind, next.text = Header, header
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
