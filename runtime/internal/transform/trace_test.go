package transform

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestTraceShowsEachStep(t *testing.T) {
	runner := compile(t, `
- rename: {a: b}
- {mask: [b], when: value.b == 1}
- drop_if: value.b == 2
- cast: {b: int8}`).NewRunner()
	trace := runner.Trace()
	want := map[string]string{
		`{"a":1}`:   `ran {"b":1}, ran {"b":0}, ran {"b":0}, ran {"b":0}`,
		`{"a":2}`:   `ran {"b":2}, skipped {"b":2}, dropped {"b":2}`,
		`{"a":300}`: `ran {"b":300}, skipped {"b":300}, ran {"b":300}, failed {"b":300}`,
	}
	var journeys []*Journey
	for value := range want {
		rec := record(value)
		keep, err := apply(t, runner, &rec)
		if keep != (value == `{"a":1}`) || strings.HasPrefix(fmt.Sprint(err), "transforms[3] (cast): field b") != (value == `{"a":300}`) {
			t.Errorf("%s: keep %v, error %v", value, keep, err)
		}
		journeys = append(journeys, trace.Take())
	}
	// The journeys are read last, to show that they outlive the runner's buffer.
	for _, journey := range journeys {
		var got []string
		for _, s := range journey.Steps {
			got = append(got, fmt.Sprintf("%s %s", s.Outcome, s.Record.Value))
		}
		if strings.Join(got, ", ") != want[string(journey.Input.Value)] {
			t.Errorf("%s: %q", journey.Input.Value, got)
		}
	}
	if trace.Take() != nil {
		t.Error("a journey was given twice")
	}
}

func unmatched(t *testing.T, steps string, records ...connectors.Record) (got []string) {
	t.Helper()
	runner := compile(t, steps).NewRunner()
	trace := runner.Trace()
	for _, rec := range records {
		_, _ = apply(t, runner, &rec)
	}
	for _, problem := range trace.Unmatched() {
		_, message, _ := strings.Cut(problem.Message, "): ")
		got = append(got, strings.Join(problem.Path, "/")+" "+message)
	}
	return got
}

func TestTraceNamesWhatMatchedNothing(t *testing.T) {
	const noField = " no record's value has the field "
	for steps, want := range map[string][]string{
		`mask: [card, card_numbr, items.sku, late]`:        {"0/mask/1" + noField + "card_numbr; did you mean card_number?"},
		`mask: {items.skus: x}`:                            {"0/mask/items.skus" + noField + "items.skus; did you mean sku?"},
		`rename: {card: c, zzz: y}`:                        {"0/rename/zzz" + noField + "zzz"},
		`{drop_fields: [id, card], in: key}`:               {"0/drop_fields/1 no record's key has the field card"},
		`keep_fields: [card.zzz]`:                          {"0/keep_fields/0" + noField + "card.zzz"},
		`cast: {zzz: string}`:                              {"0/cast/zzz" + noField + "zzz"},
		`convert_timestamp: {field: zzz, to: date}`:        {"0/convert_timestamp/field" + noField + "zzz"},
		`copy_to_headers: {items.sku: h, card: c}`:         {"0/copy_to_headers/items.sku" + noField + "items.sku"},
		`drop_headers: [trace, regoin]`:                    {`0/drop_headers/1 no record has the header "regoin"; did you mean region?`},
		`route_by_regex: {pattern: order, replacement: x}`: {"0/route_by_regex/pattern no record's whole topic matches order"},
		`unwrap_debezium: {}`:                              {"0/unwrap_debezium no record is a change event"},
		`drop_if: {tombstone: true}`:                       nil,
		`{mask: [zzz], when: offset < 0}`:                  {"0/when the condition in when held for no record"},
		`{mask: [late], unless: value.late != nil}`:        {"0/mask/0" + noField + "late"},
		`[{drop_if: true}, {mask: [card]}]`:                {"1 no record reached this step"},
		`[{rename: {card: pan}}, {mask: [card]}]`:          {"1/mask/0" + noField + "card; did you mean card_number?"},
		`keep_if: 'value.zzz?.y == nil && headers.yyy == nil && key.id == 7'`: {
			"0/keep_if" + noField + "zzz.y", `0/keep_if no record has the header "yyy"`},
		`keep_if: 'value.items != nil && all(value.items ?? [], .sku != .zzz) && value.items[0].sku > 0'`: {
			"0/keep_if" + noField + "items.zzz"},
	} {
		got := unmatched(t, steps, record(`{"card":"1","card_number":"2","items":[{"sku":1}]}`), record(`{"late":1}`))
		if !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", steps, got, want)
		}
	}
}

func TestTraceTrustsAFieldInTheSchema(t *testing.T) {
	rec := record(`{}`)
	rec.ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "card", Schema: anySchema}}}
	if got := unmatched(t, `mask: [card, zzz]`, rec); len(got) != 1 || !strings.HasSuffix(got[0], "zzz") {
		t.Errorf("got %q", got)
	}
}
