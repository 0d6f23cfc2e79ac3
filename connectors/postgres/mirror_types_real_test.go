//go:build real

package postgres

import (
	"fmt"
	"strings"
	"testing"
)

// typeCase is a column as schemaOf takes it, the type that it must get, and pairs of a value in
// an event and in PostgreSQL's text.
type typeCase struct {
	column, sqlType string
	values          []string
}

func propagated(name string) string {
	return ` "parameters":{"__debezium.source.column.type":"` + name + `"}`
}

var postgresTypes = []typeCase{
	{"boolean", "boolean", []string{"true", "t"}},
	{"int16", "smallint", []string{"-32768", "-32768"}},
	{"int64", "bigint", []string{"9223372036854775807", "9223372036854775807"}},
	{"float", "real", []string{"1.4E-45", "1e-45", `"NaN"`, "NaN", "3.4028235E38", "3.4028235e+38"}},
	{"double", "double precision", []string{"4.9E-324", "5e-324", `"-Infinity"`, "-Infinity", "2.0E-3", "0.002"}},
	{decimalOf + `{"scale":"3","connect.decimal.precision":"30"}`, "numeric(30,3)", []string{`"/w=="`, "-0.001", `"AQAAAAAAAAAA"`, "18446744073709551.616", `"AA=="`, "0.000", "1.5", "1.500"}},
	{"struct:data.VariableScaleDecimal", "numeric", []string{`{"scale":2,"value":"gA=="}`, "-1.28", `{"scale":-2,"value":"AQ=="}`, "100"}},
	{"string", "text", []string{`""`, "", `"NULL \"é\" \\ \n"`, "NULL \"é\" \\ \n"}},
	{"bytes", "bytea", []string{`"AP8="`, `\x00ff`, `""`, `\x`}},
	{`bytes:data.Bits "parameters":{"length":"10"}`, "bit(10)", []string{`"AQI="`, "1000000001", `""`, "0000000000"}},
	{`bytes:data.Bits "parameters":{"length":"2147483647"}`, "bit varying", []string{`"BQ=="`, "101"}},
	{"int32:time.Date", "date", []string{
		"19782", "2024-02-29", "-719163", "0001-12-31 BC", "2932897", "10000-01-01", "2145042905", "5874897-12-31",
		"-2147472692", "infinity", "-2147472691", "-infinity", "-622191234", "infinity", "-625821272", "-infinity", "2146033979", "infinity",
	}},
	{"int32:time.Time", "time(3) without time zone", []string{"86400000", "24:00:00", "1", "00:00:00.001"}},
	{"int64:time.MicroTime", "time without time zone", []string{"86400000000", "24:00:00", "86399999999", "23:59:59.999999"}},
	{"string:time.ZonedTime", "time with time zone", []string{`"10:15:30.5Z"`, "10:15:30.5+00"}},
	{"int64:time.Timestamp", "timestamp(3) without time zone", []string{"-1", "1969-12-31 23:59:59.999", "9223372036825200", "infinity", "-9223372036832400", "-infinity"}},
	{"int64:time.MicroTimestamp", "timestamp without time zone", []string{
		"253402300800000001", "10000-01-01 00:00:00.000001", "-210866803200000000", "4714-11-24 00:00:00 BC", "9223372036825200000", "infinity", "-9223372036832400000", "-infinity",
		"9223372036854775807", "infinity", "-9223372036854775808", "-infinity",
	}},
	{"string:time.ZonedTimestamp", "timestamp with time zone", []string{
		`"2024-02-29T23:59:59.000001+01:00"`, "2024-02-29 22:59:59.000001+00", `"+294276-02-29T00:00:00Z"`, "294276-02-29 00:00:00+00",
		`"-0043-03-15T12:00:00Z"`, "0044-03-15 12:00:00+00 BC", `"-infinity"`, "-infinity", `"+292269055-12-02T23:00:00.000000Z"`, "-infinity",
	}},
	{"int64:time.MicroDuration", "interval", []string{"90061000001", "1 day 01:01:01.000001", "-90061000001", "-1 days -01:01:01.000001"}},
	{"string:time.Interval", "interval", []string{`"P1Y2M-3DT4H5M6.78S"`, "1 year 2 mons -3 days +04:05:06.78"}},
	{"string:data.Json", "jsonb", []string{`"null"`, "null", `"\"a\""`, `"a"`, `"{\"a\": 1.10}"`, `{"a": 1.10}`}},
	{"string:data.Json" + propagated("JSON"), "json", []string{`"{\"a\":1,  \"a\":\"\\u0000\"}"`, `{"a":1,  "a":"\u0000"}`}},
	{"string:data.Json" + propagated("HSTORE"), "public.hstore", []string{`"{\"a\\\"\":null}"`, `"a\""=>NULL`, `"{}"`, ""}},
	{"string:data.Uuid", "uuid", []string{`"123e4567-e89b-12d3-a456-426614174000"`, "123e4567-e89b-12d3-a456-426614174000"}},
	{"string:data.Xml", "xml", []string{`"<a/>"`, "<a/>"}},
	{"string:data.Enum", "text", []string{`"red"`, "red"}},
	{"string:data.Ltree", "public.ltree", []string{`"a.b"`, "a.b"}},
	{"string:data.Tsvector", "tsvector", []string{`"'a':1"`, "'a':1"}},
	{"string" + propagated("INET"), "inet", []string{`"10.0.0.1/8"`, "10.0.0.1/8"}},
	{"string" + propagated("INT4RANGE"), "int4range", []string{`"[1,5)"`, "[1,5)"}},
	{decimalOf + `{"scale":"2","__debezium.source.column.type":"MONEY"}`, "money", []string{`"/w=="`, "-$0.01"}},
	{"struct:data.geometry.Point", "point", []string{`{"x":1.5,"y":-1.0E10,"wkb":"","srid":null}`, "(1.5,-10000000000)"}},
	{"struct:data.geometry.Circle", "circle", []string{`{"center":{"x":1.0,"y":2.0},"radius":3.0}`, "<(1,2),3>"}},
	{"struct:data.geometry.Line", "line", []string{`{"a":1.0,"b":2.0,"c":3.0}`, "{1,2,3}"}},
	{"struct:data.geometry.Geometry", "path", []string{
		`{"wkb":"AQIAAAACAAAAAAAAAAAA8D8AAAAAAAAAQAAAAAAAAAhAAAAAAAAAEEA=","extensions":{"type":"path","closed":"false"}}`, "[(1,2),(3,4)]",
	}},
	{"struct:data.geometry.Geometry", "jsonb", []string{`{"wkb":"AQ==","srid":4326}`, `{"wkb": "AQ==", "srid": 4326}`}},
	{"string[]", "text[]", []string{`["NULL",null,"{\"\\"]`, `{"NULL",NULL,"{\"\\"}`, "[]", "{}"}},
	{"string[]" + propagated("_CIDR"), "cidr[]", []string{`["10.0.0.0/8"]`, "{10.0.0.0/8}"}},
	{"int32[]:time.Date", "date[]", []string{"[0,-719163]", `{1970-01-01,"0001-12-31 BC"}`}},
	{"string[]:data.Json", "jsonb[]", []string{`["[1]","null",null]`, `{[1],"null",NULL}`}},
	{"bytes[]", "bytea[]", []string{`["AP8="]`, `{"\\x00ff"}`}},
}

