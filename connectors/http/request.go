package http

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

const (
	// maxURL is what RFC 9110 asks every server to take.
	maxURL = 8000
	// maxHeaders bounds the templates' headers. Common servers refuse more, some with a 431 that would
	// fail the connector.
	maxHeaders = 8000
)

// layout turns records into requests.
type layout struct {
	url     *template.Template
	headers map[string]*template.Template
	// target renders the URL and the headers, so records share a request only if they agree on it.
	target *template.Template

	// One of these makes the bodies: encoder for many records, and content for one.
	encoder     *encode.Text
	content     *content
	contentType string
	skipsNulls  bool
}

// newLayout's errors start with the config key at fault.
func newLayout(c Config) (l *layout, err error) {
	zone, err := timezone.Load(c.TimeZone)
	if err != nil {
		return nil, fmt.Errorf("time_zone: %w", err)
	}
	l = &layout{skipsNulls: c.NullValues == encode.NullSkip}
	format, perRecord := recordFormats[c.Format]
	if !perRecord {
		if l.encoder, err = encode.NewText(c.Format, c.Compression, c.NullValues); err != nil {
			return nil, err
		}
		format.ext, format.contentType = l.encoder.Ext(), l.encoder.ContentType()
	}
	l.contentType = format.contentType
	if header, _ := c.header(); header.Get("Content-Type") != "" {
		l.contentType = header.Get("Content-Type")
	}
	if l.content, err = newContent(c, l.contentType, zone); err != nil {
		return nil, err
	}
	if l.headers, err = parseEach("header_templates", "the header", c.HeaderTemplates, format.ext, zone); err != nil {
		return nil, err
	}
	if l.url, _, err = c.parseURL(format.ext); err != nil {
		return nil, err
	}
	l.url = l.url.In(zone)
	l.target = l.url
	for _, name := range slices.Sorted(maps.Keys(l.headers)) {
		l.target = l.target.Join(l.headers[name])
	}
	return l, nil
}

func (l *layout) perRecord() bool { return l.content != nil }

// uses reports whether any part of a request holds a placeholder.
func (l *layout) uses(p template.Placeholder) bool {
	all := []*template.Template{l.target}
	if l.perRecord() {
		all = append(slices.Collect(maps.Values(l.content.form)), l.target, l.content.body)
	}
	return slices.ContainsFunc(all, func(t *template.Template) bool { return t != nil && t.Uses(p) })
}

// split gives the records of each request, and marks those that will be in none.
func (l *layout) split(batch *connectors.Batch) (split []parts.Part) {
	if !l.perRecord() {
		split = parts.Split(batch, l.target, nil)
	}
	for i := range batch.Records {
		_, unnamed := batch.Marks()[i]
		switch {
		// A tombstone has no fields, but one that is skipped needs none.
		case l.skipsNulls && encode.IsNull(&batch.Records[i]) && (l.perRecord() || unnamed && l.target.Uses(template.Field, template.Value)):
			batch.Mark(i, nil)
		case l.perRecord():
			split = append(split, parts.Part{Indexes: []int{i}})
		}
	}
	return split
}

// fill writes a part's request into out. It marks the records that cannot be sent, and drops them
// from the part.
func (l *layout) fill(out *message, batch *connectors.Batch, part *parts.Part) (err error) {
	// net/http may still read a body after it has returned the response, so
	// this memory is neither the batch's nor pooled.
	if l.perRecord() {
		out.body, err = l.content.render(&batch.Records[part.Indexes[0]], part.Scope(batch))
	} else if out.body, part.Indexes, err = l.encoder.Encode(nil, batch, part.Indexes); err != nil || len(part.Indexes) == 0 {
		return err
	}
	if err == nil {
		err = l.address(out, batch, part)
	}
	if err != nil {
		part.Mark(batch, connectors.Reject(err))
		part.Indexes = nil
	}
	return nil
}

// address renders the URL and the headers. Any error is the records' fault.
func (l *layout) address(out *message, batch *connectors.Batch, part *parts.Part) (err error) {
	if out.url, err = part.Name(batch, l.url); err != nil {
		return err
	}
	if len(out.url) > maxURL {
		return fmt.Errorf("the record makes a URL of %d bytes, and the most is %d; leave its long key, header or field out of url", len(out.url), maxURL)
	}
	if len(l.headers) == 0 {
		return nil
	}
	out.header = http.Header{}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(l.headers)) {
		value, err := part.Name(batch, l.headers[name])
		switch size += len(name) + len(value); {
		case err != nil:
			return err
		case !httpguts.ValidHeaderFieldValue(value) || strings.Trim(value, " \t") != value:
			return fmt.Errorf("the record gives the header %s a newline, another control character or a space at one end, which a header cannot carry", name)
		case size > maxHeaders:
			return fmt.Errorf("the record takes header_templates past %d bytes, at %s; send long values in the body", maxHeaders, name)
		}
		out.header.Set(name, value)
	}
	return nil
}
