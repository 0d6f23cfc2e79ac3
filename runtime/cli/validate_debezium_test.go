package cli

import (
	"testing"

	"github.com/holdfast-sink/holdfast/config"
)

func TestAnOmissionThatTheSinkCannotSeeIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		plugin, format, unavailable string
		warns                       bool
	}{
		{"postgres", "connect_json", "omit", false},
		{"postgres", "json", "omit", true},
		{"opensearch", "avro", "omit", true},
		{"opensearch", "json", "reject", false},
	} {
		warning := omissionWarning(config.Connector{
			Value: config.Format{Format: c.format}, Sink: config.Sink{Plugin: c.plugin},
			Transforms: []map[string]any{{"unwrap_debezium": map[string]any{"unavailable": c.unavailable}}},
		})
		if (warning != "") != c.warns {
			t.Errorf("%v: the warning is %q", c, warning)
		}
	}
}
