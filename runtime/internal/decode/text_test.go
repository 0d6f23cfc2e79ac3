package decode

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

// The fixture's records were written by real serializers.
func TestWhatIsDecodedCanBeTypedBack(t *testing.T) {
	fixture, registry := loadFixture(t)
	typed := 0
	for _, r := range fixture.Records {
		d := newDecoder(t, r.Format, registry)
		json, schema, err := d.Decode(t.Context(), r.Data, r.Headers, false)
		if err != nil || json == nil {
			continue
		}
		want := string(json)
		got, gotSchema, err := d.DecodeText(t.Context(), Text{Value: []byte(want)}, r.Data, r.Headers)
		if typed++; err != nil || string(got) != want || gotSchema != schema {
			t.Errorf("%s: %v\n got %s\nwant %s", r.Name, err, got, want)
		}
	}
	if typed < 10 {
		t.Fatalf("only %d records were tried", typed)
	}
}

func TestTypedValuesAreMadeExactOrRefused(t *testing.T) {
	const (
		money  = `{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`
		millis = `{"type":"long","logicalType":"timestamp-millis"}`
		order  = `{"type":"record","name":"o","fields":[{"name":"id","type":"int"},{"name":"note","type":["null","string"]}]}`
	)
	for _, c := range []struct{ schema, typed, want string }{
		{order, "{\n  \"id\": 7\n}", `{"id":7,"note":null}`},
		{order, `{"note":"a","id":7}`, `{"id":7,"note":"a"}`},
		{order, `{"note":"a"}`, "at id: this required field is missing"},
		{order, `{"id":7,"notes":"a"}`, "at notes: the schema has no such field"},
		{order, `{"id":null}`, "at id: found null where the schema calls for a number"},
		{order, `{"id":2147483648}`, "at id: not a whole number that an int32 can hold"},
		{`["int",` + order + `]`, `{"id":7}`, `{"id":7,"note":null}`},
		{`{"type":"map","values":{"type":"array","items":` + money + `}}`, `{"a":[1.5,-2,0.100],"b":[]}`, `{"a":[1.50,-2.00,0.10],"b":[]}`},
		{money, `1.005`, "has more than the schema's 2 digits after the point"},
		{money, `1000`, "has more than the schema's 5 digits"},
		{money, `1e2`, "write a decimal with every digit, and no exponent"},
		{millis, `"2024-03-01T01:00:00+02:00"`, `"2024-02-29T23:00:00.000Z"`},
		{millis, `"2024-03-01T01:00:00.0001Z"`, "has more than the schema's 3 digits after the point"},
		{millis, `"2024-03-01T01:00:00.0000000001Z"`, "has more than the schema's 3 digits after the point"},
		{millis, `"2024-03-01 01:00"`, "not a timestamp, such as 2024-02-29T23:59:59Z"},
		{`{"type":"int","logicalType":"date"}`, `"2023-02-29"`, "not a date, such as 2024-02-29"},
		{`"float"`, `1e39`, "too large for a float32"},
		{`"bytes"`, `"hello"`, "bytes are written in padded base64"},
	} {
		fake, registry := newRegistry(t)
		fake.SeedSchema("s", 1, 1, sr.Schema{Type: sr.TypeAvro, Schema: c.schema})
		json, _, err := newDecoder(t, "avro", registry).DecodeText(t.Context(), Text{Value: []byte(c.typed), SchemaID: 1}, []byte("not Avro"), nil)
		got := string(json)
		if err != nil {
			got = strings.TrimPrefix(err.Error(), "avro with schema 1: ")
		}
		if got != c.want {
			t.Errorf("%s gave %s, want %s", c.typed, got, c.want)
		}
	}
}

func TestTypedIntegers(t *testing.T) {
	d := newDecoder(t, "int16", nil)
	if json, _, err := d.DecodeText(t.Context(), Text{Value: []byte(" -300")}, nil, nil); string(json) != "-300" {
		t.Errorf("got %s, %v", json, err)
	}
	if json, _, err := d.DecodeText(t.Context(), Text{Value: []byte("32768")}, nil, nil); err == nil {
		t.Errorf("got %s", json)
	}
}
