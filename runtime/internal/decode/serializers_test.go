package decode

import (
	"encoding/base64"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestAvroBytesAtTheTopHaveNoLength(t *testing.T) {
	const (
		decimal = `{"type":"bytes","logicalType":"decimal","precision":10,"scale":0}`
		big     = `{"type":"bytes","logicalType":"big-decimal"}`
	)
	for name, c := range map[string]struct{ schema, payload, want, problem string }{
		"bytes":                       {`"bytes"`, "\x02\x05", `"AgU="`, ""},
		"no bytes":                    {`"bytes"`, "", `""`, ""},
		"a decimal":                   {decimal, "\x02\x05", "517", ""},
		"a negative decimal":          {decimal, "\xff", "-1", ""},
		"an empty decimal":            {decimal, "", "", "no bytes"},
		"Connect's decimal":           {`{"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}`, "\x02\x05", "5.17", ""},
		"a big-decimal":               {big, "\x04\x04\xd2\x06", "1.234", ""},
		"a big-decimal with a length": {big, "\x08\x04\x04\xd2\x06", "1.234", ""},
		"a union has the length":      {`["null",` + decimal + `]`, "\x02\x02\x05", "5", ""},
		"a fixed has its size":        {`{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4}`, "\x02\x05\x00", "", "left over"},
	} {
		got, _, err := decodeWith(t, sr.TypeAvro, c.schema, c.payload)
		check(t, name, got, err, c.want, c.problem)
	}
}

func TestProtobufIndexesCountTheMessagesThatTheSchemaSpellsOut(t *testing.T) {
	const (
		events  = `message Created { string id = 1; } message Deleted { string reason = 1; }`
		written = `syntax = "proto3"; package p; message Outer { map<string, string> m = 1; ` + events + ` }`
		printed = `syntax = "proto3"; message Outer { repeated MEntry m = 1;
			message MEntry { option map_entry = true; string key = 1; string value = 2; } ` + events + ` }`
		deeper  = `syntax = "proto3"; message A { map<string, A> a = 1; message Other {} message B { map<string, A> b = 1; ` + events + ` } }`
		grouped = `syntax = "proto2"; message Outer { optional group G = 1 { optional string g = 1; } message Created { optional string id = 1; } }`
		unlike  = `syntax = "proto3"; message Outer { map<string, string> m = 1; message Created { string id = 1; } message Counted { int32 n = 1; } }`

		created, deleted = `{"id":"d"}`, `{"reason":"d"}`
	)
	compiled, err := compileProtobuf(&source{Schema: sr.Schema{Schema: written}})
	if err != nil {
		t.Fatal(err)
	}
	binary, err := proto.Marshal(protodesc.ToFileDescriptorProto(compiled.(*protoCodec).file))
	if err != nil {
		t.Fatal(err)
	}
	descriptor := base64.StdEncoding.EncodeToString(binary)

	for name, c := range map[string]struct{ schema, indexes, want, problem string }{
		"Java, the first":                 {written, "\x04\x00\x00", created, ""},
		"Java, the second":                {written, "\x04\x00\x02", deleted, ""},
		"Java, at each level":             {deeper, "\x06\x00\x02\x02", deleted, ""},
		"Java, after a group":             {grouped, "\x04\x00\x00", created, ""},
		"Java, with entries spelt out":    {printed, "\x04\x00\x02", created, ""},
		"Python":                          {descriptor, "\x04\x00\x02", created, ""},
		"Go, past the last in the text":   {written, "\x04\x00\x04", deleted, ""},
		"Go, where Java's does not fit":   {unlike, "\x04\x00\x02", created, ""},
		"no message by either count":      {written, "\x04\x00\x06", "", "message indexes"},
		"a descriptor has only one count": {descriptor, "\x04\x00\x06", "", "message indexes"},
	} {
		got, _, err := decodeWith(t, sr.TypeProtobuf, c.schema, c.indexes+"\x0a\x01d")
		check(t, name, got, err, c.want, c.problem)
	}
	got, _, err := decodeWith(t, sr.TypeProtobuf, unlike, "\x04\x00\x02\x10\x01")
	check(t, "fits neither", got, err, "", "Outer.Counted has no field 2")
}

func TestAProtobufSchemaMayOnlyPassOnAnImport(t *testing.T) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("events", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package p;
		message Outer { map<string, string> m = 1; message Created { string id = 1; } message Deleted { string reason = 1; } }`})
	fake.SeedSchema("topic-value", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import public "events.proto";`,
		References: []sr.SchemaReference{{Name: "events.proto", Subject: "events", Version: 1}},
	})
	got, _, err := newDecoder(t, "protobuf", registry).Decode(t.Context(), framed(2, "\x04\x00\x02\x0a\x01d"), nil, false)
	check(t, "the import's message", got, err, `{"reason":"d"}`, "")
}

func TestOnlyTheLastSchemaHeaderCounts(t *testing.T) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("int", 1, 1, intSchema)
	fake.SeedSchema("bytes", 1, 2, sr.Schema{Schema: `"bytes"`})
	stale := connectors.Header{Key: "__value_schema_id", Value: framed(2, "")}
	d := newDecoder(t, "avro", registry)
	got, _, err := d.Decode(t.Context(), []byte{2}, []connectors.Header{stale, {Key: stale.Key, Value: framed(1, "")}}, false)
	check(t, "another id", got, err, "1", "")
	got, _, err = d.Decode(t.Context(), framed(1, "\x02"), []connectors.Header{stale, {Key: stale.Key}}, false)
	check(t, "a null", got, err, "1", "")
}
