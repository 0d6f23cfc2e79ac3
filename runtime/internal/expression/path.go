package expression

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxScans is how often an object's bytes are searched for a field. After that it is opened, or a
// loop that reads a field of a large object would take quadratic time.
const maxScans = 8

// path is a run of fields with fixed names, as in value.order?.id.
type path []step

type step struct {
	name     string
	optional bool
	// marker is name":, if the name is one that can be searched for.
	marker []byte
}

func stepTo(name string, optional bool) step {
	s := step{name: name, optional: optional}
	if plainName.MatchString(name) {
		s.marker = []byte(name + `":`)
	}
	return s
}

var plainName = regexp.MustCompile(`^\w[\w-]*$`)

// in returns the step's field of a compact object. A search is several times as fast as going through the
// fields. It is right if no escape and no inner object comes first, as a quote before a letter then opens a name.
func (s *step) in(object []byte) []byte {
	if s.marker == nil {
		return rawjson.Member(object, s.name)
	}
	at := bytes.Index(object, s.marker)
	switch {
	case at < 0 && bytes.IndexByte(object, '\\') < 0:
		return nil
	case at < 0, object[at-1] != '"', bytes.IndexByte(object[1:at], '{') >= 0, bytes.IndexByte(object[:at], '\\') >= 0:
		return rawjson.Member(object, s.name)
	}
	value := rawjson.NewCursor(object[at+len(s.marker):])
	return value.Value()
}

// follow returns what is at the path. Like Expr, it panics if nothing can be.
func (p path) follow(from any) any {
	if e, ok := from.(env); ok {
		from = e.root
	}
	for len(p) > 0 {
		if json, rest := p.start(from); json != nil {
			json, p = rest.descend(json)
			from = load(json)
			continue
		}
		if from == nil && p[0].optional {
			return nil
		}
		from, p = field(from, p[0].name), p[1:]
	}
	return from
}

// start returns the bytes of the object in which the rest of the path is to be searched for, if there is one.
func (p path) start(from any) (json []byte, rest path) {
	switch from := from.(type) {
	case record:
		if json := decodedSide(from.rec, p[0].name); len(p) > 1 && rawjson.IsObject(json) && from.scans < maxScans {
			from.scans++
			return json, p[1:]
		}
	case object:
		if from.scans < maxScans {
			from.scans++
			return from.json, p
		}
	}
	return nil, nil
}

func decodedSide(rec *connectors.Record, name string) []byte {
	switch {
	case name == "value" && rec.ValueJSON:
		return rec.Value
	case name == "key" && rec.KeyJSON:
		return rec.Key
	}
	return nil
}

// descend follows the path for as long as it leads through objects.
func (p path) descend(json []byte) (found []byte, rest path) {
	for len(p) > 0 && rawjson.IsObject(json) {
		json, p = p[0].in(json), p[1:]
	}
	return json, p
}

// within returns the JSON at a path that starts at key or value, unless that takes more than a search of the bytes.
func (p path) within(rec *connectors.Record) (json []byte, ok bool) {
	if len(p) == 0 {
		return nil, false
	}
	if json = decodedSide(rec, p[0].name); json == nil {
		return nil, false
	}
	json, rest := p[1:].descend(json)
	return json, len(rest) == 0
}

func field(from any, name string) any {
	switch from := from.(type) {
	case record:
		if value, found := from.field(name); found {
			return value
		}
		panic("a record has no " + name + "; its fields are under value")
	case literal:
		if at := slices.Index(from.names, name); at >= 0 {
			return from.values[at]
		}
		return nil
	case map[string]any:
		return from[name]
	case object:
		return field(open(from), name)
	}
	return runtime.Fetch(open(from), name)
}

// index is from[key], for a key that is only known as the expression runs.
func index(from, key any) any {
	if name, ok := key.(string); ok {
		return path{{name: name}}.follow(from)
	}
	return runtime.Fetch(open(from), open(key))
}
