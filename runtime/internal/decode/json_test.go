package decode

import (
	"fmt"
	"strings"
	"testing"
)

const sampleJSON = `{"id":9007199254740993,"user":"user-48213","event":"checkout","amount":129.90,"currency":"EUR","ok":true,"tags":["web","promo"],"at":"2024-02-29T23:59:59.123Z","address":{"city":"Lisbon","zip":"1100-148"}}`

func wideObject(names int, last string) string {
	var b strings.Builder
	for i := range names {
		fmt.Fprintf(&b, `"k%d":0,`, i)
	}
	return fmt.Sprintf(`{%s%q:0}`, b.String(), last)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var jsonCases = []struct{ in, want, problem string }{
	{in: sampleJSON, want: sampleJSON},
	{in: " { \"a b\" : [ 1 ,\t2.50 ] ,\r\n \"c\" : { } } \n", want: `{"a b":[1,2.50],"c":{}}`},
	{in: `[-0, 0.0010, 1E+400, 123456789012345678901234567890]`, want: `[-0,0.0010,1E+400,123456789012345678901234567890]`},
	{in: `"a\u0000b \ud83d\uDE00 é \/"`, want: `"a\u0000b \ud83d\uDE00 é \/"`},
	{in: "\uFEFF{}", want: `{}`},
	{in: `null`, want: `null`},
	{in: `{"a":{"a":1},"b":{"a":1},"\u0063":1}`, want: `{"a":{"a":1},"b":{"a":1},"\u0063":1}`},
	{in: wideObject(200, "x"), want: wideObject(200, "x")},
	{in: nested(MaxDepth), want: nested(MaxDepth)},
	{in: nested(MaxDepth + 1), problem: "more than 1000 levels"},
	{in: ``, problem: "empty"},
	{in: ` `, problem: "not JSON"},
	{in: `{"a":1,"b":{},"a":2}`, problem: `key "a" twice`},
	{in: `{"a":1,"\u0061":2}`, problem: `key "a" twice`},
	{in: wideObject(63, "k0"), problem: `key "k0" twice`},
	{in: wideObject(64, "k0"), problem: `key "k0" twice`},
	{in: wideObject(200, "k150"), problem: `key "k150" twice`},
	{in: `{"a":1}{"a":2}`, problem: "at byte 7"},
	{in: `[1,]`, problem: "not JSON"},
	{in: `[1 2]`, problem: "not JSON"},
	{in: `01`, problem: "not JSON"},
	{in: `1.e1`, problem: "not JSON"},
	{in: `NaN`, problem: "not JSON"},
	{in: `"\ud800"`, problem: "surrogate"},
	{in: "\"long enough \xff to be read by words\"", problem: "UTF-8"},
	{in: "\"long enough \n to be read by words\"", problem: "not JSON"},
	{in: "\x00\x00\x00\x00\x01{}", problem: "json_schema"},
}

func TestJSON(t *testing.T) {
	d := newDecoder(t, "json", nil)
	for _, c := range jsonCases {
		got, schema, err := d.Decode(t.Context(), []byte(c.in), nil, false)
		check(t, clip(c.in), got, err, c.want, c.problem)
		if schema != nil {
			t.Errorf("%s has a schema", c.in)
		}
	}
}

func TestCompactJSONIsNotCopied(t *testing.T) {
	data := []byte(sampleJSON)
	got, _, err := newDecoder(t, "json", nil).Decode(t.Context(), data, nil, false)
	if err != nil || &got[0] != &data[0] {
		t.Errorf("got a copy, or the error %v", err)
	}
}
