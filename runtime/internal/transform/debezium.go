package transform

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

type unwrapDebeziumSpec struct {
	UnwrapDebezium unwrapSettings `yaml:"unwrap_debezium" doc:"Replaces a Debezium change event with its row."`
	Guard
}

type unwrapSettings struct {
	Deletes      string   `yaml:"deletes" default:"tombstone" enum:"tombstone,rewrite,drop" doc:"What a delete becomes. With rewrite it is the old row, and every row gets __deleted, the string true or false."`
	Tombstones   string   `yaml:"tombstones" default:"drop" enum:"drop,keep" doc:"What happens to the tombstone that follows a delete."`
	Truncates    string   `yaml:"truncates" default:"reject" enum:"reject,drop" doc:"What happens to a truncate event, which has no row."`
	Unavailable  string   `yaml:"unavailable" default:"reject" enum:"reject,omit,keep" doc:"What happens to Debezium's stand-in for a large value that did not change: the record is refused, the field is left out of an update, or the stand-in passes as data."`
	AddFields    []string `yaml:"add_fields" doc:"Parts of the event to add to the row, each as name, struct.name or name:new_name."`
	FieldPrefix  string   `yaml:"field_prefix" default:"__" doc:"Goes before each added field's name."`
	AddHeaders   []string `yaml:"add_headers" doc:"Parts of the event to add as headers, written as in add_fields."`
	HeaderPrefix string   `yaml:"header_prefix" default:"__" doc:"Goes before each added header's name."`
	RouteByField string   `yaml:"route_by_field" doc:"The path in the row of a field that names the new topic; a null leaves the topic as it is."`
}

const deletedField = "__deleted"

var (
	errTruncate    = errors.New("the source table was truncated, which no row can say; empty the destination yourself, and set truncates: drop to pass over such events")
	errNoRow       = errors.New("the change event has no row in after (or, for a delete, before); have the source log whole rows")
	errTextRow     = errors.New("the change event's row is not an object, as with MongoDB's events; those cannot be unwrapped")
	errEnvelope    = errors.New("the change event is still inside Connect's schema and payload; set value.format to connect_json")
	deleteOp       = []byte("d")
	deletedSchema  = &connectors.Schema{Type: connectors.TypeString, Optional: true}
	deletedMembers = map[bool]string{true: `"` + deletedField + `":"true"`, false: `"` + deletedField + `":"false"`}
)

// eventPart is a field of a change event, and its name in the output.
type eventPart struct {
	from path
	name string
	key  string
}

func (b *builder) eventParts(texts []string, prefix, setting string) (parts []eventPart) {
	for i, text := range texts {
		source, name, renamed := strings.Cut(text, ":")
		from := b.path(strings.TrimSpace(source), setting, strconv.Itoa(i))
		if name = strings.TrimSpace(name); !renamed {
			name = strings.Join(from, "_")
		}
		if len(from) == 1 {
			switch from[0] {
			case "op", "ts_ms", "ts_us", "ts_ns":
			case "id", "total_order", "data_collection_order":
				from = path{"transaction", from[0]}
			default:
				from = path{"source", from[0]}
			}
		}
		taken := slices.ContainsFunc(parts, func(other eventPart) bool { return other.name == prefix+name })
		if from != nil && (name == "" || taken || prefix+name == deletedField) {
			b.fail(errors.New("needs a name of its own, as in source.table:table_name"), setting, strconv.Itoa(i))
		}
		parts = append(parts, eventPart{from, prefix + name, rawjson.Key(prefix + name)})
	}
	return parts
}

type unwrapper struct {
	unwrapSettings
	fields, headers []eventPart
	routeBy         path
	replaced        patch // removes the row's fields that the added ones replace
	after, before   *schemaCache
	latestPerKey    bool
}

func (s unwrapDebeziumSpec) build(b *builder) action {
	b.needJSON(valueSide)
	u := &unwrapper{unwrapSettings: s.UnwrapDebezium, latestPerKey: b.decoded.LatestPerKey}
	u.fields = b.eventParts(u.AddFields, u.FieldPrefix, "add_fields")
	u.headers = b.eventParts(u.AddHeaders, u.HeaderPrefix, "add_headers")
	if u.RouteByField != "" {
		u.routeBy = b.path(u.RouteByField, "route_by_field")
	}
	for _, part := range u.fields {
		u.replaced.child(part.name).remove = true
	}
	if u.Deletes == "rewrite" {
		u.replaced.child(deletedField).remove = true
	}
	u.after = b.cache(func(event *connectors.Schema) (*connectors.Schema, error) { return u.rowSchema(event, "after") })
	u.before = b.cache(func(event *connectors.Schema) (*connectors.Schema, error) {
		// Both rows share one pointer, so that a sink sees no change of schema at a delete.
		if reflect.DeepEqual(fieldSchema(event, "before"), fieldSchema(event, "after")) {
			shared := u.after.lookUp(schemaPair{value: event})
			return shared.to, shared.err
		}
		return u.rowSchema(event, "before")
	})
	return u.apply
}

