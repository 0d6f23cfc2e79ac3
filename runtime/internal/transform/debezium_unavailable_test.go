package transform

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestAStandInNeverPassesForData(t *testing.T) {
	const word = "__debezium_unavailable_value"
	var codes []int
	var days []string
	for _, c := range word {
		codes = append(codes, int(c))
		days = append(days, time.Unix(0, 0).UTC().AddDate(0, 0, int(c)).Format(time.DateOnly))
	}
	for _, form := range []any{
		word, []byte(word), []string{word}, [][]byte{[]byte(word)}, codes, days,
		map[string]string{word: word}, `{"` + word + `":"` + word + `"}`,
	} {
		standIn, _ := json.Marshal(form)
		rest := `"id":1,"note":"about ` + word + `"`
		row := `{"big":` + string(standIn) + `,` + rest + `}`
		for settings, want := range map[string]string{
			`{}`:                                    `error: stand-in for the field "big"`,
			`{unavailable: keep}`:                   row,
			`{unavailable: omit}`:                   `{` + rest + `}`,
			`{unavailable: omit, add_fields: [op]}`: `{` + rest + `,"__op":"u"}`,
		} {
			check(t, compile(t, "unwrap_debezium: "+settings).NewRunner(), new(record(`{"op":"u","after":`+row+`}`)), want)
		}
	}
}

func TestAFieldThatMayBeOmittedIsOptional(t *testing.T) {
	required := &connectors.Schema{Type: connectors.TypeString}
	row := &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "big", Schema: required}}}
	rec := record(`{"op":"u","after":{"big":"__debezium_unavailable_value"}}`)
	rec.ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "after", Schema: row}}}
	check(t, compile(t, "unwrap_debezium: {unavailable: omit}").NewRunner(), &rec, `{}`)
	if !rec.ValueSchema.Fields[0].Schema.Optional || row.Fields[0].Schema.Optional {
		t.Error("the field must be optional in the row's schema, and only there")
	}
}

func TestAStandInIsOmittedOnlyWhereTheSinkHasTheValue(t *testing.T) {
	const row = `{"id":2,"big":"__debezium_unavailable_value"}`
	for event, want := range map[string]string{
		`{"op":"u","after":` + row + `}`:  `{"id":2,"__deleted":"false"}`,
		`{"op":"d","before":` + row + `}`: `{"id":2,"__deleted":"true"}`,
		`{"op":"c","after":` + row + `}`:  `error: a new row has no old value`,
		`{"op":"r","after":` + row + `}`:  `error: a new row has no old value`,
	} {
		check(t, compile(t, "unwrap_debezium: {unavailable: omit, deletes: rewrite}").NewRunner(), new(record(event)), want)
	}

	chain, problems := Compile(stepsOf(parseYAML(t, "unwrap_debezium: {unavailable: omit}")), Input{ValueJSON: true, LatestPerKey: true})
	if problems != nil {
		t.Fatal(problems)
	}
	check(t, chain.NewRunner(), new(record(`{"op":"u","after":`+row+`}`)), `error: latest_per_key`)
	check(t, chain.NewRunner(), new(record(`{"op":"u","after":{"big":"x"}}`)), `{"big":"x"}`)
}
