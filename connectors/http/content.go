package http

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// The formats in which each record is a request of its own.
const (
	formatJSON = "json"
	formatText = "text"
	formatForm = "form"
)

var recordFormats = map[string]struct{ ext, contentType string }{
	formatJSON: {"json", "application/json"},
	formatText: {"txt", "text/plain; charset=utf-8"},
	formatForm: {"txt", "application/x-www-form-urlencoded"},
}

var (
	errNull         = errors.New("the value is null; set null_values to skip, or to empty for a request with no body")
	errNullRejected = errors.New("the value is null, and null_values is reject")
	errRepeatedName = errors.New("the record gives the body's JSON a name that it already has")
)

// content makes the body of one record's request, from a template or from a form's fields.
type content struct {
	body   *template.Template
	syntax template.Syntax
	form   map[string]*template.Template
	// custom says that the user wrote the templates. They then decide what a null value needs.
	custom bool

	nulls, compression string
}

// newContent returns nil for a format that sends many records in a request.
func newContent(c Config, contentType string, zone *time.Location) (*content, error) {
	if err := c.checkContent(); err != nil {
		return nil, err
	}
	format, perRecord := recordFormats[c.Format]
	if !perRecord {
		return nil, nil
	}
	made := &content{syntax: template.Plain, custom: c.Body != "" || len(c.Form) > 0, nulls: c.NullValues, compression: c.Compression}
	var err error
	switch contentType = strings.ToLower(contentType); {
	case c.Format == formatForm:
		made.form, err = parseEach("form", "the form's field", c.Form, format.ext, zone)
		return made, err
	case c.Format == formatJSON:
		made.syntax = template.JSON
	case !made.custom:
	case strings.Contains(contentType, "xml"), strings.Contains(contentType, "html"):
		made.syntax = template.XML
	case strings.Contains(contentType, "json"), strings.Contains(contentType, "form-"):
		return nil, errors.New("format: text escapes nothing, so a record could break out of this Content-Type; use json or form")
	}
	if made.body, err = template.ParseText(cmp.Or(string(c.Body), "{value}"), format.ext, "the body", made.syntax); err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	made.body = made.body.In(zone)
	return made, nil
}

func (c Config) checkContent() error {
	switch {
	case c.Body != "" && c.Format != formatJSON && c.Format != formatText:
		return errors.New("body: it needs format json or text; set one, or give a form's fields under form")
	case len(c.Form) > 0 && c.Format != formatForm:
		return errors.New("form: it needs format form; set that")
	case len(c.Form) == 0 && c.Format == formatForm:
		return errors.New("form: format form needs at least one field here")
	}
	return nil
}

// parseEach reads the plain templates under a config key. what starts their names in errors.
func parseEach(key, what string, texts map[string]connectors.Secret, ext string, zone *time.Location) (map[string]*template.Template, error) {
	parsed := map[string]*template.Template{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		t, err := template.ParseText(string(texts[name]), ext, what+" "+name, template.Plain)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: in %s, %w", key, name, err))
			continue
		}
		parsed[name] = t.In(zone)
	}
	return parsed, errors.Join(problems...)
}

// render returns a record's body. Any error is the record's fault.
func (c *content) render(r *connectors.Record, scope template.Scope) (body []byte, err error) {
	switch null := encode.IsNull(r); {
	case null && c.nulls == encode.NullEmpty:
	case null && c.nulls == encode.NullReject:
		return nil, errNullRejected
	case null && !c.custom:
		return nil, errNull
	case c.form != nil:
		body, err = c.renderForm(r, scope)
	default:
		body, err = c.body.Append(nil, r, scope)
		// A placeholder inside a name could repeat another member's, and so override it.
		if err == nil && c.custom && c.syntax == template.JSON && !jsontext.Value(body).IsValid() {
			err = errRepeatedName
		}
	}
	if err != nil {
		return nil, err
	}
	return encode.Compress(c.compression, body)
}

func (c *content) renderForm(r *connectors.Record, scope template.Scope) ([]byte, error) {
	fields := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(c.form)) {
		value, err := c.form[name].Append(nil, r, scope)
		if err != nil {
			return nil, err
		}
		fields.Set(name, string(value))
	}
	return []byte(fields.Encode()), nil
}
