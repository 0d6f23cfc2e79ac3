package prepare

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

func compileSettings(t testing.TB, settings string) (config.Connector, *Plan, []options.Problem) {
	t.Helper()
	cfg, err := config.Parse("test.yaml", []byte("connectors: [{name: c, topics: [t], sink: {plugin: file}, "+settings+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	plan, problems := Compile(cfg.Connectors[0], parts.Set{})
	return cfg.Connectors[0], plan, problems
}

func preparerFor(t testing.TB, settings string) *Preparer {
	t.Helper()
	_, plan, problems := compileSettings(t, settings)
	preparer, err := plan.NewPreparer(nil)
	if len(problems) > 0 || err != nil {
		t.Fatal(problems, err)
	}
	return preparer
}

// labelsOf shows each record's group and id by the order in which they first came, and ! if it closes.
func labelsOf(t *testing.T, settings string, values ...string) string {
	preparer, seen := preparerFor(t, settings), map[[16]byte]int{{}: 0}
	number := func(hash [16]byte) int {
		if _, known := seen[hash]; !known {
			seen[hash] = len(seen)
		}
		return seen[hash]
	}
	var shown []string
	for _, value := range values {
		var in delivery.Intake
		if err := preparer.Add(t.Context(), &connectors.Record{Topic: "t", Value: []byte(value)}, &in); err != nil {
			t.Fatal(err)
		}
		switch {
		case len(in.Labels) == 1 && len(in.Frame) > 0:
			l := in.Labels[0]
			shown = append(shown, fmt.Sprintf("g%d/i%d%s", number(l.Group), number(l.ID), map[bool]string{true: "!"}[l.Closes]))
		case len(in.Labels)+len(in.Frame)+len(in.Originals) > 0:
			t.Fatalf("%s gave %d labels and a frame of %d bytes", value, len(in.Labels), len(in.Frame))
		case in.Dropped == 1:
			shown = append(shown, "dropped")
		case string(in.Refused.Value()) == value:
			setting, _, _ := strings.Cut(in.Cause.Message, ":")
			shown = append(shown, setting)
		}
	}
	return strings.Join(shown, " ")
}

func TestLabels(t *testing.T) {
	const json = "value: {format: json}, "
	for _, c := range []struct{ settings, values, want string }{
		{json + `aggregation: {group_by: [{expr: value.o.id}]}`, `{"o":{"id":1}} {"o":{"id":1.0}} {"o":{"id":"1"}} {"o":{}} {}`, "g1/i0 g1/i0 g2/i0 g3/i0 aggregation.group_by[0]"},
		{json + `aggregation: {group_by: [{expr: "value[0]"}, topic, {expr: "value[1]"}]}`, `["ab","c"] ["a","bc"] ["ab","c"] [1]`, "g1/i0 g2/i0 g1/i0 aggregation.group_by[2]"},
		{json + `aggregation: {dedupe: {by: value.id}}`, `{"id":7} {"id":null} {} {"id":7e0} {"id":""} 1`, "g0/i1 g0/i0 g0/i0 g0/i1 g0/i2 aggregation.dedupe.by"},
		{json + `aggregation: {dedupe: {by: "[value.a, {b: value.b}]"}}`, `{"a":1,"b":2} {"a":1} {"b":2} {"a":1,"b":2}`, "g0/i1 g0/i0 g0/i0 g0/i1"},
		{json + `aggregation: {dedupe: {by: 'topic + "-" + string(value.id)'}}`, `{"id":1} {} {"id":1}`, "g0/i1 g0/i0 g0/i1"},
		{json + `aggregation: {dedupe: {by: '[value, value.a ?? 0]'}}`, `{"b":null} {"b":null}`, "g0/i1 g0/i1"},
		{json + `aggregation: {close_when: value.last}`, `{"last":true} {"last":false} {} {"last":"yes"}`, "g0/i0! g0/i0 g0/i0 aggregation.close_when"},
		{json + `aggregation: {close_when: {tombstone: true}}`, `{} null`, "g0/i0 g0/i0!"},
		{json + `transforms: [{drop_if: '"x" in value'}, {rename: {end: last}}], aggregation: {close_when: value.last}`, `{"x":1} {"end":true}`, "dropped g0/i0!"},
		{`aggregation: {group_by: [{expr: int(value)}], close_when: 'value == "2"'}`, `1 01 2 x`, "g1/i0 g1/i0 g2/i0! aggregation.group_by[0]"},
	} {
		if got := labelsOf(t, c.settings, strings.Fields(c.values)...); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.settings, got, c.want)
		}
	}
}

