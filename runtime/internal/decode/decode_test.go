package decode

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func newDecoder(t testing.TB, format string, registry *Registry) *Decoder {
	t.Helper()
	d, err := New(format, registry)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// check wants the JSON or, if problem is set, a dead letter whose cause contains it.
func check(t testing.TB, name string, got []byte, err error, want, problem string) {
	t.Helper()
	switch {
	case problem == "" && (err != nil || string(got) != want):
		t.Errorf("%s:\n got %s, %v\nwant %s", name, got, err, want)
	case problem != "" && (err == nil || !strings.Contains(err.Error(), problem) || IsOutage(err) || IsFatal(err)):
		t.Errorf("%s: got %s, %v; want a dead letter about %q", name, clip(string(got)), err, problem)
	}
}

func TestNew(t *testing.T) {
	if d, err := New("bytes", nil); d != nil || err != nil {
		t.Errorf("bytes gave %v, %v", d, err)
	}
	if r, err := NewRegistry(nil); r != nil || err != nil {
		t.Errorf("no registry gave %v, %v", r, err)
	}
	for format, problem := range map[string]string{"avro": "kafka.schema_registry.url", "xml": "unknown format"} {
		_, err := New(format, nil)
		check(t, format, nil, err, "", problem)
	}
}

func TestTombstonesStayTombstones(t *testing.T) {
	for _, format := range []string{"string", "json", "connect_json", "avro", "protobuf", "json_schema"} {
		got, schema, err := newDecoder(t, format, new(Registry)).Decode(t.Context(), nil, nil, false)
		if got != nil || schema != nil || err != nil {
			t.Errorf("%s gave %q, %v, %v", format, got, schema, err)
		}
	}
}

func TestString(t *testing.T) {
	d := newDecoder(t, "string", nil)
	for in, want := range map[string]string{"": `""`, "null": `"null"`, "é<\"\\\n\x00": `"é<\"\\\n\u0000"`} {
		got, schema, err := d.Decode(t.Context(), []byte(in), nil, true)
		check(t, in, got, err, want, "")
		if schema.Type != connectors.TypeString {
			t.Errorf("the type is %s", schema.Type)
		}
	}
	got, _, err := d.Decode(t.Context(), []byte("caf\xe9"), nil, false)
	check(t, "Latin-1", got, err, "", "UTF-8")
}
