package postgres

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/connectors"
)

func orderJSON(i int) string {
	return fmt.Sprintf(`{"id":%d,"customer":"customer-%06d","amount":%d.%02d,"score":0.%d,"paid":true,"placed":"2024-02-29T23:59:59.%03dZ",`+
		`"note":"leave it at the \"blue\" door, please","extra":{"tags":["a","b"],"n":%d}}`, i, i, i%1000, i%100, i, i%1000, i)
}

func ordersTable() *table {
	t := &table{name: "t", byName: map[string]int{}, traits: traits{copyable: true}}
	for name, oid := range map[string]uint32{
		"id": pgtype.Int8OID, "customer": pgtype.VarcharOID, "amount": pgtype.NumericOID, "score": pgtype.Float8OID,
		"paid": pgtype.BoolOID, "placed": pgtype.TimestamptzOID, "note": pgtype.TextOID, "extra": pgtype.JSONBOID,
	} {
		t.byName[name] = len(t.columns)
		t.columns = append(t.columns, column{name: name, valueType: valueType{oid: oid, modifier: -1}})
	}
	return t
}

func buildPlan(t testing.TB, p *plan, target *table, records []connectors.Record) {
	p.reset()
	name, _ := parseTemplate("{topic}")
	if _, err := p.build(records, name, nil, func(string) (*table, error) { return target, nil }); err != nil {
		t.Fatal(err)
	}
}

func TestConversionDoesNotAllocatePerRecord(t *testing.T) {
	p, target, records := &plan{config: &Config{}}, ordersTable(), recordsOf(orderJSON(1))
	// The least of many runs, as under -race a sync.Pool drops items at random.
	least := 1000.0
	for range 100 {
		least = min(least, testing.AllocsPerRun(1, func() {
			p.reset()
			if _, err := p.addRecord(0, &records[0], target); err != nil {
				t.Fatal(err)
			}
		}))
	}
	if least > 0 || len(p.rows) != 1 {
		t.Errorf("%v allocations for %d rows", least, len(p.rows))
	}
}

func TestDecimalsAgreeWithBigRat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(most int) string {
		var text strings.Builder
		for range 1 + random.IntN(most) {
			text.WriteByte("0000123789"[random.IntN(10)])
		}
		return text.String()
	}
	for range 20_000 {
		text := []string{"", "-"}[random.IntN(2)] + digits(20) +
			[]string{"", ".0", "." + digits(4)}[random.IntN(3)] + []string{"", "e" + digits(1), "E-" + digits(1)}[random.IntN(3)]
		want, _ := new(big.Rat).SetString(text)
		converted, err := appendInteger(nil, []byte(text), 64)
		if fits := want.IsInt() && want.Num().IsInt64(); fits != (err == nil) {
			t.Fatalf("%s as bigint: %v", text, err)
		}
		if got, _ := new(big.Rat).SetString(string(converted)); err == nil && got.Cmp(want) != 0 {
			t.Fatalf("%s became %s", text, converted)
		}
		cents := new(big.Rat).Mul(want, big.NewRat(100, 1))
		_, err = appendNumeric(nil, &valueType{oid: pgtype.NumericOID, modifier: 12<<16 | 2 + varlenaHeader}, []byte(text))
		if fits := cents.IsInt() && cents.Num().CmpAbs(big.NewInt(1e12)) < 0; fits != (err == nil) {
			t.Fatalf("%s as numeric(12,2): %v", text, err)
		}
	}
}

func TestMoneyIsWrittenAsTheServersLocaleReadsIt(t *testing.T) {
	euros, err := appendNumeric(nil, &valueType{oid: moneyOID, moneyScale: 2, decimalComma: true}, []byte("1.25"))
	if string(euros) != "1,25" || err != nil {
		t.Errorf("got %s, %v", euros, err)
	}
	if yen, err := appendNumeric(nil, &valueType{oid: moneyOID}, []byte("1.25")); err == nil {
		t.Errorf("%s would be rounded", yen)
	}
}

func FuzzEveryRecordIsARowOrAReject(f *testing.F) {
	f.Add([]byte(`{"id":1}`), []byte(orderJSON(1)))
	f.Add([]byte("7"), []byte(` {"local":"2024-02-29T23:59+05:30","list":[["1"],[null]],"score":1e-400} `))
	target := ordersTable()
	target.byName["local"], target.byName["list"] = len(target.columns), len(target.columns)+1
	target.columns = append(target.columns,
		column{name: "local", valueType: valueType{oid: pgtype.TimestampOID, modifier: 3}},
		column{name: "list", valueType: valueType{oid: pgtype.Int2OID, isArray: true}})
	p := &plan{config: &Config{PrimaryKey: PrimaryKey{From: fromKey, Fields: []string{"id"}}, UnknownFields: policyIgnore, Tombstones: policyReject}}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		for _, decoded := range []bool{false, true} {
			buildPlan(t, p, target, []connectors.Record{{Topic: "t", Key: key, Value: value, KeyJSON: decoded, ValueJSON: decoded}})
			if len(p.rows)+len(p.rejects) != 1 || len(p.rows) == 1 && !decoded && !json.Valid(value) {
				t.Errorf("%d rows and rejects %v", len(p.rows), p.rejects)
			}
		}
	})
}

func TestBookkeepingFormatIsGolden(t *testing.T) {
	golden, err := os.ReadFile("testdata/bookkeeping_v1.sql")
	if err != nil {
		t.Fatal(err)
	}
	rejects, _ := json.Marshal([]rejection{{Index: 1, Reason: "as it was said then"}})
	for _, want := range []string{bookkeeping("holdfast_batches").definition(), fmt.Sprintf("%d, 19, 10, '%s'", bookkeepingFormat, rejects)} {
		if !strings.Contains(string(golden), want) {
			t.Errorf("the format has changed; give it a new version. Not in the golden file:\n%s", want)
		}
	}
}

func BenchmarkConvert(b *testing.B) {
	lines := make([]string, 1000)
	for i := range lines {
		lines[i] = orderJSON(i)
	}
	p, target, records := &plan{config: &Config{}}, ordersTable(), recordsOf(lines...)
	for i := range records {
		records[i].ValueJSON = true
	}
	b.ReportAllocs()
	for b.Loop() {
		buildPlan(b, p, target, records)
	}
}
