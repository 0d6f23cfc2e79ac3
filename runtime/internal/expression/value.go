package expression

import (
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// Four types stand beside Expr's own. They pass as they are through whatever only moves a value, and
// open turns them into Expr's for whatever looks inside one. Three wrap a pointer, as env does.

// number is the JSON of any number but a plain integer that fits an int.
type number string

// MarshalJSON keeps it a number in Expr's toJSON.
func (n number) MarshalJSON() ([]byte, error) { return []byte(n), nil }

// object is an object in a record.
type object struct{ *document }

type document struct {
	json   []byte
	scans  int
	fields map[string]any // once it is opened
}

// literal is an object that an expression spells out. It keeps the order of its fields.
type literal struct{ *members }

type members struct {
	names  []string
	values []any
}

// record is one record, with the fields in recordNames.
type record struct{ *view }

type view struct {
	rec   *connectors.Record
	scans int
	// Each of these is kept once it is loaded.
	key, value, headers any
}

// IsTombstone counts a decoded JSON null, as Connect's JsonConverter does.
func IsTombstone(rec *connectors.Record) bool {
	return rec.Value == nil || rec.ValueJSON && rawjson.IsNull(rec.Value)
}

func (v *view) field(name string) (value any, found bool) {
	switch rec := v.rec; name {
	case "key":
		return loadOnce(&v.key, rec.Key, rec.KeyJSON), true
	case "value":
		return loadOnce(&v.value, rec.Value, rec.ValueJSON), true
	case "headers":
		if v.headers == nil {
			headers := make(map[string]any, len(rec.Headers))
			for _, header := range rec.Headers {
				headers[header.Key] = loadBytes(header.Value)
			}
			v.headers = headers
		}
		return v.headers, true
	case "topic":
		return rec.Topic, true
	case "source_topic":
		return rec.SourceTopic, true
	case "partition":
		return int(rec.Partition), true
	case "offset":
		return int(rec.Offset), true
	case "timestamp":
		if rec.Timestamp.IsZero() {
			return nil, true
		}
		return rec.Timestamp.UTC(), true
	case "tombstone":
		return IsTombstone(rec), true
	}
	return nil, false
}

func loadOnce(kept *any, data []byte, isJSON bool) any {
	switch {
	case *kept != nil:
	case isJSON:
		*kept = load(data)
	default:
		*kept = loadBytes(data)
	}
	return *kept
}

func loadBytes(data []byte) any {
	if data == nil {
		return nil
	}
	return string(data)
}

// load turns valid, compact JSON into a value. It does not look inside objects.
func load(json []byte) any {
	switch rawjson.KindOf(json) {
	case rawjson.Null:
		return nil
	case rawjson.Boolean:
		return json[0] == 't'
	case rawjson.String:
		return string(textOf(json))
	case rawjson.Object:
		return object{&document{json: json}}
	case rawjson.Array:
		list := []any{}
		e := rawjson.Iterate(json)
		for e.Next() {
			list = append(list, load(e.Value()))
		}
		return list
	case rawjson.Number:
	}
	if small, ok := parseSmall(json); ok && small.places == 0 && string(json) != "-0" {
		return int(small.units)
	}
	return number(json)
}

// textOf returns a string's text, and any other value's JSON.
func textOf(json []byte) []byte {
	if rawjson.IsString(json) {
		json, _ = rawjson.Unquote(json, new([]byte)) // it has been validated
	}
	return json
}

// open returns a value in Expr's own types, but leaves its fields or elements as they are. A number
// that no int or float64 holds stays a number, which Expr's functions refuse.
func open(value any) any {
	switch v := value.(type) {
	case number:
		if n, err := decimal.ParseInt([]byte(v), strconv.IntSize); err == nil {
			return int(n)
		}
		if f, ok := exactFloat([]byte(v)); ok {
			return f
		}
	case object:
		if v.fields == nil {
			v.fields = map[string]any{}
			m := rawjson.Iterate(v.json)
			for m.Next() {
				v.fields[string(m.Name())] = load(m.Value())
			}
		}
		return v.fields
	case literal:
		fields := make(map[string]any, len(v.names))
		for i, name := range v.names {
			fields[name] = v.values[i]
		}
		return fields
	case record:
		return open(v.literal())
	}
	return value
}

func (v *view) literal() literal {
	values := make([]any, len(recordFields))
	for i, name := range recordFields {
		values[i], _ = v.field(name)
	}
	return literal{&members{recordFields, values}}
}

// elements returns the elements of a list of any type.
func elements(value any) ([]any, bool) {
	if list, ok := value.([]any); ok {
		return list, true
	}
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Slice {
		return nil, false
	}
	list := make([]any, v.Len())
	for i := range list {
		list[i] = v.Index(i).Interface()
	}
	return list, true
}

// describe words a value's type for an error, which must not show the value.
func describe(value any) string {
	switch value.(type) {
	case nil:
		return "nil"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case int, int64, float64, number:
		return "a number"
	case time.Time:
		return "a time"
	case []any, []int, []string:
		return "a list"
	case object, literal, record, map[string]any, map[any]any:
		return "an object"
	}
	return fmt.Sprintf("%T", value)
}
