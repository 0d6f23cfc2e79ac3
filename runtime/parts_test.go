package runtime_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
)

func TestRunPlacesEachMistakeAboutAPartAtItsLine(t *testing.T) {
	type settings struct {
		Size int `yaml:"size" max:"9"`
	}
	own := []runtime.Option{
		runtime.WithStrategy(connectors.StrategyPlugin[settings]{Name: "tally", New: func(settings) (connectors.Strategy, error) { return connectors.StrategyFunc(nil), nil }}),
		runtime.WithTransform(connectors.TransformPlugin[settings]{Name: "shout", New: func(settings) (connectors.Transform, error) { return connectors.TransformFunc(nil), nil }}),
		runtime.WithFormat(connectors.FormatPlugin[settings]{Name: "varint", New: func(settings) (connectors.Format, error) { return connectors.FormatFunc(nil), nil }}),
	}
	const once = "\n    delivery: {guarantee: exactly_once}"
	for keys, want := range map[string][2]string{
		"value: {format: jsn}":                              {"value.format", `did you mean "json"?`},
		"key: {format: varnit}":                             {"key.format", `did you mean "varint"?`},
		"aggregation: {strategy: taly}":                     {"aggregation.strategy", `did you mean "tally"?`},
		"transforms: [{shuot: {}}]":                         {"transforms[0].shuot", "did you mean shout?"},
		"value: {format: JSON, config: {size: 1}}":          {"value.config", "the format json has no settings"},
		"value: {format: VarInt, config: {size: 10}}":       {"value.config.size", "must be at most 9"},
		"aggregation: {strategy: TALLY, config: {sise: 1}}": {"aggregation.config.sise", `did you mean "size"?`},
		"transforms: [{shout: {size: 10}}]":                 {"transforms[0].shout.size", "must be at most 9"},
		"value: {format: varint}" + once:                    {"value.format", "Deterministic"},
		"aggregation: {strategy: tally}" + once:             {"aggregation.strategy", "Deterministic"},
		"transforms: [{shout: }]" + once:                    {"transforms", "Deterministic"},
	} {
		cfg, err := config.Parse("h.yaml", fmt.Appendf(nil, "connectors:\n  - name: c\n    %s\n    topics: [t]\n    sink: {plugin: absent}", keys))
		if err != nil {
			t.Fatal(err)
		}
		// The absent plugin is the other problem, and keeps a worker from starting.
		problems, _ := errors.AsType[config.Errors](runtime.Run(t.Context(), cfg, own...))
		if len(problems) != 2 || problems[0].Line != 3 || !strings.HasPrefix(problems[0].Path, "connectors[0]."+want[0]) || !strings.Contains(problems[0].Message, want[1]) {
			t.Errorf("%s: got %v, want %s", keys, problems, want)
		}
	}
}

// A later release may add a built-in part with any name.
func Example_aPartHidesABuiltInOne() {
	quoted := func(text string) []byte { return []byte(`"` + text + `"`) }
	printFirstBatch(`value: {format: json}, aggregation: {max_records: 1}`, runtime.WithFormat(connectors.FormatPlugin[struct{}]{
		Name: "json", New: func(struct{}) (connectors.Format, error) {
			return connectors.FormatFunc(func([]byte, []connectors.Header) ([]byte, *connectors.Schema, error) {
				return quoted("own format"), nil, nil
			}), nil
		},
	}), "1")
	printFirstBatch(`transforms: [{mask: }], aggregation: {max_records: 1}`, runtime.WithTransform(connectors.TransformPlugin[struct{}]{
		Name: "mask", New: func(struct{}) (connectors.Transform, error) {
			return connectors.TransformFunc(func(r *connectors.Record) (bool, error) { r.Value = quoted("own transform"); return true, nil }), nil
		},
	}), "1")
	printFirstBatch(`aggregation: {max_records: 1, strategy: latest_per_key}`, runtime.WithStrategy(connectors.StrategyPlugin[struct{}]{
		Name: "latest_per_key", New: func(struct{}) (connectors.Strategy, error) {
			return connectors.StrategyFunc(func(connectors.Group) (connectors.Record, error) {
				return connectors.Record{Value: quoted("own strategy")}, nil
			}), nil
		},
	}), "1")
	// Output:
	// offset 0: "own format"
	// offset 0: "own transform"
	// offset 0: "own strategy"
}
