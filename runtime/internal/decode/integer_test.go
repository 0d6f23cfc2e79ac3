package decode

import (
	"strings"
	"testing"
)

func TestBinaryIntegers(t *testing.T) {
	for _, c := range []struct{ format, data, want string }{
		{"int16", "\x80\x00", "-32768"},
		{"int16", "\x00\xff", "255"},
		{"int32", "\xff\xff\xff\xff", "-1"},
		{"int32", "\x7f\xff\xff\xff", "2147483647"},
		{"int64", "\x00\x20\x00\x00\x00\x00\x00\x01", "9007199254740993"},
		{"int64", "\x80\x00\x00\x00\x00\x00\x00\x00", "-9223372036854775808"},
		{"int64", "\x00\x00\x00\x07", "its length is 4, and Java's LongSerializer writes 8 bytes; try the format int32"},
		{"int64", "1234", "it looks like a number in text, which the format json or string reads"},
		{"int32", "", "its length is 0, and Java's IntegerSerializer writes 4 bytes; set the format that the producer writes"},
	} {
		decoder, err := New(c.format, nil)
		if err != nil {
			t.Fatal(err)
		}
		json, schema, err := decoder.Decode(t.Context(), []byte(c.data), nil, true)
		if err != nil && !strings.HasSuffix(err.Error(), c.want) || err == nil && (string(json) != c.want || string(schema.Type) != c.format) {
			t.Errorf("%s of %q: got %s, %v, %v; want %s", c.format, c.data, json, schema, err, c.want)
		}
		if json, _, err := decoder.Decode(t.Context(), nil, nil, true); json != nil || err != nil {
			t.Errorf("a null became %q, %v", json, err)
		}
	}
}
