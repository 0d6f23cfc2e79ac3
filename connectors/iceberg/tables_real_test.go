//go:build real

package iceberg

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func (l *lake) expectColumns(want string) {
	l.t.Helper()
	var columns []string
	for _, column := range must(l.metadata("t").Schema()).Fields() {
		columns = append(columns, fmt.Sprintf("%s %s", column.Name, column.Type))
	}
	if got := strings.Join(columns, "; "); got != want {
		l.t.Errorf("the columns are\n%s\nwant\n%s", got, want)
	}
}

func typed(schema string, batch *connectors.Batch) *connectors.Batch {
	var parsed connectors.Schema
	if err := json.Unmarshal([]byte(schema), &parsed); err != nil {
		panic(err)
	}
	for i := range batch.Records {
		batch.Records[i].ValueSchema, batch.Records[i].ValueJSON = &parsed, true
	}
	return batch
}

func TestRealEveryTypeWithItsExtremes(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	var fields, want []string
	var low, high []string
	for i, c := range [][5]string{
		{`"bool"`, `false`, `true`, "boolean", "False True"},
		{`"int8"`, `-128`, `127`, "int", "-128 127"},
		{`"int32"`, `-2147483648`, `2147483647`, "int", "-2147483648 2147483647"},
		{`"int64"`, `-9223372036854775808`, `9223372036854775807`, "long", "-9223372036854775808 9223372036854775807"},
		{`"float32"`, `"-Infinity"`, `3.4028235e38`, "float", "-inf 3.4028234663852886e+38"},
		{`"float64"`, `5e-324`, `"NaN"`, "double", "5e-324 nan"},
		{`"decimal","precision":9,"scale":2`, `-9999999.99`, `0.05`, "decimal(9, 2)", "-9999999.99 0.05"},
		{`"decimal","precision":18,"scale":0`, `-999999999999999999`, `128`, "decimal(18, 0)", "-999999999999999999 128"},
		{`"decimal","scale":1`, `-` + strings.Repeat("9", 37) + `.9`, `0.1`, "decimal(38, 1)", "-" + strings.Repeat("9", 37) + ".9 0.1"},
		{`"decimal","precision":50,"scale":-1`, `-1.50`, strings.Repeat("9", 50), "string", "-1.50 " + strings.Repeat("9", 50)},
		{`"string"`, `""`, `"é\u0000😀"`, "string", " é\x00😀"},
		{`"bytes"`, `""`, `"/wA="`, "binary", `b'' b'\xff\x00'`},
		{`"uuid"`, `"00000000-0000-0000-0000-000000000000"`, `"ffffffff-ffff-ffff-ffff-ffffffffffff"`, "uuid", "00000000-0000-0000-0000-000000000000 ffffffff-ffff-ffff-ffff-ffffffffffff"},
		{`"date"`, `"0001-01-01"`, `"9999-12-31"`, "date", "0001-01-01 9999-12-31"},
		{`"time","scale":6`, `"00:00:00"`, `"23:59:59.999999"`, "time", "00:00:00 23:59:59.999999"},
		{`"timestamp","scale":9`, `"1969-12-31T23:59:59.999999000Z"`, `"9999-12-31T23:59:59.999999Z"`, "timestamptz", "1969-12-31 23:59:59.999999+00:00 9999-12-31 23:59:59.999999+00:00"},
		{`"local_timestamp","scale":3`, `"0001-01-01T00:00:00"`, `"2024-02-29T23:59:59.123"`, "timestamp", "0001-01-01 00:00:00 2024-02-29 23:59:59.123000"},
		{`"any"`, `{"a":[1]}`, `"text"`, "string", `{"a":[1]} text`},
		{`"array","items":{"type":"int64"}`, `[]`, `[1,null]`, "list<long>", "[] [1, None]"},
		{`"map","items":{"type":"date"}`, `{}`, `{"k":"2024-02-29"}`, "map<string, date>", "[] [('k', datetime.date(2024, 2, 29))]"},
	} {
		fields = append(fields, fmt.Sprintf(`{"name":"c%d","schema":{"type":%s}}`, i, c[0]))
		low, high = append(low, fmt.Sprintf(`"c%d":%s`, i, c[1])), append(high, fmt.Sprintf(`"c%d":%s`, i, c[2]))
		want = append(want, c[3]+" "+c[4]+" None")
	}
	object := func(members []string) string { return "{" + strings.Join(members, ",") + "}" }
	fixture.Write(t, l.open(), typed(`{"type":"struct","fields":[`+strings.Join(fields, ",")+`]}`, fixture.Batch(
		object(low), object(high), `{}`, `{"c3":9223372036854775808}`, `{"c6":0.001}`, `{"c15":"2024-01-01T00:00:00.0000001Z"}`, `[]`, `null`,
	)), "ok ok ok reject reject reject reject reject")
	// The manifest's bounds must be the values, as pyiceberg serializes them.
	l.python(`
rows = t.scan().to_arrow()
for f in t.schema().fields: print(f.field_type, *rows[f.name].to_pylist())
from pyiceberg.conversions import from_bytes, to_bytes
[file] = [task.file for task in t.scan().plan_files()]
for f in t.schema().select(*"c0 c2 c3 c4 c6 c7 c8 c10 c11 c12 c13 c14 c15 c16".split()).fields:
    bounds = [file.lower_bounds[f.field_id], file.upper_bounds[f.field_id]]
    assert bounds == [to_bytes(f.field_type, v) for v in rows[f.name].to_pylist()[:2]], (f, bounds)
    assert (file.value_counts[f.field_id], file.null_value_counts[f.field_id]) == (3, 1), f
f = t.schema().find_field("c5")
assert (file.nan_value_counts[f.field_id], from_bytes(f.field_type, file.upper_bounds[f.field_id])) == (1, 5e-324)`, strings.Join(want, "\n"))
}

