package postgres

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
)

func TestAVerbatimValueIsWhatAConversionGives(t *testing.T) {
	types := []valueType{
		{oid: pgtype.TextOID, name: "text", modifier: -1}, {oid: pgtype.TextOID, name: "text", modifier: -1, isArray: true},
		{oid: pgtype.VarcharOID, name: "varchar", modifier: -1}, {oid: pgtype.VarcharOID, name: "varchar", modifier: 3 + varlenaHeader},
		{oid: pgtype.Int2OID, name: "int2"}, {oid: pgtype.Int4OID, name: "int4"}, {oid: pgtype.Int8OID, name: "int8"}, {oid: pgtype.BoolOID, name: "bool"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	a, taken := &attempt{job: &job{workspace: new(workspace)}}, 0
	for range 20_000 {
		text := ""
		for range random.IntN(5) {
			text += pick("a", "7", " ", "é", `\n`, `\u0000`)
		}
		number := pick("", "", "-") + strconv.FormatUint(random.Uint64()>>random.IntN(64), 10) + pick("", "", "", ".0", ".5", "e1")
		value, to := []byte(pick(`"`+text+`"`, number, pick("true", "false", "[1]", `{"a":1}`))), &types[random.IntN(len(types))]
		fast := to.verbatim(value)
		if fast == nil {
			continue
		}
		taken++
		schema := &connectors.Schema{Type: connectors.Type(pick("string", "bytes", "int64", "date", "any"))}
		if want, err := a.converter.appendConverted(nil, to, &field{value: value, parent: schema, whole: true}); err != nil || string(fast) != string(want) {
			t.Fatalf("%s for %s is %q, but converts to %q, %v", value, to.name, fast, want, err)
		}
		from := &debezium.Type{Base: pick("", "string", "bytes", "int64", "float"), Name: pick("", "io.debezium.time.Date")}
		got, gotErr := a.appendValue(nil, value, from, to, false)
		if want, err := a.appendElement(nil, value, from, to, false); (gotErr == nil) != (err == nil) || string(got) != string(want) {
			t.Fatalf("%s of %+v for %s is %q, %v, but converts to %q, %v", value, from, to.name, got, gotErr, want, err)
		}
	}
	if taken < 2000 {
		t.Errorf("only %d values were taken verbatim", taken)
	}
}

func TestAFieldFindsItsColumnWhateverTheLastRecordHad(t *testing.T) {
	p, target := &plan{config: &Config{UnknownFields: policyIgnore}}, ordersTable()
	buildPlan(t, p, target, recordsOf(`{"id":1,"note":"a"}`, `{"note":"b","id":2}`, `{"other":0,"ID":3,"n\u006fte":"c"}`, `{"\u0069d":4,"note":"d"}`))
	var got string
	for i := range p.rows {
		cells := p.cellsOf(&p.rows[i])
		got += string(p.param(cells[target.byName["id"]])) + string(p.param(cells[target.byName["note"]]))
	}
	if got != "1a2b3c4d" {
		t.Errorf("got %s, and the rejects %v", got, p.rejects)
	}
}
