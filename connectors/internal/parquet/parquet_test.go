package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func everyType(t testing.TB) (Config, *connectors.Batch) {
	settings, batch := fixture.EveryType()
	config, _ := fixture.Config[Config](t, settings, `{"metadata":true}`)
	return config, batch
}

func write(t testing.TB, config Config, compression string, batch *connectors.Batch) []byte {
	t.Helper()
	encoder, err := New(config, compression, "")
	if err != nil {
		t.Fatal(err)
	}
	data, _, err := encoder.Encode(nil, batch, fixture.Indexes(batch))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The real test reads the same bytes with pyarrow.
func TestGolden(t *testing.T) {
	config, batch := everyType(t)
	fixture.Golden(t, "testdata/every_type.v1.parquet", write(t, config, "none", batch))
	if got := fixture.Verdicts(batch, nil); got != "ok reject ok ok" {
		t.Errorf("got %s: %v", got, batch.Marks())
	}
}

func TestExactOrRejected(t *testing.T) {
	for _, c := range []struct{ kind, fits, misfits string }{
		{"int8", `127 -128 1.0 1e2 "5" -0 0e999999999999`, `128 -129 1.5 "05" "" "1e" true "x" [] 1e999999999999`},
		{"int64", `9223372036854775807`, `9223372036854775808 -9223372036854775809 18446744073709551617 1e-1`},
		{"float64", `0.1 0.10000000000000001 1e308 5e-324 -0.0 "NaN" 9007199254740992`, `9007199254740993 1e309 1e-400 "nan" 0.12345678901234567891`},
		{"float32", `0.1 16777216 0.10000000149011612`, `16777217 1e39`},
		{"decimal(5,2)", `999.99 -999.99 1.500 0.01 "1.5" 1e2`, `1000 0.001 "NaN"`},
		{"string", `"" "1"`, `1 true {} "\ud800"`},
		{"bool", `false`, `0 "true"`},
		{"bytes", `"AA=="`, `"AA" "!" 1`},
		{"uuid", `"123E4567-E89B-12D3-A456-426614174000"`, `"123e4567e89b12d3a456426614174000" "123e4567-e89b-12d3-a456-42661417400g"`},
		{"date", `"2024-02-29" "-infinity" "+5874897-12-31"`, `"+9999999-01-01" "10000-01-01" "2023-02-29" 19000 "2024-02-29T10:00:00Z"`},
		{"time(3)", `"10:00:00" "10:00:00.123000" "24:00:00.000"`, `"10:00:00.1234" "24:00:01" "-01:00:00" "24:00:00.0001"`},
		{"timestamp", `"2024-02-29T23:59:59.123456Z" "infinity" "-0043-03-15T12:00:00Z"`, `"+294248-01-01T00:00:00Z" "2024-02-29T23:59:59.1234567Z" "2024-02-29T23:59:59" 1709251199123`},
		{"timestamp(9)", `"2262-01-01T00:00:00Z"`, `"2263-01-01T00:00:00Z" "2024-02-29T23:59:59.1234567891Z"`},
		{"local_timestamp", `"2024-02-29T23:59:59"`, `"2024-02-29T23:59:59Z"`},
		{"array<int8>", `[] [null]`, `{} 1 [1,] [1} [128]`},
		{"map<int8>", `{"":1}`, `[] {"a":1,"a":2} {"a"} {"a":1]`},
		{"struct<a:int8>", `{} {"\u0061":1}`, `{"b":1} {"a":1,"a":2} [] 1}{"v":1`},
	} {
		for want, values := range map[string]string{"ok": c.fits, "reject": c.misfits} {
			for value := range strings.FieldsSeq(values) {
				batch := fixture.Batch(`{"v":` + value + `}`)
				write(t, Config{Columns: []Column{{Name: "v", Type: c.kind}}}, "none", batch)
				if got := fixture.Verdicts(batch, nil); got != want {
					t.Errorf("%s as %s: got %s (%v)", value, c.kind, got, batch.Marks()[0])
				}
			}
		}
	}
}

func TestRecordsThatAreNotRows(t *testing.T) {
	batch := fixture.Batch(``, `null`, `{}`, `[1]`, `{"v":1`, `{"v":1} x`, ` {"v":1,"other":{"a":[]}} `)
	write(t, Config{Columns: []Column{{Name: "v", Type: "int8", Required: true}}, UnknownFields: "ignore"}, "", batch)
	if got := fixture.Verdicts(batch, nil); got != "reject reject reject reject reject reject ok" {
		t.Errorf("got %s: %v", got, batch.Marks())
	}
}

func TestManyRowsKeepTheirText(t *testing.T) {
	type row struct {
		ID   int64  `parquet:"id"`
		Text string `parquet:"text"`
	}
	var values []string
	var want []row
	for i := range 2 * valuesPerWrite {
		values, want = append(values, fmt.Sprintf(`{"id":%d,"text":"\t%d"}`, i, i)), append(want, row{int64(i), fmt.Sprint("\t", i)})
	}
	config := Config{Columns: []Column{{Name: "id", Type: "int64", Required: true}, {Name: "text", Type: "string", Required: true}}}
	data := write(t, config, "", fixture.Batch(values...))
	if got, err := parquet.Read[row](bytes.NewReader(data), int64(len(data))); err != nil || !slices.Equal(got, want) {
		t.Errorf("read back %d rows that differ: %v", len(got), err)
	}
}

func TestSchemasThatCannotBeWritten(t *testing.T) {
	number := &connectors.Schema{Type: connectors.TypeInt8}
	doubling := number
	for range 30 {
		doubling = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "a", Schema: doubling}, {Name: "b", Schema: doubling}}}
	}
	for want, schema := range map[string]*connectors.Schema{
		"more than 10000 columns": doubling,
		"metadata column":         {Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "_key", Schema: number}}},
	} {
		batch := fixture.Batch(`{}`)
		batch.Records[0].ValueSchema = schema
		if write(t, Config{Metadata: true}, "", batch); !strings.Contains(fmt.Sprint(batch.Marks()[0]), want) {
			t.Errorf("got %v, want %s", batch.Marks()[0], want)
		}
	}
}