var mySQLTypes = []typeCase{
	{"int8", "smallint", []string{"-128", "-128"}},
	{"int32:time.Year", "integer", []string{"2155", "2155"}},
	{"int64:time.MicroTime", "interval", []string{"-3020399000000", "-838:59:59"}},
	{"int64:time.Timestamp", "timestamp(0) without time zone", []string{"253402300799000", "9999-12-31 23:59:59"}},
	{"string:data.EnumSet", "text", []string{`"a,b"`, "a,b", standIn, strings.Trim(standIn, `"`)}},
}

// checkTypes has a column for each case, and a row for each value.
func checkTypes(t *testing.T, d *database, src *source, cases []typeCase) {
	var definitions []string
	for i, c := range cases {
		src.columns, definitions = append(src.columns, fmt.Sprintf("c%d %s", i, c.column)), append(definitions, fmt.Sprintf("c%d %s", i, c.sqlType))
	}
	if src.plain {
		d.exec("CREATE TABLE " + src.table + " (id int PRIMARY KEY, " + strings.Join(definitions, ", ") + ")")
	}
	s := d.open(asMirror)
	for row := range 9 {
		values := []string{fmt.Sprint(row)}
		for _, c := range cases {
			values = append(values, c.values[2*row%len(c.values)])
		}
		deliver(t, s, src.event("c", values...))
	}
	for i, c := range cases {
		var sqlType string
		var texts []string
		err := d.pool.QueryRow(t.Context(), fmt.Sprintf(`SELECT array_agg(format('%%s', c%d) ORDER BY id),
			(SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attname = 'c%[1]d') FROM %[2]s`, i, src.table)).Scan(&texts, &sqlType)
		if want := strings.NewReplacer("(3) ", " ", "(0) ", " ").Replace(c.sqlType); err != nil || !src.plain && sqlType != want {
			t.Fatalf("%s: the column is %s: %v", c.column, sqlType, err)
		}
		for row, text := range texts {
			if pair := c.values[2*row%len(c.values):]; text != pair[1] {
				t.Errorf("%s: %s became %s, want %s", c.column, pair[0], text, pair[1])
			}
		}
	}
}