func TestProblemsOfAggregation(t *testing.T) {
	const once = "delivery: {guarantee: exactly_once}, "
	for settings, want := range map[string]string{
		once + `aggregation: {group_by: [{expr: now().Day()}]}`:                   "aggregation.group_by.0.expr: an expression reads the clock",
		once + `aggregation: {close_when: {expr: 'timestamp < now()'}}`:           "aggregation.close_when: an expression reads the clock",
		once + `aggregation: {merge: '{at: now()}'}`:                              "aggregation.merge: an expression reads the clock",
		once + `aggregation: {merge: {form: list, headers: {at: string(now())}}}`: "aggregation.merge: an expression reads the clock",
		`aggregation: {dedupe: {by: value.id}}`:                                   "aggregation.dedupe.by: the value is raw bytes",
		`aggregation: {close_when: {has_header: ""}}`:                             "aggregation.close_when.has_header: ",
		`aggregation: {close_when: offset}`:                                       "aggregation.close_when: expected bool",
		`aggregation: {merge: {value: recrods}}`:                                  "aggregation.merge.value: unknown name recrods",
	} {
		_, _, problems := compileSettings(t, settings)
		if len(problems) != 1 || !strings.HasPrefix(strings.Join(problems[0].Path, ".")+": "+problems[0].Message, want) {
			t.Errorf("%s\n got %v\nwant %s", settings, problems, want)
		}
	}
}

func TestEngineGetsTheSettings(t *testing.T) {
	c, plan, _ := compileSettings(t, `aggregation: {max_wait: 1h, max_idle: 3s, merge: {form: list}, batch: {max_records: 7, max_wait: 2s},
		dedupe: {by: key, window: 4s}, group_by: [{time: 24h, time_zone: Asia/Tokyo}]}`)
	cfg := plan.EngineConfig(c)
	if cfg.Merger == nil || cfg.MergedPerWrite != 7 || cfg.MergedWait != 2*time.Second || cfg.MaxIdle != 3*time.Second || cfg.DedupeWindow != 4*time.Second {
		t.Errorf("got %+v", cfg)
	}
	day := func(hourUTC int) string {
		at := &connectors.Record{Timestamp: time.Date(2024, 1, 1, hourUTC, 0, 0, 0, time.UTC)}
		return string(cfg.GroupBy[0](nil, aggregation.Record(wire.Append(nil, at, 0, 0))))
	}
	if day(0) != day(14) || day(14) == day(15) {
		t.Error("a day does not end at midnight in Tokyo")
	}
}

func BenchmarkLabel(b *testing.B) {
	record := connectors.Record{Topic: "t", Value: []byte(`{"id":1,"trace":"8f3a2b1c4d5e6f70","placed":"2023-11-14T22:13:20.007Z","order":"o17","line":1,"note":"a few words about it","amount":19.99,"last":false}`)}
	for name, settings := range map[string]string{
		"none": "", "paths": "group_by: [{expr: value.order}], close_when: value.last", "computed": "group_by: [{expr: lower(value.order)}], close_when: value.line == 9",
	} {
		b.Run(name, func(b *testing.B) {
			preparer := preparerFor(b, "value: {format: json}, aggregation: {"+settings+"}")
			var in delivery.Intake
			for b.ReportAllocs(); b.Loop(); {
				in.Frame, in.Originals, in.Labels = in.Frame[:0], in.Originals[:0], in.Labels[:0]
				if err := preparer.Add(b.Context(), &record, &in); err != nil || in.Refused != nil {
					b.Fatal(err, in.Cause)
				}
			}
		})
	}
}
