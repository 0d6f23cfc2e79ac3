//go:build real

package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Each case is a JSON value and what the column then holds, or "!" and a phrase of the reason.
var valueCases = map[string][][2]string{
	"bigint": {{`9007199254740993`, "9007199254740993"}, {`-9223372036854775808`, "-9223372036854775808"}, {`1.0`, "1"}, {`12e2`, "1200"}, {`"42"`, "42"},
		{`9223372036854775808`, "!out of range"}, {`1.5`, "!whole"}, {`true`, "!not a number"}, {`""`, "!not a number"}, {`1e999999999`, "!out of range"}},
	"smallint":     {{`32767`, "32767"}, {`32768`, "!out of range"}},
	"numeric(5,2)": {{`0.05`, "0.05"}, {`1.500`, "1.50"}, {`"NaN"`, "NaN"}, {`0.005`, "!rounded"}, {`1e-3`, "!rounded"}, {`1000`, "!out of range"}, {`"B9A="`, "!not a number"}},
	"numeric":      {{`123456789012345678901234567890.000100`, "123456789012345678901234567890.000100"}, {`1e200000`, "!overflows"}},
	"cents":        {{`1.25`, "1.25"}, {`1.255`, "!rounded"}, {`-1`, "!cents_check"}},
	"cents[]":      {{`[1.25,null]`, "{1.25,NULL}"}, {`[1.255]`, "!rounded"}, {`"{1.255}"`, "!not an array"}},
	"money":        {{`1.25`, "$1.25"}, {`1.255`, "!rounded"}},
	"float8":       {{`0.1`, "0.1"}, {`0.10000000000000001`, "0.1"}, {`5e-324`, "5e-324"}, {`"-Infinity"`, "-Infinity"}, {`9007199254740993`, "!rounded"}, {`1e400`, "!out of range"}},
	"real":         {{`3.1415927`, "3.1415927"}, {`16777217`, "!rounded"}, {`3.141592653589793`, "!rounded"}},
	"boolean":      {{`true`, "true"}, {`0`, "false"}, {`2`, "!boolean"}},
	"text":         {{`""`, ""}, {`"\\N"`, `\N`}, {`"a\tb\r\n\\.\n'; --"`, "a\tb\r\n\\.\n'; --"}, {`"\ud83d\ude00"`, "😀"}, {`1.10`, "1.10"}, {`{"a":1}`, `{"a":1}`}, {`"a\u0000b"`, "!NUL"}, {`"\ud800"`, "!not valid JSON"}},
	"varchar(3)":   {{`"ééé"`, "ééé"}, {`"abcd"`, "!4 characters"}, {`"abc  "`, "!5 characters"}},
	"name":         {{`"` + strings.Repeat("n", 64) + `"`, "!64 bytes"}},
	"bit(3)":       {{`"101"`, "101"}, {`"1011"`, "!length"}},
	"bytea":        {{`"AP8="`, `\x00ff`}, {`""`, `\x`}, {`"no!"`, "!base64"}, {`1234`, "!base64"}},
	"json":         {{`{"a":"\u0000", "a":2}`, `{"a":"\u0000", "a":2}`}},
	"jsonb":        {{`{"n":9007199254740993}`, `{"n": 9007199254740993}`}, {`"s"`, `"s"`}, {`"\\u0000"`, `"\\u0000"`}, {`["\u0000"]`, "!\\u0000"}, {`[{"a":1,"a":2}]`, "!distinct"}, {strings.Repeat("[", 9000) + strings.Repeat("]", 9000), strings.Repeat("[", 9000) + strings.Repeat("]", 9000)}},
	"text[]":       {{`["a,b","\"\\","NULL",null,""]`, `{"a,b","\"\\","NULL",NULL,""}`}, {`[]`, "{}"}, {`[["a"],["b"]]`, "{{a},{b}}"}, {`[["a"],["b","c"]]`, "!malformed"}},
	"uuid":         {{`"123e4567-e89b-12d3-a456-426614174000"`, "123e4567-e89b-12d3-a456-426614174000"}, {`"x"`, "!uuid"}},
	"mood":         {{`"calm"`, "calm"}, {`"cross"`, "!enum"}},
	"tsquery":      {{`"a & b"`, "'a' & 'b'"}, {`"a b &"`, "!syntax"}},
	"date":         {{`"2024-02-29"`, "2024-02-29"}, {`"2024-02-29T00:00:00Z"`, "2024-02-29"}, {`"2024-02-29T01:00:00Z"`, "!time of day"}, {`"2023-02-29"`, "!out of range"}, {`"01/02/03"`, "!form"}, {`19782`, "!unit"}},
	"time":         {{`"23:59:59.012"`, "23:59:59.012"}, {`"23:59:59+01:00"`, "!zone"}, {`"2024-02-29T01:00:00"`, "!date"}},
	"interval":     {{`"PT1.5S"`, "00:00:01.5"}, {`"PT0.0000001S"`, "!rounded"}},
	"interval day": {{`"P1DT1H"`, "!cut"}},
	"timestamp(3)": {{`"2024-02-29T23:59:59.012000"`, "2024-02-29 23:59:59.012"}, {`"2024-03-01T01:00:00.05+05:30"`, "2024-02-29 19:30:00.05"}, {`"2024-02-29T23:59:59.0125Z"`, "!rounded"}, {`"2023-02-29T01:00:00-01"`, "!exists"}},
	"timestamptz":  {{`"2024-02-29T23:00:00-01:00"`, "2024-03-01 00:00:00+00"}, {`"2024-02-29 12:00"`, "2024-02-29 12:00:00+00"}, {`"2024-02-29"`, "2024-02-29 00:00:00+00"}, {`"2024-02-29T23:59:59.123456789Z"`, "!rounded"}, {`"now"`, "!form"}, {`"2016-12-31T23:59:60Z"`, "!form"}},
}

