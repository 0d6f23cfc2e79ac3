package prepare

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

type pairSettings struct {
	Separator string `yaml:"separator" required:"true"`
}

// ownParts has a format that spoils its input and panics without its separator, and a transform that routes.
func ownParts(formatName string) (own parts.Set) {
	parts.AddFormat(&own, connectors.FormatPlugin[pairSettings]{Name: formatName, New: func(s pairSettings) (connectors.Format, error) {
		return connectors.FormatFunc(func(data []byte, _ []connectors.Header) ([]byte, *connectors.Schema, error) {
			defer clear(data)
			pair := bytes.Split(data, []byte(s.Separator))
			return fmt.Appendf(nil, `{ %q: %s }`, pair[0], pair[1]), nil, nil
		}), nil
	}})
	parts.AddTransform(&own, connectors.TransformPlugin[struct{}]{Name: "reroute", New: func(struct{}) (connectors.Transform, error) {
		return connectors.TransformFunc(func(r *connectors.Record) (bool, error) {
			r.Topic = "other"
			return true, nil
		}), nil
	}})
	return own
}

func TestAProgramsFormatAndTransform(t *testing.T) {
	for _, name := range []string{"pairs", "bytes", "avro"} { // it hides a built-in format
		plan, problems := Compile(config.Connector{
			Key: config.Format{Format: "int16"}, Value: config.Format{Format: name, Config: map[string]any{"separator": "="}},
			Transforms: []map[string]any{{"set": map[string]any{"b": "value.a + key"}}, {"reroute": nil}},
			DLQ:        config.DLQ{Topic: "letters"},
		}, ownParts(name))
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		preparer, err := plan.NewPreparer(nil)
		if err != nil {
			t.Fatal(err)
		}
		for value, want := range map[string]string{"a=1": `{"a":1,"b":8}`, "panic": "", "a=}": ""} {
			var in delivery.Intake
			if err := preparer.Add(t.Context(), &connectors.Record{Topic: "t", SourceTopic: "t", Key: []byte{0, 7}, Value: []byte(value)}, &in); err != nil {
				t.Fatal(err)
			}
			if want == "" {
				if in.Cause.Stage != dlq.StageValue || string(in.Refused.Value()) != value {
					t.Errorf("%s: the letter is %q, as %+v", value, in.Refused, in.Cause)
				}
			} else if got := wire.Record(in.Frame); string(got.Value()) != want || string(got.Topic()) != "other" || string(wire.Record(in.Originals).Value()) != value {
				t.Errorf("%s: got %q from %q", value, got, in.Originals)
			}
		}
	}
}

func TestOriginalsAreKeptOnlyForADLQ(t *testing.T) {
	const value = `{"a": 1, "b": 2}`
	for topic, want := range map[string]string{"letters": value, "": ""} {
		c := config.Connector{
			Key: config.Format{Format: "bytes"}, Value: config.Format{Format: "json"}, DLQ: config.DLQ{Topic: topic},
			Transforms: []map[string]any{{"drop_fields": []any{"a"}}},
		}
		plan, problems := Compile(c, parts.Set{})
		preparer, err := plan.NewPreparer(nil)
		if len(problems) > 0 || err != nil {
			t.Fatal(problems, err)
		}
		var in delivery.Intake
		if err := preparer.Add(t.Context(), &connectors.Record{Topic: "t", SourceTopic: "t", Value: []byte(value)}, &in); err != nil {
			t.Fatal(err)
		}
		original := ""
		if len(in.Originals) > 0 {
			original = string(wire.Record(in.Originals).Value())
		}
		if got := string(wire.Record(in.Frame).Value()); got != `{"b":2}` || original != want || plan.EngineConfig(c).HasDLQ != (want != "") {
			t.Errorf("with the DLQ %q, got %s from %q", topic, got, original)
		}
	}
}
