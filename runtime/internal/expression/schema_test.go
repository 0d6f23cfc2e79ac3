package expression

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func spell(s *schema) string {
	text := string(s.Type) + s.Name
	switch {
	case s.Items != nil:
		text += "<" + spell(s.Items) + ">"
	case s.Fields != nil:
		var fields []string
		for _, field := range s.Fields {
			fields = append(fields, field.Name+":"+spell(field.Schema))
		}
		text = "{" + strings.Join(fields, " ") + "}"
	case s.Precision != 0 || s.Scale != 0:
		text += fmt.Sprintf("(%d,%d)", s.Precision, s.Scale)
	}
	if s.Optional {
		text += "?"
	}
	return text
}

func structOf(fields ...connectors.Field) *schema {
	return &schema{Type: connectors.TypeStruct, Fields: fields}
}

func named(name string, s schema) connectors.Field { return connectors.Field{Name: name, Schema: &s} }

func TestSchemaOfAResult(t *testing.T) {
	value := structOf(
		named("count", schema{Type: "int32"}), named("id", schema{Type: "int64"}), named("weight", schema{Type: "float64"}),
		named("price", schema{Type: "decimal", Precision: 10, Scale: 2}), named("off", schema{Type: "decimal", Precision: 4, Scale: 2, Optional: true}),
		named("sku", schema{Type: "string"}),
	)
	for kind, cases := range map[Kind]map[string]string{
		Value: {
			`value.count`: "int32", `value?.count`: "int32?", `value.absent`: "any?", `key.id`: "any?", `headers.h`: "string?",
			`value.count + 1`: "int64", `-value.count`: "int64", `value.id + 1`: "decimal(20,0)", `value.price * value.count`: "decimal(20,2)",
			`value.price - (value.off ?? 0)`: "decimal(11,2)", `value.price * 1.19`: "decimal(13,4)", `1.50`: "decimal(3,2)",
			`value.price / 3`: "decimal(0,-1)", `round(value.price / 3, 2)`: "decimal(0,2)", `floor(value.price)`: "int64",
			`value.weight * value.count * -1.5`: "float64", `value.weight * value.price`: "decimal(0,-1)",
			`value.sku + "x"`: "string", `value.count > 1 && !tombstone`: "bool", `tombstone || value.absent`: "any?",
			`tombstone ? nil : value.sku`: "string?", `tombstone ? 1 : "a"`: "any?", `let n = value.id; {n: n, at: timestamp}`: "{n:int64 at:timestamp(0,3)?}",
		},
		Merge: {
			`{total: sum(records, .value.price), n: len(records), partial: partial}`: "{total:decimal(18,2) n:int64 partial:bool}",
			`sum(records, .value.count)`: "int64", `sum(records, .value.weight)`: "float64", `records[0].value.sku`: "string",
			`last(records).value.id`: "int64", `max(map(records, .value.price))`: "decimal(10,2)?",
			`records | filter(!.tombstone) | map({sku: .value.sku, n: 1})`: "array<{sku:string n:int64}>", `reduce(records, #acc + 1, 0)`: "any?",
		},
	} {
		for source, want := range cases {
			if got := spell(compile(t, source, kind).Schema(nil, value)); got != want {
				t.Errorf("%s is %s, want %s", source, got, want)
			}
		}
	}
}

func TestUnion(t *testing.T) {
	a := structOf(named("n", schema{Type: "int32"}), named("old", schema{Type: "string"}), named("x", schema{Type: "bool"}))
	b := structOf(named("new", schema{Type: "date"}), named("n", schema{Type: "int64", Optional: true}), named("x", schema{Type: "string"}))
	if got, want := spell(Union(a, b)), "{n:int64? old:string? x:any? new:date?}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