func TestRealPartitionsAreThoseThatPyIcebergComputes(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.post("", `{"name":"t","properties":{"commit.manifest.min-count-to-merge":"2"},"schema":`+schemaJSON([]string{
		"id long", "at timestamptz", "local timestamp", "on date", "the-name string", "price decimal(9,2)", "u uuid", "b binary", "flag boolean", "clock time", "f fixed[2]", "x double", "g fixed[3]",
	})+`}`)
	partition := func(id int, terms ...string) {
		var fields []string
		for i, term := range terms {
			source, transform, _ := strings.Cut(term, " ")
			fields = append(fields, fmt.Sprintf(`{"source-id":%s,"field-id":%d,"name":"p-%d-%d","transform":%q}`, source, 1000+100*id+i, id, i, transform))
		}
		l.update("t", fmt.Sprintf(`{"action":"add-spec","spec":{"spec-id":%d,"fields":[%s]}},{"action":"set-default-spec","spec-id":-1}`, id, strings.Join(fields, ",")))
	}
	s := l.open()
	write := func() {
		for range 3 { // so that manifests are merged too
			fixture.Write(t, s, fixture.Batch(
				`{"id":-1,"at":"1969-12-31T23:59:59.999999Z","local":"1969-12-31T23:00:00","on":"1969-12-31","the-name":"../é/ü","price":-10.65,"u":"f79c3e09-677c-4bbd-a479-3f349cb785e7","b":"AAEC","flag":false,"clock":"22:31:08","f":"AAE=","x":-0.5,"g":"/wAA"}`,
				`{"id":34,"at":"2024-03-01T00:30:00+01:00","local":"2017-11-16T22:31:08","on":"2017-11-16","the-name":"","price":14.2,"b":"","flag":true}`,
				`{}`, `{"at":"yesterday"}`, `{"id":`,
			), "ok ok ok reject reject")
		}
	}
	partition(1, "1 bucket[16]", "2 hour", "3 month", "4 year", "5 truncate[4]", "6 truncate[50]", "7 bucket[5]", "8 truncate[2]", "9 void")
	write()
	partition(2, "1 truncate[10]", "2 day", "3 bucket[9]", "4 bucket[9]", "5 bucket[9]", "6 bucket[9]", "8 bucket[9]", "10 bucket[9]", "11 bucket[9]")
	write()
	partition(3, "1 identity", "2 identity", "3 identity", "4 identity", "5 identity", "6 identity", "7 identity", "8 identity", "9 identity", "10 identity", "11 identity", "12 identity", "13 identity")
	write()
	l.python(`
import pyarrow.parquet as pq, uuid
from collections import Counter
from pyiceberg.partitioning import partition_record_value
plain = lambda v: v.bytes if isinstance(v, uuid.UUID) else v
specs = Counter()
for task in t.scan().plan_files():
    [row] = pq.read_table(task.file.file_path[7:]).to_pylist()
    specs[task.file.spec_id] += 1
    for i, field in enumerate(t.specs()[task.file.spec_id].fields):
        column = t.schema().find_field(field.source_id)
        value = row[column.name]
        if value is not None and str(column.field_type) != "uuid": value = partition_record_value(field, value, t.schema())
        want = field.transform.transform(column.field_type)(value)
        assert plain(task.file.partition[i]) == plain(want), (field, task.file.partition[i], want)
print(sorted(specs.items()), len(t.current_snapshot().manifests(t.io)))
for wanted in "id == 34", "at < '1970-01-01T00:00:00+00:00'", "price == -10.65":
    print(len(t.scan(row_filter=wanted).plan_files()), len(t.scan(row_filter=wanted, selected_fields=("id",)).to_arrow()))`,
		"[(1, 9), (2, 9), (3, 9)] 6\n9 9\n9 9\n9 9")
}

