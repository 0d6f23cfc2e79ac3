package template

import (
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

var (
	errNone      = errors.New("the record has none")
	errTombstone = errors.New("the record's value is null")
	errNull      = errors.New("it is null")
	errNotObject = errors.New("the record's value is not a JSON object; check value.format")
)

// document is a record's value as JSON, which is checked at most once.
type document struct {
	record *connectors.Record
	json   []byte
}

func (d *document) read() (json []byte, err error) {
	switch {
	case d.record.ValueJSON || d.record.Value == nil:
		return d.record.Value, nil
	case d.json == nil:
		if d.json, err = new(rawjson.Scanner).Compact(d.record.Value, rawjson.MaxDepth); err != nil {
			return nil, fmt.Errorf("the record's value is not JSON; check value.format: %w", err)
		}
	}
	return d.json, nil
}

func (p *piece) appendField(dst []byte, d *document) ([]byte, error) {
	value, err := d.read()
	if err != nil {
		return dst, err
	}
	// Only an object can lack a field. Any other value is a sign of the wrong format.
	if !rawjson.IsNull(value) && !rawjson.IsObject(value) {
		return dst, errNotObject
	}
	switch field := p.path.Find(value); {
	case p.place == inPath && rawjson.IsNull(field):
		return p.appendText(dst, nil)
	case rawjson.IsNull(value):
		return dst, errTombstone
	case field == nil:
		return dst, errNone
	case p.place < inText && (rawjson.IsObject(field) || rawjson.IsArray(field)):
		return dst, fmt.Errorf("it is %s; name a string, a number or a boolean", rawjson.KindOf(field))
	default:
		return p.appendJSON(dst, field)
	}
}

func (p *piece) appendValue(dst []byte, d *document) ([]byte, error) {
	if p.place != inJSON && !d.record.ValueJSON && d.record.Value != nil {
		return p.appendText(dst, d.record.Value)
	}
	value, err := d.read()
	if err != nil {
		return dst, err
	}
	return p.appendJSON(dst, value)
}

func (p *piece) appendKey(dst []byte, r *connectors.Record) ([]byte, error) {
	if p.place >= inText && (r.KeyJSON || r.Key == nil) {
		return p.appendJSON(dst, r.Key)
	}
	return p.appendText(dst, keyText(r))
}

// appendJSON writes a JSON value, where nil is null. As text, a string loses its quotes, and
// anything else keeps its spelling, so a number has every digit.
func (p *piece) appendJSON(dst, value []byte) ([]byte, error) {
	switch {
	case rawjson.IsNull(value) && p.place == inJSON:
		return append(dst, "null"...), nil
	case rawjson.IsNull(value):
		return dst, errNull
	case p.place == inJSON:
		return append(dst, value...), nil
	case rawjson.IsString(value):
		var space []byte
		text, err := rawjson.Unquote(value, &space)
		if err != nil {
			return dst, err
		}
		return p.appendText(dst, text)
	}
	return p.appendText(dst, value)
}
