package transform

import (
	"strings"
	"testing"
)

func TestParseJSON(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, c := range []struct{ field, schema, in, want, wantSchema string }{
		{`a`, ``, `{"a":"\ufeff { \"n\": 1.10,\r\n \"s\": \"\\u00e9\" }\n","b":"{}"}`, `{"a":{"n":1.10,"s":"\u00e9"},"b":"{}"}`, ``},
		{`l.a`, ``, `{"l":[{"a":"[1, 2]"},{"a":"\"x\""},{"a":null},{"a":{"k":"1"}},{}]}`, `{"l":[{"a":[1,2]},{"a":"x"},{"a":null},{"a":{"k":"1"}},{}]}`, ``},
		{`a`, `{a: string, b: int8}`, `{"a":"9007199254740993","b":1}`, `{"a":9007199254740993,"b":1}`, `{a:any? b:int8}`},
		{`a`, `{a: date}`, `{"a":"2024-01-01"}`, `{"a":"2024-01-01"}`, `{a:date}`},
		{`a`, `{a: bytes}`, `{"a":"1234"}`, `error: field a: it holds bytes`, ``},
		{`""`, `string`, `"{\"a\": 1}"`, `{"a":1}`, ``},
		{`a`, ``, `{"a":""}`, `error: field a: cannot parse the string`, ``},
		{`a`, ``, `{"a":"1,\"admin\":true"}`, `error: cannot parse the string`, ``},
		{`a`, ``, `{"a":"{\"k\":1,\"k\":2}"}`, `error: cannot parse the string`, ``},
		{`a`, ``, `{"a":"` + nested(999) + `"}`, `{"a":` + nested(999) + `}`, ``},
		{`a`, ``, `{"a":"` + nested(1000) + `"}`, `error: deep`, ``},
	} {
		rec := record(c.in)
		if c.schema != "" {
			rec.ValueSchema = parseSchema(t, c.schema)
		}
		check(t, compile(t, `parse_json: {field: `+c.field+`}`).NewRunner(), &rec, c.want)
		got := ""
		if rec.ValueSchema != nil && !strings.HasPrefix(c.want, "error") {
			got = spell(rec.ValueSchema)
		}
		if got != c.wantSchema {
			t.Errorf("%s: the schema is %q, want %q", c.in, got, c.wantSchema)
		}
	}
}
