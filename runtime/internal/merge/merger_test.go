package merge

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

var closedWhen = aggregation.Closing{By: "close_when"}

// pack makes a source of each line: a value, <tombstone>, or a schema, a tab and a value. \xff stands for that byte.
func pack(t testing.TB, schemas *wire.Schemas, lines []string, decoded bool) (sources []aggregation.Record) {
	for i, line := range lines {
		var schema *connectors.Schema
		if typed, value, found := strings.Cut(line, "\t"); found {
			if line = value; json.Unmarshal([]byte(typed), &schema) != nil {
				t.Fatalf("%s is not a schema", typed)
			}
		}
		id, _ := schemas.Register(schema)
		r := connectors.Record{
			Topic: "routed", SourceTopic: "lines", Partition: 3, Offset: int64(10 + i), Timestamp: time.UnixMilli(int64(1000 + i)),
			Key: fmt.Appendf(nil, "k%d", i), Value: []byte(strings.ReplaceAll(line, `\xff`, "\xff")), ValueJSON: decoded,
			Headers: []connectors.Header{{Key: "h", Value: fmt.Appendf(nil, "%d", i)}, {Key: headerCount, Value: []byte("stale")}},
		}
		if line == "<tombstone>" {
			r.Value = nil
		}
		sources = append(sources, wire.Append(nil, &r, 0, id))
	}
	return sources
}

func show(t *testing.T, schemas *wire.Schemas, frame []byte, d *datadriven.TestData) string {
	records, err := (&wire.Decoder{Schemas: schemas}).Decode(frame)
	if err != nil || len(records) != 1 {
		t.Fatalf("%d records, %v", len(records), err)
	}
	r := records[0]
	text := fmt.Sprintf("value: %s\n", r.Value)
	if r.Value == nil {
		text = "tombstone\n"
	} else if !r.ValueJSON {
		text = fmt.Sprintf("bytes: %q\n", r.Value)
	}
	if r.ValueSchema != nil {
		schema, _ := json.Marshal(r.ValueSchema)
		text += fmt.Sprintf("schema: %s\n", schema)
	}
	if d.HasArg("whole") {
		text += fmt.Sprintf("%s from %s/%d@%d at %d, key %s, headers %s\n", r.Topic, r.SourceTopic, r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Headers)
		text += "packed: " + hex.EncodeToString(frame) + "\n"
	}
	return text
}

// A case is the setting merge on one line, and then the sources. A batch that one release has sealed is
// rebuilt by the next, so no result in testdata may ever change, least of all a packed one.
func TestRules(t *testing.T) {
	datadriven.RunTest(t, "testdata/rules.txt", func(t *testing.T, d *datadriven.TestData) string {
		lines := strings.Split(d.Input, "\n")
		var tree any
		if err := yaml.Unmarshal([]byte(lines[0]), &tree); err != nil {
			t.Fatal(err)
		}
		rule, problems := Compile(tree, Values{JSON: d.Cmd == "json", Typed: d.HasArg("typed")})
		if len(problems) > 0 {
			return fmt.Sprintln("problem:", problems[0])
		}
		schemas := &wire.Schemas{}
		merger, sources := New(rule.NewStrategy(), schemas), pack(t, schemas, lines[1:], d.Cmd == "json")
		frame, err := merger.Merge(nil, sources, closedWhen)
		if err != nil {
			return fmt.Sprintln("error:", err)
		}
		// Another group in between leaves no trace, and the frame is only appended to.
		_, _ = merger.Merge(nil, sources[:1], aggregation.Closing{By: "memory", Partial: true})
		if again, err := merger.Merge([]byte("x"), sources, closedWhen); err != nil || string(again) != "x"+string(frame) {
			t.Errorf("a second merge gave %q, %v", again, err)
		}
		return show(t, schemas, frame, d)
	})
}

func TestAProgramsResultIsChecked(t *testing.T) {
	for want, result := range map[string]connectors.Record{
		"the merged value is null": {Topic: "t", Value: []byte("null"), ValueJSON: true},
		"topic has 256 bytes":      {Topic: strings.Repeat("t", 256), Value: []byte{}},
		"and its limit is":         {Topic: "t", Value: make([]byte, 17<<20)},
		"its own error":            {},
	} {
		strategy := connectors.StrategyFunc(func(connectors.Group) (connectors.Record, error) {
			if result.Topic == "" {
				return result, errors.New("its own error")
			}
			return result, nil
		})
		schemas := &wire.Schemas{}
		frame, err := New(strategy, schemas).Merge([]byte("x"), pack(t, schemas, []string{"1"}, true), closedWhen)
		if err == nil || !strings.Contains(err.Error(), want) || string(frame) != "x" {
			t.Errorf("got %v and %d bytes, want %s", err, len(frame), want)
		}
	}
}

func BenchmarkMerge(b *testing.B) {
	var lines []string
	for i := range 10 {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"trace":"8f3a2b1c4d5e6f70","placed":"2023-11-14T22:13:20.007Z","order":"o17","line":%[1]d,"note":"a few words about it","amount":19.99,"last":false}`, i))
	}
	for name, tree := range map[string]any{
		"sum":  `{order: last(records).value.order, count: len(records), total: sum(records, .value.amount)}`,
		"list": map[string]any{"form": "list"}, "deep_merge": map[string]any{"form": "deep_merge"},
	} {
		b.Run(name, func(b *testing.B) {
			rule, _ := Compile(tree, Values{JSON: true})
			schemas := &wire.Schemas{}
			merger, sources := New(rule.NewStrategy(), schemas), pack(b, schemas, lines, true)
			var frame []byte
			var err error
			for b.ReportAllocs(); b.Loop(); {
				if frame, err = merger.Merge(frame[:0], sources, closedWhen); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