// changeEvent is the top level of a value, which may or may not be an event.
type changeEvent struct{ op, before, after, source, payload []byte }

func readEvent(json []byte) (e changeEvent) {
	m := rawjson.Iterate(json)
	for rawjson.IsObject(json) && m.Next() {
		switch string(m.QuotedName()) {
		case `"op"`:
			e.op = textOf(m.Value())
		case `"before"`:
			e.before = m.Value()
		case `"after"`:
			e.after = m.Value()
		case `"source"`:
			e.source = m.Value()
		case `"payload"`:
			e.payload = m.Value()
		}
	}
	return e
}

func (e changeEvent) isChange() bool {
	switch string(e.op) {
	case "c", "r", "u", "d":
		return e.before != nil || e.after != nil || rawjson.IsObject(e.source)
	case "t":
		return rawjson.IsObject(e.source)
	}
	return false
}

func (u *unwrapper) apply(r *Runner, rec *connectors.Record) error {
	json, schema, err := valueSide.read(rec)
	if err != nil {
		return err
	}
	if rawjson.IsNull(json) {
		return u.tombstone(r, rec)
	}
	event := readEvent(json)
	switch {
	case !event.isChange() && readEvent(event.payload).isChange():
		return errEnvelope
	case !event.isChange():
		return nil
	case event.op[0] == 't' && u.Truncates == "drop", event.op[0] == 'd' && u.Deletes == "drop":
		return errDrop
	case event.op[0] == 't':
		return errTruncate
	}
	row, schemas, deleted := event.after, u.after, event.op[0] == 'd'
	if deleted {
		row, schemas = event.before, u.before
	}
	for _, part := range u.headers {
		r.addFieldHeader(rec, part.name, part.from.find(json))
	}
	if u.routeBy != nil {
		if err := u.route(r, rec, row); err != nil {
			return err
		}
	}
	if deleted && u.Deletes == "tombstone" {
		valueSide.write(rec, nil, nil)
		return nil
	}
	if row, err = u.withoutStandIns(r, row, event.op[0]); err != nil {
		return err
	}
	if row, err = u.extend(r, row, json, deleted); err != nil {
		return err
	}
	derived, err := schemas.get(r, schema)
	valueSide.write(rec, row, derived)
	return err
}

func (u *unwrapper) route(r *Runner, rec *connectors.Record, row []byte) error {
	switch topic := u.routeBy.find(row); {
	case topic == nil || rawjson.IsObject(topic) || rawjson.IsArray(topic):
		return fmt.Errorf("the row has no text in %s to route by; check route_by_field", u.routeBy)
	case rawjson.IsNull(topic):
		return nil
	default:
		return route(rec, r.topicNamed(textOf(topic)))
	}
}

func (u *unwrapper) tombstone(r *Runner, rec *connectors.Record) error {
	if u.Tombstones == "drop" {
		return errDrop
	}
	for _, part := range u.headers {
		if part.from[0] == "op" {
			r.addHeader(rec, part.name, deleteOp)
		}
	}
	return nil
}

// extend returns the row with the added fields.
func (u *unwrapper) extend(r *Runner, row, event []byte, deleted bool) ([]byte, error) {
	switch {
	case rawjson.IsNull(row):
		return nil, errNoRow
	case !rawjson.IsObject(row):
		return nil, errTextRow
	case u.replaced.fields == nil:
		return row, nil
	}
	dst, err := u.replaced.appendObject(r, r.buf, row, nil, nil)
	if err != nil {
		return nil, err
	}
	dst = dst[:len(dst)-1]
	if u.Deletes == "rewrite" {
		dst = append(appendComma(dst), deletedMembers[deleted]...)
	}
	for _, part := range u.fields {
		value := part.from.find(event)
		if value == nil {
			value = jsonNull
		}
		dst = append(append(appendComma(dst), part.key...), value...)
	}
	return r.claim(append(dst, '}')), nil
}

func (u *unwrapper) rowSchema(event *connectors.Schema, field string) (*connectors.Schema, error) {
	declared, err := path{field}.needSchema(event)
	if err != nil {
		return nil, err
	}
	if declared.Type != connectors.TypeStruct {
		return anySchema, nil
	}
	row := &connectors.Schema{Type: connectors.TypeStruct, Name: declared.Name}
	if row.Fields, err = u.replaced.deriveFields(declared); err != nil {
		return nil, err
	}
	if u.Unavailable == "omit" {
		for i := range row.Fields {
			row.Fields[i].Schema = optional(row.Fields[i].Schema)
		}
	}
	if u.Deletes == "rewrite" {
		row.Fields = append(row.Fields, connectors.Field{Name: deletedField, Schema: deletedSchema})
	}
	for _, part := range u.fields {
		schema := part.from.schemaIn(event)
		if schema == nil {
			return nil, fmt.Errorf("the event's schema has no field %s; check add_fields", part.from)
		}
		row.Fields = append(row.Fields, connectors.Field{Name: part.name, Schema: optional(schema)})
	}
	return row, nil
}
