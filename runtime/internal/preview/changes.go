package preview

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// Absent stands for a field or a header that a record lacks.
const Absent = "(absent)"

// Change is one way in which two records differ. Its texts may hold any character.
type Change struct{ What, Before, After string }

// Show words a key, a value or a header's value: JSON as it is, and other bytes in
// quotes. Those are back quotes unless something needs an escape.
func Show(data []byte, isJSON bool) string {
	switch {
	case data == nil:
		return "(null)"
	case isJSON:
		return string(data)
	case bytes.ContainsRune(data, '"') && utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r == '`' || !strconv.IsPrint(r) }):
		return "`" + string(data) + "`"
	}
	return strconv.Quote(string(data))
}

// ShowTime words a record's timestamp.
func ShowTime(at time.Time) string {
	if at.IsZero() {
		return "(no timestamp)"
	}
	return at.UTC().Format(time.RFC3339Nano)
}

func showField(json []byte) string {
	if json == nil {
		return Absent
	}
	return string(json)
}

func showHeaders(r *connectors.Record, name string) string {
	var values []string
	for _, header := range r.Headers {
		if header.Key == name {
			values = append(values, Show(header.Value, false))
		}
	}
	if values == nil {
		return Absent
	}
	return strings.Join(values, ", ")
}

// differ gathers changes.
type differ struct {
	// byValue takes 1.50 for 1.5.
	byValue bool
	changes []Change
}

// Changes lists what a step did to a record.
func Changes(before, after *connectors.Record) []Change {
	var d differ
	d.text("topic", before.Topic, after.Topic)
	d.text("timestamp", ShowTime(before.Timestamp), ShowTime(after.Timestamp))
	d.headers(before, after, func(string) bool { return true })
	d.side("key", before.Key, after.Key, before.KeyJSON, after.KeyJSON)
	d.side("value", before.Value, after.Value, before.ValueJSON, after.ValueJSON)
	return d.changes
}

func (d *differ) text(what, before, after string) {
	if before != after {
		d.changes = append(d.changes, Change{what, before, after})
	}
}

func (d *differ) headers(before, after *connectors.Record, counts func(name string) bool) {
	seen := map[string]bool{}
	for _, header := range slices.Concat(before.Headers, after.Headers) {
		if name := header.Key; !seen[name] && counts(name) {
			seen[name] = true
			d.text("header "+name, showHeaders(before, name), showHeaders(after, name))
		}
	}
}

// side shows a value whole if it has more changes than can be taken in at a glance, or only a new order of fields.
func (d *differ) side(what string, before, after []byte, wasJSON, isJSON bool) {
	const mostChanges = 8
	fields := differ{}
	if wasJSON && isJSON && before != nil && after != nil {
		fields.json(what, before, after)
	}
	if len(fields.changes) == 0 || len(fields.changes) > mostChanges {
		d.text(what, Show(before, wasJSON), Show(after, isJSON))
		return
	}
	d.changes = append(d.changes, fields.changes...)
}

// json compares two compact values, of which either may be absent. The order of fields does not count.
func (d *differ) json(what string, before, after []byte) {
	switch {
	case bytes.Equal(before, after):
	case rawjson.IsObject(before) && rawjson.IsObject(after):
		names, was := members(before)
		added, is := members(after)
		for _, name := range append(names, slices.DeleteFunc(added, func(name string) bool { return was[name] != nil })...) {
			d.json(what+"."+rawjson.EscapeName(name), was[name], is[name])
		}
	case rawjson.IsArray(before) && rawjson.IsArray(after):
		was, is := rawjson.Iterate(before), rawjson.Iterate(after)
		for i := 0; ; i++ {
			a, b := nextElement(&was), nextElement(&is)
			if a == nil && b == nil {
				return
			}
			d.json(what+"["+strconv.Itoa(i)+"]", a, b)
		}
	case !d.sameScalar(before, after):
		d.text(what, showField(before), showField(after))
	}
}

func members(object []byte) (names []string, values map[string][]byte) {
	values = map[string][]byte{}
	for m := rawjson.Iterate(object); m.Next(); {
		name := string(m.Name())
		names, values[name] = append(names, name), m.Value()
	}
	return names, values
}

func nextElement(it *rawjson.Iterator) []byte {
	if it.Complete() || !it.Next() {
		return nil
	}
	return it.Value()
}

func (d *differ) sameScalar(a, b []byte) bool {
	if rawjson.IsString(a) && rawjson.IsString(b) {
		first, errA := rawjson.Unquote(a, new([]byte))
		second, errB := rawjson.Unquote(b, new([]byte))
		return errA == nil && errB == nil && bytes.Equal(first, second)
	}
	first, isA := decimal.Parse(a)
	second, isB := decimal.Parse(b)
	return d.byValue && isA && isB && first.Compare(&second) == 0
}
