package avro

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/twmb/avro/ocf"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func newEncoder(t testing.TB, compression string, settings ...string) *columns.Encoder {
	t.Helper()
	config, _ := fixture.Config[columns.Config](t, settings...)
	encoder, err := New(config, compression, "")
	if err != nil {
		t.Fatal(err)
	}
	return encoder
}

func write(t testing.TB, encoder *columns.Encoder, batch *connectors.Batch) []byte {
	t.Helper()
	data, _, err := encoder.Encode(nil, batch, fixture.Indexes(batch))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read(t *testing.T, data []byte) (schema string, rows []any) {
	t.Helper()
	reader, err := ocf.NewReader(bytes.NewReader(data))
	for err == nil {
		var row any
		if err = reader.Decode(&row); err == nil {
			rows = append(rows, row)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return string(reader.Metadata()["avro.schema"]), rows
}

// The real test in package columns reads the same bytes with fastavro.
func TestGolden(t *testing.T) {
	settings, batch := fixture.EveryType()
	fixture.Golden(t, "testdata/every_type.v1.avro", write(t, newEncoder(t, "none", settings, `{"metadata":true}`), batch))
	if got := fixture.Verdicts(batch, nil); got != "ok reject ok ok" {
		t.Errorf("got %s: %v", got, batch.Marks())
	}
}

func TestBytesDoNotDependOnCuts(t *testing.T) {
	var values []string
	for i := range 300 {
		values = append(values, fmt.Sprintf(`{"text":%q,"n":%d}`, strings.Repeat(fmt.Sprint(i), 800), i))
	}
	for compression := range codecs {
		encoder, batch := newEncoder(t, compression, fixture.Columns("n:int8! text:string")), fixture.Batch(values[:128]...)
		batch.Records = append(fixture.Batch(values[128:]...).Records, append(batch.Records, batch.Records...)...)
		want := write(t, encoder, batch)
		if _, rows := read(t, want); len(rows) != 256 || bytes.Count(want, want[len(want)-16:]) < 3 {
			t.Errorf("%s: got %d rows, or only one block", compression, len(rows))
		}
		if !bytes.Equal(fixture.Stream(t, encoder, batch, 20), want) {
			t.Errorf("%s: pieces give other bytes", compression)
		}
	}
}

func TestMisfitsLeaveTheFileWhole(t *testing.T) {
	batch := fixture.Batch(`{"l":[1,"x"]}`, `{"l":{}}`, `{"l":[],"m":[]}`, `{}`, `{"l":[],"new":1}`, `{"l":[],"_offset":1}`, `[]`, `{"l":`, `null`, ` { "l" : [ 7 ] } `)
	_, rows := read(t, write(t, newEncoder(t, "", fixture.Columns("l:array<int8>! m:map<bool>"), `{"metadata":true}`), batch))
	if got := fixture.Verdicts(batch, nil); got != strings.Repeat("reject ", 9)+"ok" || len(rows) != 1 || !strings.Contains(fmt.Sprint(rows), "l:[7] m:<nil>") {
		t.Errorf("got %s, and the rows %v", got, rows)
	}
	if data := write(t, newEncoder(t, ""), fixture.Batch(`not JSON`)); data != nil {
		t.Errorf("a file with no rows has %d bytes", len(data))
	}
}

func TestNames(t *testing.T) {
	number := &connectors.Schema{Type: connectors.TypeInt32}
	point := &connectors.Schema{Type: connectors.TypeStruct, Name: "geo.Point", Fields: []connectors.Field{{Name: "x", Schema: number}}}
	batch := fixture.Batch(`{"a-b":1,"a_x2Db":2,"9é":3,"from":{"x":4},"to":{"x":5}}`)
	batch.Records[0].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Name: "shop.Trip", Optional: true, Fields: []connectors.Field{
		{Name: "a-b", Schema: number}, {Name: "a_x2Db", Schema: number}, {Name: "9é", Schema: number}, {Name: "from", Schema: point}, {Name: "to", Schema: point}}}
	schema, rows := read(t, write(t, newEncoder(t, ""), batch))
	if got := fmt.Sprint(rows); got != "[map[_9_xE9:3 a_x2Db:2 a_x2Db_2:1 from:map[x:4] to:map[x:5]]]" {
		t.Errorf("got %s", got)
	}
	for _, want := range []string{`"name":"shop.Trip"`, `"name":"geo.Point"`, `"name":"shop.Trip.to_record"`, `"holdfast.name":"9é"`} {
		if !strings.Contains(schema, want) {
			t.Errorf("%s lacks %s", schema, want)
		}
	}
}

func TestSchemasOtherThanPlainStructs(t *testing.T) {
	number := &connectors.Schema{Type: connectors.TypeInt8}
	doubling := number
	for range 30 {
		doubling = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "a", Schema: doubling}, {Name: "b", Schema: doubling}}}
	}
	for want, schema := range map[string]*connectors.Schema{
		"more than 10000 columns": doubling,
		"metadata column":         {Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "_key", Schema: number}}},
		"value:7":                 number,
	} {
		batch := fixture.Batch(`7`)
		batch.Records[0].ValueSchema = schema
		data := write(t, newEncoder(t, "", `{"metadata":true}`), batch)
		got := fmt.Sprint(batch.Marks())
		if data != nil {
			got = fmt.Sprint(read(t, data))
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
