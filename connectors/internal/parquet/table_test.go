package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/decimal"
)

func writeTable(t *testing.T, fields []Field, values ...string) ([]byte, Stats, []error) {
	t.Helper()
	table, err := NewTable(fields, TableOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	var refusals []error
	writer, checker := table.NewWriter(&out), table.NewChecker()
	for _, r := range fixture.Batch(values...).Records {
		refusal, err := writer.Write(&r)
		if checked := checker.Check(&r); err != nil || fmt.Sprint(checked) != fmt.Sprint(refusal) {
			t.Fatalf("%s: Write says %v, %v, but Check says %v", r.Value, refusal, err, checked)
		}
		refusals = append(refusals, refusal)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), writer.Stats(), refusals
}

func TestTableBounds(t *testing.T) {
	for _, c := range []struct {
		field              Field
		values, want, last string
	}{
		{Field{Type: "bool"}, `true false`, "00..01", "false"},
		{Field{Type: "int32"}, `1 -2`, "feffffff..01000000", "-2"},
		{Field{Type: "timestamp"}, `"1970-01-01T00:00:00.000258Z"`, "0201000000000000..0201000000000000", "258"},
		{Field{Type: "float32"}, `"NaN" 0 -0.0`, "00000080..00000000 and 1 NaN", "-0"},
		{Field{Type: "float64"}, `"NaN"`, ".. and 1 NaN", "NaN"},
		{Field{Type: "decimal", Precision: 9, Scale: 2}, `1.28 -1.28`, "80..0080", "-128"},
		{Field{Type: "decimal", Precision: 38}, `5 -1 -300`, "fed4..05", "-300"},
		{Field{Type: "bytes", Length: 2}, `"/wA=" "AAE="`, "0001..ff00", "[0 1]"},
		{Field{Type: "bytes"}, `"Af////////////////////8="`, "01" + strings.Repeat("ff", 15) + "..02", "[1" + strings.Repeat(" 255", 16) + "]"},
		{Field{Type: "string"}, `"" "` + strings.Repeat("é", 99) + `" "b"`, ".." + strings.Repeat("c3a9", 15) + "c3aa", "b"},
		{Field{Type: "string", Lenient: true}, `"a" [1]`, "5b315d..61", "[1]"},
	} {
		c.field.Name, c.field.ID, c.field.Optional = "v", 7, true
		values, last := []string{`{}`}, ""
		for last = range strings.FieldsSeq(c.values) {
			values = append(values, `{"v":`+last+`}`)
		}
		_, stats, refusals := writeTable(t, []Field{c.field}, values...)
		column := stats.Columns[0]
		got := fmt.Sprintf("%x..%x", column.Lower, column.Upper)
		if column.NaNs > 0 {
			got += fmt.Sprintf(" and %d NaN", column.NaNs)
		}
		if got != c.want || column.ID != 7 || column.Nulls != 1 || column.Values != int64(len(values)) {
			t.Errorf("%s %s: got %s in %+v, with %v", c.field.Type, c.values, got, column, refusals)
		}
		if got, err := NewConverter(c.field, false)([]byte(last)); err != nil || fmt.Sprint(got) != c.last {
			t.Errorf("%s %s converts to %v, %v", c.field.Type, last, got, err)
		}
	}
}

func TestTableIDsAndRefusals(t *testing.T) {
	data, stats, refusals := writeTable(t, []Field{
		{Name: "_timestamp", ID: 9, Type: connectors.TypeTimestamp, Metadata: true},
		{Name: "list", ID: 1, Type: "array", Optional: true, Items: &Field{ID: 2, Type: "struct", Fields: []Field{{Name: "n", ID: 3, Type: "int32"}}}},
		{Name: "map", ID: 4, Type: "map", Optional: true, Key: &Field{ID: 5, Type: "int64"}, Items: &Field{ID: 6, Type: "string"}},
	}, `{"list":[{"n":1},{"n":2,"new":null}],"map":{"1":"a"}}`, `{"list":[{"n":1e10}]}`, `{"list":[{"n":1,"new":1}]}`,
		`{"map":{"1":"a","1.0":"b"}}`, `{"map":{"x":"a"}}`, `{"_timestamp":1}`)

	var ids []string
	for _, element := range open(t, data).Metadata().Schema {
		ids = append(ids, fmt.Sprint(element.Name, "=", element.FieldID))
	}
	if got := strings.Join(ids, " "); got != "table=0 list=1 list=0 element=2 n=3 map=4 key_value=0 key=5 value=6 _timestamp=9" {
		t.Errorf("got the ids %s", got)
	}
	var unknown *FieldError
	if refusals[0] != nil || !errors.Is(refusals[1], decimal.ErrRange) || !errors.As(refusals[2], &unknown) || !unknown.Unknown || unknown.Path != "list[].new" {
		t.Errorf("got the refusals %q", refusals)
	}
	if first, last := stats.Columns[0], stats.Columns[3]; stats.Rows != 1 || stats.Size != int64(len(data)) || fmt.Sprint(stats.SplitOffsets) != "[4]" ||
		first.ID != 3 || first.Values != 2 || first.Lower != nil || last.ID != 9 || fmt.Sprintf("%x", last.Lower) != "383e8e0e8e120600" {
		t.Errorf("got %+v, with %x", stats, last.Lower)
	}
}

// The writer passes rows on in batches. Bounds must span them, and leave out what a refused record had before its fault.
func TestTableBoundsSpanManyRows(t *testing.T) {
	fields := []Field{
		{Name: "n", Type: "int64", Optional: true}, {Name: "x", Type: "float64", Optional: true}, {Name: "s", Type: "string", Optional: true},
		{Name: "list", Type: "array", Optional: true, Items: &Field{Type: "float64"}},
	}
	values := slices.Repeat([]string{`{}`, `{"n":5,"x":"NaN","s":"m","list":["NaN",1]}`, `{"n":99,"x":9,"s":"zz","list":["NaN",true]}`}, 100)
	values[30], values[150], values[153], values[270] = `{"n":7,"x":0}`, `{"s":"b","x":0}`, `{"x":-0.0}`, `{"n":2,"s":"y"}`
	_, stats, _ := writeTable(t, fields, values...)
	var got []string
	for _, c := range stats.Columns {
		got = append(got, fmt.Sprintf("%x..%x %d %d %d", c.Lower, c.Upper, c.Values, c.Nulls, c.NaNs))
	}
	want := []string{"0200000000000000..0700000000000000 200 98 0", "0000000000000080..0000000000000000 200 97 100", "62..79 200 98 0", ".. 300 100 100"}
	if stats.Rows != 200 || !slices.Equal(got, want) {
		t.Errorf("got %d rows with %q, want %q", stats.Rows, got, want)
	}
}

func BenchmarkTable(b *testing.B) {
	fields := []Field{
		{Name: "id", Type: "int64"}, {Name: "at", Type: "timestamp"}, {Name: "customer", Type: "string"}, {Name: "country", Type: "string"},
		{Name: "status", Type: "string"}, {Name: "items", Type: "int64"}, {Name: "total", Type: "float64"}, {Name: "paid", Type: "bool"}, {Name: "note", Type: "string"},
	}
	for i := range fields {
		fields[i].Optional = true
	}
	table, err := NewTable(fields, TableOptions{Compression: "zstd"})
	if err != nil {
		b.Fatal(err)
	}
	random, records := rand.New(rand.NewPCG(1, 2)), make([]connectors.Record, 50_000)
	for i := range records {
		records[i] = connectors.Record{ValueJSON: true, Value: fmt.Appendf(nil,
			`{"id":%d,"at":"2024-05-06T07:08:%02d.%03dZ","customer":"customer-%d","country":%q,"status":%q,"items":%d,"total":%d.25,"paid":true,"note":"order %x is on its way to you"}`,
			i, i/1000, i%1000, random.IntN(100_000), []string{"DE", "FR", "JP", "US"}[random.IntN(4)], []string{"placed", "shipped", "returned"}[random.IntN(3)],
			random.IntN(9), random.IntN(500), random.Uint64())}
	}
	writer := table.NewWriter(io.Discard)
	for i := 0; b.Loop(); i++ {
		if refusal, err := writer.Write(&records[i%len(records)]); refusal != nil || err != nil {
			b.Fatal(refusal, err)
		}
	}
}

func TestTableRefusesBadJSON(t *testing.T) {
	table, err := NewTable([]Field{{Name: "n", Type: "int64"}}, TableOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []connectors.Record{{Value: []byte(`{"n":1`)}, {ValueJSON: true}, {Value: []byte(`{"n":1,"n":2}`), ValueJSON: true}} {
		if table.NewChecker().Check(&r) == nil {
			t.Errorf("%q is accepted", r.Value)
		}
	}
}