func TestRealMirrorTypes(t *testing.T) {
	d := newDatabase(t, "CREATE EXTENSION IF NOT EXISTS hstore SCHEMA public; CREATE EXTENSION IF NOT EXISTS ltree SCHEMA public")
	d.url += "&timezone=Asia/Seoul&datestyle=SQL,DMY"
	for _, plain := range []bool{false, true} {
		postgres, mySQL := newSource(fmt.Sprint("postgres_", plain), "id int32"), newSource(fmt.Sprint("mysql_", plain), "id int32")
		postgres.plain, mySQL.plain, mySQL.mySQL = plain, plain, true
		checkTypes(t, d, postgres, postgresTypes)
		checkTypes(t, d, mySQL, mySQLTypes)
	}
	unsigned := newSource("unsigned", "id int32")
	unsigned.mySQL = true
	checkTypes(t, d, unsigned, []typeCase{{"int64" + propagated("BIGINT UNSIGNED"), "numeric(20,0)", []string{"-1", "18446744073709551615"}}})
}

func TestRealMirrorRejectsWhatItWouldHaveToGuessOrAlter(t *testing.T) {
	d := newDatabase(t, "")
	s := d.open(asMirror)
	for i, c := range []struct{ column, sqlType, value, want string }{
		{"", "timestamp", "1700000000000", "milliseconds or microseconds"},
		{"", "timestamptz", "1700000000000", "milliseconds or microseconds"},
		{"", "numeric", `"Dw=="`, "needs its scale"},
		{"", "numeric(8,0)", `"1234"`, "a number or base64"},
		{"int64", "timestamp", "1", "plain number"},
		{"int64:time.MicroTimestamp", "timestamp(3)", "1", "rounded"},
		{"int64:time.MicroTimestamp", "timestamp", "9223372036854775000", "beyond"},
		{"int64:time.MicroTime", "time", "90000000000", "out of range"},
		{"string:data.Json", "jsonb", `"{\"a\":1,\"a\":2}"`, "use a json column"},
		{"string", "char(2)", `"ab "`, "widen the column"},
		{"struct:data.geometry.Point", "point", `{"x":1,"y":2,"srid":4326}`, "SRID"},
	} {
		src := newSource(fmt.Sprint("t", i), "id int32", "c "+c.column)
		src.plain, src.mySQL = c.column == "", true
		d.exec("CREATE TABLE " + src.table + " (id int PRIMARY KEY, c " + c.sqlType + ")")
		wantRejects(t, mustWrite(t, s, live(src.event("c", "1", c.value))), map[int]string{0: c.want})
	}
}