func TestRealNewTableIsPartitionedByEventTime(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	s := l.open(`{"metadata":true,"partition_by":["day(event.at)","hour(_timestamp)","_kafka_partition","the-kind"]}`)
	batch := fixture.Keyed(`k={"id":1,"the-kind":"a","event":{"at":"2020-01-01T12:00:00Z"}}`, `l={"id":2,"event":{"at":"2020-01-02T12:00:00Z"}}`, `m={"id":3,"event":{"at":"soon"}}`)
	batch.Records[1].Timestamp = time.Time{}
	fixture.Write(t, s, batch, "ok ok reject")
	for id := 4; id < 7; id++ {
		fixture.Write(t, s, fixture.Batch(fmt.Sprintf(`{"id":%d}`, id)), "ok")
	}
	l.python(`
print([(f.name, str(f.transform)) for f in t.spec().fields])
for wanted in "id == 1", "event.at >= '2020-01-02T00:00:00+00:00'", "id == 5":
    [task] = t.scan(row_filter=wanted).plan_files()
    print(*(task.file.partition[i] for i in range(3)))
print(*t.scan(row_filter="id == 1", selected_fields=("_topic", "_offset", "_timestamp", "_key")).to_arrow().to_pylist()[0].values())`, `
[('event.at_day', 'day'), ('_timestamp_hour', 'hour'), ('_kafka_partition', 'identity'), ('the-kind', 'identity')]
18262 474791 3
18263 None 3
None 474791 3
orders 10 2024-02-29 23:59:59.123000+00:00 b'k'`)
}

func TestRealColumnsFollowSchemalessJSON(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	s := l.open(`{"unknown_fields":"add_column"}`)
	fixture.Write(t, s, fixture.Batch(
		`{"id":1,"price":1,"later":null,"tags":[],"user":{"name":"a"}}`, ` { "id": 2, "price": 1.5, "tags": [7] } `, `{"id":"x","junk":1}`, `{"ID":3}`, `{"":3}`, `{"_deleted":true}`, `text`,
	), "ok ok reject reject reject reject reject")
	l.expectColumns("id long; price double; tags list<long>; user struct<6: name: optional string>")
	fixture.Write(t, s, fixture.Batch(
		`{"id":3,"later":true,"user":{"age":9007199254740993},"big":18446744073709551616,"items":[{"a":1},{"b":"x"}],"empty":{}}`, `{"id":4.5}`, `{"price":9007199254740993}`,
	), "ok reject reject")
	l.python(`
for row in sorted(t.scan().to_arrow().to_pylist(), key=lambda r: r["id"]): print(json.dumps({k: v for k, v in row.items() if v is not None}, default=str))`, `
{"id": 1, "price": 1.0, "tags": [], "user": {"name": "a", "age": null}}
{"id": 2, "price": 1.5, "tags": [7]}
{"id": 3, "user": {"name": null, "age": 9007199254740993}, "later": true, "big": "18446744073709551616", "items": [{"a": 1, "b": null}, {"a": null, "b": "x"}], "empty": "{}"}`)
	l.expectNoOrphans(s)
}

