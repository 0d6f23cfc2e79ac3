package transform

import (
	"errors"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// ownHeaders points rec at a copy of its headers that the steps may change.
func (r *Runner) ownHeaders(rec *connectors.Record) {
	if !r.ownsHeaders {
		clear(r.headers)
		r.headers, r.ownsHeaders = append(r.headers[:0], rec.Headers...), true
		rec.Headers = r.headers
	}
}

func (r *Runner) addHeader(rec *connectors.Record, name string, value []byte) {
	r.ownHeaders(rec)
	r.headers = append(r.headers, connectors.Header{Key: name, Value: value})
	rec.Headers = r.headers
}

// addFieldHeader adds a header with a field's text, unless the field is absent.
func (r *Runner) addFieldHeader(rec *connectors.Record, name string, json []byte) {
	switch {
	case json == nil:
	case rawjson.IsNull(json):
		r.addHeader(rec, name, nil)
	default:
		r.addHeader(rec, name, textOf(json))
	}
}

func (b *builder) needHeaderName(name string, at ...string) {
	if name == "" {
		b.fail(errors.New("a header needs a name"), at...)
	}
}

type insertHeadersSpec struct {
	InsertHeaders map[string]string `yaml:"insert_headers" doc:"Adds headers with fixed text."`
	Guard
}

func (s insertHeadersSpec) build(b *builder) action {
	b.needSome(len(s.InsertHeaders), "{origin: web}")
	var added []connectors.Header
	for _, name := range sortedKeys(s.InsertHeaders) {
		b.needHeaderName(name)
		added = append(added, connectors.Header{Key: name, Value: []byte(s.InsertHeaders[name])})
	}
	return func(r *Runner, rec *connectors.Record) error {
		for _, header := range added {
			r.addHeader(rec, header.Key, header.Value)
		}
		return nil
	}
}

type dropHeadersSpec struct {
	DropHeaders []string `yaml:"drop_headers" doc:"Removes every header with one of these names."`
	Guard
}

func (s dropHeadersSpec) build(b *builder) action {
	b.needSome(len(s.DropHeaders), "[a, b]")
	listed := func(header connectors.Header) bool { return slices.Contains(s.DropHeaders, header.Key) }
	return func(r *Runner, rec *connectors.Record) error {
		if slices.ContainsFunc(rec.Headers, listed) {
			r.ownHeaders(rec)
			r.headers = slices.DeleteFunc(r.headers, listed)
			rec.Headers = r.headers
		}
		return nil
	}
}

type copyToHeadersSpec struct {
	CopyToHeaders map[string]string `yaml:"copy_to_headers" doc:"Adds a header for each field: its path, and the header's name."`
	Target
}

func (s copyToHeadersSpec) build(b *builder) action {
	b.needJSON(s.In)
	return b.copyingToHeaders(s.In, s.CopyToHeaders)
}

func (b *builder) copyingToHeaders(s side, headers map[string]string) action {
	b.needSome(len(headers), "{field: header}")
	var fields []path
	var names []string
	for _, text := range sortedKeys(headers) {
		b.needHeaderName(headers[text], text)
		fields, names = append(fields, b.path(text, text)), append(names, headers[text])
	}
	return func(r *Runner, rec *connectors.Record) error {
		json, _, err := s.readObject(rec)
		if err != nil {
			return err
		}
		for i, field := range fields {
			r.addFieldHeader(rec, names[i], field.find(json))
		}
		return nil
	}
}

type moveToHeadersSpec struct {
	MoveToHeaders map[string]string `yaml:"move_to_headers" doc:"The same as copy_to_headers, and removes the fields."`
	Target
}

func (s moveToHeadersSpec) build(b *builder) action {
	copying := b.copyingToHeaders(s.In, s.MoveToHeaders)
	root := &patch{}
	for _, text := range sortedKeys(s.MoveToHeaders) {
		field, _ := parsePath(text) // any problem is noted above
		at := root
		for _, name := range field {
			at = at.child(name)
			at.skipsArrays = true // what is not copied must not be removed
		}
		at.remove = true
	}
	removing := b.patching(s.In, root)
	b.onlyPatches = false // the fields are read first
	return func(r *Runner, rec *connectors.Record) error {
		if err := copying(r, rec); err != nil {
			return err
		}
		return removing(r, rec)
	}
}
