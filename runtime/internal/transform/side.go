package transform

import (
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// Guard is the settings that every step has.
type Guard struct {
	When   any `yaml:"when" doc:"Runs the step only on records that meet this condition."`
	Unless any `yaml:"unless" doc:"Skips the step for records that meet this condition."`
}

func (g Guard) guard() Guard { return g }

// Target is the settings of a step that works on either side of a record.
type Target struct {
	In side `yaml:"in" default:"value" enum:"key,value" doc:"The side of the record that the step works on."`
	Guard
}

// side is a record's key or its value.
type side string

const (
	keySide   side = "key"
	valueSide side = "value"
)

// read returns the side's JSON, which is nil for Kafka's null.
func (s side) read(rec *connectors.Record) ([]byte, *connectors.Schema, error) {
	json, schema, decoded := rec.Value, rec.ValueSchema, rec.ValueJSON
	if s == keySide {
		json, schema, decoded = rec.Key, rec.KeySchema, rec.KeyJSON
	}
	if !decoded && json != nil {
		return nil, nil, s.errRaw()
	}
	return json, schema, nil
}

// readObject is read for a step that needs fields. A null passes.
func (s side) readObject(rec *connectors.Record) ([]byte, *connectors.Schema, error) {
	json, schema, err := s.read(rec)
	if err == nil && !rawjson.IsNull(json) && !rawjson.IsObject(json) {
		err = s.errNoFields(json)
	}
	return json, schema, err
}

func (s side) errNoFields(json []byte) error {
	return fmt.Errorf("the %s is %s, which has no fields; hoist it first, or skip the step with unless", s, rawjson.KindOf(json))
}

func (s side) write(rec *connectors.Record, json []byte, schema *connectors.Schema) {
	if s == keySide {
		rec.Key, rec.KeySchema, rec.KeyJSON = json, schema, rec.KeyJSON || json != nil
	} else {
		rec.Value, rec.ValueSchema, rec.ValueJSON = json, schema, rec.ValueJSON || json != nil
	}
}

func (s side) errRaw() error {
	return fmt.Errorf("the %s is raw bytes; decode it by setting %s.format to json, string, connect_json, avro, protobuf or json_schema", s, s)
}

func (in Input) has(s side) bool { return s == keySide && in.KeyJSON || s == valueSide && in.ValueJSON }

func (b *builder) needJSON(s side) {
	if !b.decoded.has(s) {
		b.fail(s.errRaw())
	}
}

// edit returns r.buf with the new JSON of a side appended.
type edit func(r *Runner, json []byte, schema *connectors.Schema, rec *connectors.Record) ([]byte, error)

// editing returns the action that edits one side and derives its new schema.
// A null is not edited, but its schema changes like any other.
func (b *builder) editing(s side, needsObject bool, derive deriver, edit edit) action {
	b.needJSON(s)
	return s.editing(needsObject, b.cache(derive), edit)
}

func (s side) editing(needsObject bool, schemas *schemaCache, edit edit) action {
	return func(r *Runner, rec *connectors.Record) error {
		json, schema, err := s.read(rec)
		if err != nil {
			return err
		}
		if needsObject && !rawjson.IsObject(json) && !rawjson.IsNull(json) {
			return s.errNoFields(json)
		}
		derived, err := schemas.get(r, schema)
		if err != nil {
			return err
		}
		if !rawjson.IsNull(json) {
			edited, err := edit(r, json, schema, rec)
			if err != nil {
				return err
			}
			json = r.claim(edited)
		}
		s.write(rec, json, derived)
		return nil
	}
}