func TestRealValuesArriveExactlyOrAreRejected(t *testing.T) {
	d := newDatabase(t, "CREATE DOMAIN cents AS numeric(5,2) CHECK (VALUE >= 0); CREATE TYPE mood AS ENUM ('calm')")
	d.url += "&timezone=Asia/Tokyo&datestyle=SQL,DMY"
	s := d.open("")
	for sqlType, cases := range valueCases {
		d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (n int, v " + sqlType + ")")
		for n, c := range cases {
			// One row goes as a statement, and many by COPY.
			for _, count := range []int{1, minCopyRows} {
				batch := mustWrite(t, s, batchOf(slices.Repeat([]string{fmt.Sprintf(`{"n":%d,"v":%s}`, n, c[0])}, count)...))
				if reason, rejected := strings.CutPrefix(c[1], "!"); rejected {
					wantError(t, batch.Marks()[count-1], connectors.ClassReject, reason)
				}
			}
			want := 1 + minCopyRows
			if strings.HasPrefix(c[1], "!") {
				want = 0
			}
			var all, exact int
			var sample *string
			err := d.pool.QueryRow(t.Context(), "SELECT count(*), count(*) FILTER (WHERE v::text = $2), min(v::text) FROM t WHERE n = $1", n, c[1]).Scan(&all, &exact, &sample)
			if err != nil || all != want || exact != want {
				t.Errorf("%.60s into %s: %d rows, %d exact, want %d (%v): %s", c[0], sqlType, all, exact, want, err, d.query("SELECT DISTINCT left(v::text, 60) FROM t"))
			}
		}
	}
}

func TestRealRoundingOnRequest(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (k numeric(3,1) PRIMARY KEY, a numeric(3,1), b timestamptz(0), c int)")
	s := d.open(`"allow_rounding": true, "primary_key": {"from": "value", "fields": ["k"]}`)
	batch := mustWrite(t, s, batchOf(`{"k":1,"a":1.26,"b":"2024-01-01T00:00:00.7Z"}`, `{"k":2.01}`, `{"k":3,"c":1.5}`))
	wantRejects(t, batch, map[int]string{1: "rounded", 2: "whole"})
	d.want("TABLE t", `(1.0,1.3,"2024-01-01 00:00:01+00",)`)
}

func TestRealNullIsNotAbsent(t *testing.T) {
	d := newDatabase(t, "CREATE DOMAIN seven AS int DEFAULT 7; CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, a text DEFAULT 'd', b seven, c text)")
	var lines []string
	for _, line := range []string{`{"c":"x"}`, `{"a":null,"b":null}`, `{"a":""}`, `{}`} {
		lines = append(lines, slices.Repeat([]string{line}, 2*minCopyRows)...)
	}
	mustWrite(t, d.open(""), batchOf(append(lines, `{"a":null,"b":null}`, `{"c":"x"}`)...))
	d.want("SELECT a, b, c, count(*), min(id) FROM t GROUP BY 1, 2, 3 ORDER BY 5", `(d,7,x,33,1) (,,,33,33) ("",7,,32,65) (d,7,,32,97)`)
}

func TestRealSchemaTypesAStringsMeaning(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (word bytea, doc jsonb, amount numeric)")
	batch := batchOf(`{"word":"test","doc":"{\"a\":1}"}`, `{"amount":"1234"}`)
	for i := range batch.Records {
		batch.Records[i].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
			{Name: "word", Schema: &connectors.Schema{Type: connectors.TypeString}},
			{Name: "doc", Schema: &connectors.Schema{Type: connectors.TypeString, Name: debeziumJSON}},
			{Name: "amount", Schema: &connectors.Schema{Type: connectors.TypeBytes}},
		}}
	}
	wantRejects(t, mustWrite(t, d.open(""), batch), map[int]string{1: "binary"})
	d.want("SELECT convert_from(word, 'UTF8'), doc->'a' FROM t", "(test,1)")
}

func TestRealADecodedJSONColumnIsNotParsedTwice(t *testing.T) {
	d := newDatabase(t, "")
	batch := batchOf(`{"doc":"123"}`, `{"doc":"word"}`, `{"doc":"[1]"}`, `{"doc":[1]}`)
	for i := range batch.Records {
		batch.Records[i].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
			{Name: "doc", Schema: &connectors.Schema{Type: connectors.TypeAny, Name: debeziumJSON, Optional: true}},
		}}
	}
	wantRejects(t, mustWrite(t, d.open(`"create_tables": true`), batch), nil)
	d.want("SELECT jsonb_typeof(doc), doc #>> '{}' FROM t", "(string,123) (string,word) (string,[1]) (array,[1])")
}