func TestRealColumnsChangeOnlyWhenAllowed(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.post("", `{"name":"t","properties":{"commit.manifest.min-count-to-merge":"2"},"schema":`+schemaJSON([]string{"id int", "x float", "price decimal(4,2)"})+
		`,"partition-spec":{"spec-id":0,"fields":[{"source-id":1,"field-id":1000,"name":"id","transform":"identity"},{"source-id":3,"field-id":1001,"name":"price","transform":"identity"}]}}`)
	batch := func() *connectors.Batch {
		return typed(`{"type":"struct","fields":[{"name":"price","schema":{"type":"decimal","precision":12,"scale":2}},{"name":"on","schema":{"type":"date"}}]}`,
			fixture.Batch(`{"id":1,"x":0.5,"price":-1.5}`, `{"id":4294967296,"x":0.123456789012,"price":123.45}`, `{"id":3,"on":"2024-02-29"}`, `{"price":0.001}`))
	}
	fixture.Write(t, l.open(), batch(), "ok reject reject reject")
	fixture.Write(t, l.open(`{"unknown_fields":"ignore"}`), batch(), "ok reject ok reject")
	l.expectColumns("id int; x float; price decimal(4, 2)")
	fixture.Write(t, l.open(`{"widen_columns":true}`), batch(), "ok ok reject reject")
	fixture.Write(t, l.open(`{"unknown_fields":"add_column"}`), batch(), "ok ok ok reject")
	l.expectColumns("id long; x double; price decimal(12, 2); on date")
	l.python(`print(len(t.current_snapshot().manifests(t.io)), len(t.scan(row_filter="price == -1.50").to_arrow()), *t.scan(row_filter="id > 5").to_arrow().to_pylist()[0].values())`,
		"2 4 4294967296 0.123456789012 123.45 None")
}

func TestRealWorkersAddColumnsSideBySide(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	var writers sync.WaitGroup
	for id := range 4 {
		s := l.open(`{"unknown_fields":"add_column"}`)
		writers.Go(func() { deliver(t, s, fixture.Batch(fmt.Sprintf(`{"id":%d,"c%[1]d":%[1]d}`, id))) })
	}
	writers.Wait()
	l.python(`print([row[f"c{row['id']}"] - row["id"] for row in t.scan().to_arrow().to_pylist()])`, "[0, 0, 0, 0]")
}

func TestRealSinkNoticesWhatOthersChange(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	strict, lenient := l.open(), l.open(`{"unknown_fields":"ignore"}`)
	deliver(t, strict, sealed("a", 0))
	deliver(t, lenient, sealed("a", 1))
	l.alter("t", "id long", "n long")
	l.update("t", fmt.Sprintf(`{"action":"set-snapshot-ref","ref-name":"main","type":"branch","snapshot-id":%d,"min-snapshots-to-keep":7}`, *l.metadata("t").HeadID()))
	deliver(t, strict, fixture.Batch(`{"n":1}`))
	deliver(t, lenient, fixture.Batch(`{"n":2}`))
	sum := int64(0)
	for _, row := range rowsOf[struct {
		N int64 `parquet:"n,optional"`
	}](l, "t") {
		sum += row.N
	}
	if keep := l.metadata("t").Refs["main"].MinSnapshots; sum != 3 || keep == nil {
		t.Errorf("the new column sums to %d, and the branch keeps %v", sum, keep)
	}
	l.drop("t")
	deliver(t, lenient, sealed("a", 2))
	deliver(t, strict, sealed("a", 3))
	l.expectIDs("t", 2, 3)
}

func TestRealLargeBatchInPiecesMakesOneFileForEachPartition(t *testing.T) {
	t.Parallel()
	l := newLake(t, testenv.S3Lake(t))
	s := l.open(`{"partition_by":["part"],"table_properties":{"write.parquet.compression-codec":"uncompressed"}}`)
	// Four large partitions cannot be open together, and the small ones are more than may be.
	var values []string
	const records, small = 1200, 40
	for id := range records {
		part, text := id/2%4, strings.Repeat(rand.Text(), 3000)
		if id%2 == 1 {
			part, text = 4+id/2%small, ""
		}
		values = append(values, fmt.Sprintf(`{"id":%d,"part":%d,"text":%q}`, id, part, text))
	}
	batch := fixture.Sealed(fixture.Batch(append(values, `{"id":"x","part":3}`, `{"id":"x","part":43}`)...))
	if err := sinktest.WritePieces(t.Context(), s, batch, 50); err != nil || len(batch.Marks()) != 2 || batch.Marks()[records] == nil || batch.Marks()[records+1] == nil {
		t.Fatalf("got %v and the marks %v", err, batch.Marks())
	}
	if batch.LargestStored() < 10<<20 {
		t.Errorf("the largest file has %d bytes", batch.LargestStored())
	}
	l.python(`print(len(t.scan().plan_files()), sorted(t.scan(selected_fields=("id",)).to_arrow()["id"].to_pylist()) == list(range(1200)), len(t.scan(row_filter="part == 3").to_arrow()))`,
		"44 True 150")
}