func TestBadTypes(t *testing.T) {
	for _, kind := range []string{"", "int", "decimal", "decimal(12", "decimal(2,3)", "decimal(77,0)", "time(4)", "array", "array<>", "array(int8)",
		"map<string,int8>", "struct<>", "struct<a>", "struct<a:int8,a:int8>", "(", strings.Repeat("array<", 40) + "int8" + strings.Repeat(">", 40)} {
		if _, err := New(Config{Columns: []Column{{Name: "v", Type: kind}}}, "", ""); err == nil {
			t.Errorf("%q was accepted", kind)
		}
	}
}

func TestARecordTypedAnyIsStoredWhole(t *testing.T) {
	type row struct {
		Value []byte `parquet:"value,optional"`
	}
	const value = `{"z":9223372036854775808,"extra":[{}]}`
	batch := fixture.Batch(value)
	batch.Records[0].ValueSchema = &connectors.Schema{Type: connectors.TypeAny, Optional: true}
	data := write(t, Config{}, "", batch)
	if got, err := parquet.Read[row](bytes.NewReader(data), int64(len(data))); err != nil || len(got) != 1 || string(got[0].Value) != value {
		t.Errorf("read back %s: %v", got, err)
	}
}

func TestPortableTimesAreCutOnlyIfAsked(t *testing.T) {
	type row struct {
		At int64 `parquet:"at,timestamp(microsecond)"`
	}
	config := Config{Types: "portable", Columns: []Column{{Name: "at", Type: "timestamp(9)", Required: true}}}
	for _, want := range [][]row{{{1}}, {{1}, {-1}}} {
		batch := fixture.Batch(`{"at":"1970-01-01T00:00:00.000001000Z"}`, `{"at":"1969-12-31T23:59:59.999999999Z"}`)
		data := write(t, config, "", batch)
		if got, err := parquet.Read[row](bytes.NewReader(data), int64(len(data))); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		if !config.TruncateTimes && !strings.Contains(fmt.Sprint(batch.Marks()[1]), "parquet.truncate_times") {
			t.Errorf("no remedy in %v", batch.Marks()[1])
		}
		config.TruncateTimes = true
	}
}