func TestRealSettingsForTablesOfOtherSinks(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE orders (at timestamp, local timestamp, doc jsonb, day int, micros bigint)")
	s := d.open(`"schema": "nowhere", "qualified": true, "identifiers": "lower", "timestamp_zone": "America/New_York", "json_strings": "parse", "unknown_fields": "add_column"`)
	batch := batchOf(`{"at":"2023-11-14T22:13:20Z","local":"2023-11-14T22:13:20","doc":"{\"a\":1}","day":"1969-12-31","micros":"1969-12-31T23:59:59.999999","NewAt":"2023-07-01T04:00:00Z"}`, `{"doc":"text"}`, `{"doc":"123"}`)
	for i := range batch.Records {
		batch.Records[i].Topic = "server." + d.schema + ".ORDERS"
	}
	batch.Records[0].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
		{Name: "day", Schema: &connectors.Schema{Type: connectors.TypeDate}},
		{Name: "micros", Schema: &connectors.Schema{Type: connectors.TypeLocalTimestamp, Scale: 6}},
		{Name: "NewAt", Schema: &connectors.Schema{Type: connectors.TypeTimestamp, Scale: 3}},
	}}
	batch.Records[2].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
		{Name: "doc", Schema: &connectors.Schema{Type: connectors.TypeAny, Name: debeziumJSON}},
	}}
	wantRejects(t, mustWrite(t, s, batch), map[int]string{1: `column "doc"`})
	d.want("SELECT jsonb_typeof(doc) FROM orders WHERE at IS NULL", "(string)")
	d.want("SELECT at, local, doc->'a', day, micros, newat FROM orders WHERE at IS NOT NULL", `("2023-11-14 17:13:20","2023-11-14 22:13:20",1,-1,-1,"2023-07-01 00:00:00")`)
}

func TestRealDatesAndTimesShiftToAZone(t *testing.T) {
	for settings, want := range map[string]string{
		`"timestamp_zone": "America/New_York", "shift_to_zone": ["dates", "times"]`: "(2024-02-29,21:00:00.5,2024-03-01)",
		`"timestamp_zone": "America/New_York", "shift_to_zone": ["times"]`:          "(2024-03-01,21:00:00.5,2024-03-01)",
		`"timestamp_zone": "Asia/Seoul", "shift_to_zone": ["dates", "times"]`:       "(2024-03-01,11:00:00.5,2024-03-01)",
		`"timestamp_zone": "America/New_York"`:                                      "(2024-03-01,02:00:00.5,2024-03-01)",
	} {
		d := newDatabase(t, "CREATE TABLE t (day date, clock time, untyped date)")
		batch := batchOf(`{"day":"2024-03-01","clock":"02:00:00.500","untyped":"2024-03-01"}`)
		batch.Records[0].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
			{Name: "day", Schema: &connectors.Schema{Type: connectors.TypeDate}},
			{Name: "clock", Schema: &connectors.Schema{Type: connectors.TypeTime, Scale: 3}},
		}}
		wantRejects(t, mustWrite(t, d.open(settings), batch), nil)
		d.want("TABLE t", want)
	}
}

func TestRealExtremeTimes(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (day date, local timestamp, at timestamptz, clock time, span interval)")
	batch := batchOf(`{"day":"-0043-03-15","local":"+10000-01-01T00:00:00.000001","at":"0000-01-01T01:00:00+01:00","clock":"24:00:00.000000","span":"-838:59:59.000000"}`,
		`{"day":"-1-03-15"}`, `{"local":"+10000-01-01T00:00:00.0000001"}`)
	wantRejects(t, mustWrite(t, d.open(`"timestamp_zone": "Asia/Seoul"`), batch), map[int]string{1: "not a date", 2: "rounded"})
	d.want("TABLE t", `("0044-03-15 BC","10000-01-01 00:00:00.000001","0001-01-01 00:00:00+00 BC",24:00:00,-838:59:59)`)
}

func TestRealDebeziumsOwnFormsReachTheirColumns(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (span interval, flags bit(10), place point)")
	batch := batchOf(`{"span":90061000001,"flags":"Bg==","place":{"x":1.5,"y":-2,"srid":null}}`)
	batch.Records[0].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
		{Name: "span", Schema: &connectors.Schema{Type: connectors.TypeInt64, Name: "io.debezium.time.MicroDuration"}},
		{Name: "flags", Schema: &connectors.Schema{Type: connectors.TypeBytes, Name: "io.debezium.data.Bits"}},
		{Name: "place", Schema: &connectors.Schema{Type: connectors.TypeStruct, Name: "io.debezium.data.geometry.Point"}},
	}}
	wantRejects(t, mustWrite(t, d.open(""), batch), nil)
	d.want("TABLE t", `("1 day 01:01:01.000001",0000000110,"(1.5,-2)")`)
}
