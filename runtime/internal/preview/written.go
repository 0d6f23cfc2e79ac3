package preview

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// recordKeys are the keys that a record has both as input and as output.
var recordKeys = []string{"value", "value_text", "value_base64", "key", "key_text", "key_base64", "headers", "timestamp", "topic", "partition", "offset"}

// written is a record as a file gives it.
type written struct {
	line   int
	fields map[string]*yaml.Node
	place
	key, value *payload
	headers    []connectors.Header
	timestamp  time.Time
}

type place struct {
	Topic     string `yaml:"topic"`
	Partition int32  `yaml:"partition" min:"0"`
	Offset    int64  `yaml:"offset" min:"0" max:"4611686018427387904"`
}

// payload is a key or a value as a file gives it. Both its forms are nil for null.
type payload struct {
	line int
	// json is nil if the file gives the very bytes.
	json []byte
	// bytes is those bytes, a scalar's text, or the JSON of a mapping or a list.
	bytes []byte
}

func (w *written) has(key string) bool { return w.fields[key] != nil }

func (d *document) record(line int, fields map[string]*yaml.Node) *written {
	w := &written{line: line, fields: fields, place: decodeFields[place](d, fields), key: d.payload(fields, "key"), value: d.payload(fields, "value")}
	if w.has("headers") {
		w.headers = d.headers(fields["headers"])
	}
	if w.has("timestamp") {
		w.timestamp = d.timestamp(fields["timestamp"])
	}
	return w
}

// payload returns nil if the record has none of the side's keys.
func (d *document) payload(fields map[string]*yaml.Node, side string) (p *payload) {
	for _, name := range []string{side, side + "_text", side + "_base64"} {
		node := fields[name]
		if node == nil {
			continue
		}
		if p != nil {
			d.fail(node.Line, "the record's %s is given twice; keep one", side)
		}
		switch p = (&payload{line: node.Line}); {
		case name == side+"_text":
			p.bytes = []byte(d.text(node, name))
		case name == side+"_base64":
			p.bytes = d.base64(node, name)
		case isNull(node):
		case node.Kind == yaml.ScalarNode:
			p.json, p.bytes = d.appendJSON(nil, node, 0), []byte(node.Value)
		default:
			p.json = d.appendJSON(nil, node, 0)
			p.bytes = p.json
		}
	}
	return p
}

func (d *document) base64(node *yaml.Node, what string) []byte {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(d.text(node, what)), ""))
	if err != nil {
		d.fail(node.Line, "%s is not standard base64, with its padding: %v", what, err)
	}
	return data
}

// headers reads a mapping or, as a name may come twice, a list of mappings.
func (d *document) headers(node *yaml.Node) (headers []connectors.Header) {
	mappings := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		mappings = node.Content
	}
	for _, mapping := range mappings {
		if mapping = d.visit(mapping, 0); mapping.Kind != yaml.MappingNode {
			d.fail(mapping.Line, "headers must be a mapping of names to values, or a list of such mappings")
			continue
		}
		for _, e := range d.entries(mapping, 0) {
			headers = append(headers, connectors.Header{Key: e.key.Value, Value: d.headerValue(d.visit(e.value, 0))})
		}
	}
	return headers
}

func (d *document) headerValue(node *yaml.Node) []byte {
	switch {
	case isNull(node):
		return nil
	case node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == "base64":
		return d.base64(d.visit(node.Content[1], 0), "the header")
	}
	return []byte(d.text(node, "a header's value that is not null or {base64: ...}"))
}

func (d *document) timestamp(node *yaml.Node) time.Time {
	if isNull(node) {
		return time.Time{}
	}
	millis, err := strconv.ParseInt(d.text(node, "timestamp"), 10, 64)
	if err == nil && len(node.Value) == 10 {
		d.fail(node.Line, "timestamp is in milliseconds, and %d looks like seconds; add 000, or write the time as 2026-03-01T12:00:00Z", millis)
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if at, unfit := time.Parse(layout, strings.Replace(node.Value, " ", "T", 1)); unfit == nil {
			millis, err = at.UnixMilli(), nil
		}
	}
	if err != nil || millis < 0 {
		d.fail(node.Line, "timestamp must be a time since 1970 with its zone, such as 2026-03-01T12:00:00Z, milliseconds, or null for none (got %.80q)", node.Value)
	}
	return wire.Time(millis)
}
