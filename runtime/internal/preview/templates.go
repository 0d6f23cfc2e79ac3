package preview

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// templateKeys lists the settings of the shipped sinks that hold templates. Another plugin may mean anything by braces.
var templateKeys = map[string][]string{
	"file": {"name"}, "s3": {"name"}, "postgres": {"table"}, "opensearch": {"index"},
	"http": {"url", "body", "form", "header_templates"},
}

var placeholder = regexp.MustCompile(`\{(field|header):([^{}]+)\}`)

// templateWatch notes whether the records that a sink gets have what its templates name.
type templateWatch struct{ *transform.Watcher }

func newTemplateWatch(sink config.Sink) templateWatch {
	w := templateWatch{transform.NewWatcher()}
	for _, key := range templateKeys[sink.Plugin] {
		w.add(sink.Config[key], "sink", "config", key)
	}
	return w
}

func (w templateWatch) add(tree any, setting ...string) {
	entries, _ := tree.(map[string]any)
	for _, key := range options.Keys(entries) {
		w.add(entries[key], append(slices.Clone(setting), key)...)
	}
	text, _ := options.Text(tree)
	seen := map[string]bool{}
	for _, found := range placeholder.FindAllStringSubmatch(text, -1) {
		whole, kind, name := found[0], found[1], found[2]
		switch {
		case seen[whole]:
		case kind == "field":
			w.Field(name, setting...)
		default:
			w.Header(name, setting...)
		}
		seen[whole] = true
	}
}

// see reads a value that was not decoded as JSON, as the sinks do.
func (w templateWatch) see(record connectors.Record) {
	var compact bytes.Buffer
	if !record.ValueJSON && json.Compact(&compact, record.Value) == nil {
		record.Value, record.ValueJSON = compact.Bytes(), true
	}
	w.See(&record)
}
