package transform

import (
	"encoding/json"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestAStandInNeverPassesForData(t *testing.T) {
	const word = "__debezium_unavailable_value"
	var codes []int
	for _, c := range word {
		codes = append(codes, int(c))
	}
	for _, form := range []any{
		word, []byte(word), []string{word}, [][]byte{[]byte(word)}, codes,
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
