package typed

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

func field(json string, kind connectors.Type) Field {
	record := connectors.Record{Value: []byte(json), ValueJSON: true}
	if kind != "" {
		record.ValueSchema = &connectors.Schema{Type: kind}
	}
	return Value(record)
}

var getters = map[string]func(Field) (any, error){
	"int":   func(f Field) (any, error) { return f.Int64() },
	"float": func(f Field) (any, error) { return f.Float64() },
	"bool":  func(f Field) (any, error) { return f.Bool() },
	"text":  func(f Field) (any, error) { return f.Text() },
	"bytes": func(f Field) (any, error) { return f.Bytes() },
	"clock": func(f Field) (any, error) { return f.TimeOfDay() },
	"json":  func(f Field) (any, error) { json, err := f.JSON(); return string(json), err },
	"time":  func(f Field) (any, error) { at, err := f.Time(); return at.Format(time.RFC3339Nano), err },
	"decimal": func(f Field) (any, error) {
		unscaled, scale, err := f.Decimal()
		return fmt.Sprint(unscaled, " ", scale), err
	},
}

func TestAGetterIsExactOrRefuses(t *testing.T) {
	for _, c := range []struct {
		getter, json string
		kind         connectors.Type
		want         string
	}{
		{"int", `-9223372036854775808`, "", "-9223372036854775808"},
		{"int", `1.0e3`, "", "1000"},
		{"int", `9223372036854775808`, "", "value: it is out of range"},
		{"int", `9007199254740993.5`, "", "value: it has a fraction"},
		{"int", `"1"`, "", "value: it is not a number"},
		{"int", `null`, "", "value: it is null or absent"},
		{"float", `0.1`, "", "0.1"},
		{"float", `0.1`, connectors.TypeFloat32, "0.10000000149011612"},
		{"float", `"-Infinity"`, "", "-Inf"},
		{"float", `"NaN"`, "", "NaN"},
		{"float", `"1"`, "", "value: it is not a number"},
		{"float", `1e999`, "", "value: it is out of range"},
		{"decimal", `-0.0010`, "", "-10 4"},
		{"decimal", `0.00`, "", "0 2"},
		{"decimal", `0e999999999999`, "", "0 0"},
		{"decimal", `15e2`, "", "1500 0"},
		{"decimal", `1.5E-3`, "", "15 4"},
		{"decimal", `18446744073709551615.000000000000000000001`, "", "18446744073709551615000000000000000000001 21"},
		{"decimal", `1e999999999`, "", "value: it has more than 150000 digits before or after the point"},
		{"decimal", `0e-999999999`, "", "value: it has more than 150000 digits before or after the point"},
		{"decimal", `"AQ=="`, "", "value: it is not a number"},
		{"bool", `false`, "", "false"},
		{"bool", `true`, "", "true"},
		{"bool", `1`, "", "value: it is neither true nor false"},
		{"text", `"a\u0000\"\ud83d\ude00"`, "", "a\x00\"😀"},
		{"text", `12`, "", "value: it is not a string"},
		{"json", `{"a":[1.0]}`, "", `{"a":[1.0]}`},
		{"bytes", `"\/wA="`, connectors.TypeBytes, "[255 0]"},
		{"bytes", `"abcd"`, connectors.TypeString, "value: its type is string, not bytes"},
		{"bytes", `"/wA"`, "", "value: it is not padded base64"},
		{"time", `"9999-12-31T23:59:59.999999999+05:30"`, "", "9999-12-31T23:59:59.999999999+05:30"},
		{"time", `"2024-02-29T23:59:59.123"`, "", "2024-02-29T23:59:59.123Z"},
		{"time", `"0000-01-01"`, "", "0000-01-01T00:00:00Z"},
		{"time", `"2024-02-29T00:00:00.123456789000Z"`, "", "2024-02-29T00:00:00.123456789Z"},
		{"time", `"2024-02-29T00:00:00.123456789001Z"`, "", "value: it is finer than a nanosecond"},
		{"time", `"2023-02-29"`, "", "value: it is not a timestamp or a date, as in 2024-02-29T23:59:59Z"},
		{"time", `1700000000`, "", "value: it is not a string"},
		{"clock", `"23:59:59.999999999"`, "", "23h59m59.999999999s"},
		{"clock", `"24:00:00"`, "", "value: it is not a time of day, as in 23:59:59"},
	} {
		got, err := getters[c.getter](field(c.json, c.kind))
		if class, _ := connectors.Classify(err); class == connectors.ClassReject {
			got = err
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s of %s: got %v (%v), want %s", c.getter, c.json, got, err, c.want)
		}
	}
}

func TestFindingAField(t *testing.T) {
	blobs := &connectors.Schema{Type: connectors.TypeArray, Items: &connectors.Schema{Type: connectors.TypeBytes}}
	key := Key(connectors.Record{Key: []byte(`{"a.b":["",7],"private":1}`), KeyJSON: true, KeySchema: &connectors.Schema{Type: connectors.TypeMap, Items: blobs}})
	items, err := key.Get("a.b").Items()
	if err != nil || len(items) != 2 || items[0].Type() != connectors.TypeBytes {
		t.Fatalf("got %v, %v", items, err)
	}
	if empty, err := items[0].Bytes(); empty == nil || err != nil {
		t.Errorf("empty bytes are %#v, %v", empty, err)
	}
	for _, null := range []Field{key.Get("a").Get("b"), Value(connectors.Record{}).Get("a"), field("null", "").Get("a"), {}} {
		if items, err := null.Items(); !null.IsNull() || items != nil || err != nil {
			t.Errorf("%+v is not null", null)
		}
	}

	var last Field
	fields, _ := key.Fields()
	for _, last = range fields {
	}
	for want, f := range map[string]Field{
		"key.a.b[1]: it is not a string":                              items[1],
		"key.a.b: it is not an object":                                key.Get("a.b").Get("c").Get("d"),
		"key.*: it is not a string":                                   last,
		"value: it was not decoded; set the connector's value.format": Value(connectors.Record{Value: []byte(`{"a":"b"}`)}).Get("a"),
	} {
		if _, err := f.Text(); f.IsNull() || fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := key.Items(); !strings.Contains(fmt.Sprint(err), "not an array") {
		t.Errorf("got %v", err)
	}
}

func FuzzNoGetterPanics(f *testing.F) {
	for _, seed := range []string{``, `"`, `{"a":`, `[1,`, `-.e`, `{"a":[1e5,"b"]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, json string) {
		whole := field(json, "")
		items, _ := whole.Items()
		for _, part := range append(items, whole, whole.Get("a")) {
			for name, getter := range getters {
				_, err := getter(part)
				if class, _ := connectors.Classify(err); err != nil && class != connectors.ClassReject {
					t.Errorf("%s: %v is not a rejection", name, err)
				}
			}
		}
	})
}
