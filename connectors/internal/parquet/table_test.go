package parquet

import (
	"bytes"
	"errors"
	"fmt"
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
