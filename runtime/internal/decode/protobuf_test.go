package decode

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

const wireSchema = `syntax = "proto3";
message M {
  int32 n = 1;
  M child = 2;
  repeated uint32 list = 3;
  map<string, M> named = 4;
  oneof choice { string text = 5; M other = 6; }
}`

func TestProtobuf(t *testing.T) {
	m := func(n int, child, list, named, text, other string) string {
		return fmt.Sprintf(`{"n":%d,"child":%s,"list":[%s],"named":{%s},"text":%s,"other":%s}`, n, child, list, named, text, other)
	}
	only := func(n int, list string) string { return m(n, "null", list, "", "null", "null") }
	deep := []byte{}
	for range MaxDepth {
		deep = protowire.AppendBytes([]byte{0x12}, deep)
	}
	holding := func(file, typ string) string {
		return fmt.Sprintf(`syntax = "proto3"; import "%s.proto"; message M { %s v = 1; }`, file, typ)
	}
	const (
		proto2 = `syntax = "proto2"; message M { required int32 id = 1; optional int32 n = 2 [default = 5]; optional group G = 3 { optional bool ok = 4; } }`
		// As Confluent's registry prints a descriptor.
		printed = `syntax = "proto3"; package p; import "confluent/meta.proto"; option (undefined.custom) = 1;
			message M {
			  repeated .p.M.TagsEntry tags = 1 [(confluent.field_meta) = {doc: "d"}];
			  message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }
			}`
		nestedAfterMap = `syntax = "proto3"; message M { map<string, int32> m = 1; message N { int32 n = 1; } }`
	)
	for name, c := range map[string]struct{ schema, payload, want, problem string }{
		"the last scalar counts":  {wireSchema, "\x00\x08\x01\x08\x02", only(2, ""), ""},
		"packed and not, any way": {wireSchema, "\x00\x18\x01\x08\x09\x1a\x02\x02\x03\x1a\x00", only(9, "1,2,3"), ""},
		"messages merge":          {wireSchema, "\x00\x12\x02\x08\x01\x12\x02\x18\x02", m(0, only(1, "2"), "", "", "null", "null"), ""},
		"the last of a oneof":     {wireSchema, "\x00\x32\x02\x08\x01\x2a\x00\x32\x02\x18\x02", m(0, "null", "", "", "null", only(0, "2")), ""},
		"the last of a map's key": {wireSchema, "\x00\x22\x07\x0a\x01b\x12\x02\x08\x01\x22\x00\x22\x03\x0a\x01b", m(0, "null", "", `"":`+only(0, "")+`,"b":`+only(0, ""), "null", "null"), ""},
		"an index spelt out":      {wireSchema, "\x02\x00", only(0, ""), ""},
		"proto2":                  {proto2, "\x00\x08\x01\x1b\x20\x01\x1c", `{"id":1,"n":null,"g":{"ok":true}}`, ""},
		"editions":                {`edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`, "\x00", `{"a":null,"b":0}`, ""},
		"a printed descriptor":    {printed, "\x00\x0a\x05\x0a\x01a\x10\x01", `{"tags":{"a":1}}`, ""},
		"indexes with entries":    {nestedAfterMap, "\x04\x00\x02\x08\x01", `{"n":1}`, ""},
		"indexes without entries": {nestedAfterMap, "\x04\x00\x00\x08\x01", `{"n":1}`, ""},
		"names as written":        {`syntax = "proto3"; message M { int32 a_b = 1 [json_name = "x"]; repeated int32 cD = 2 [packed = false]; }`, "\x00", `{"a_b":0,"cD":[]}`, ""},
		"money":                   {holding("google/type/money", "google.type.Money"), "\x00\x0a\x02\x10\x01", `{"v":{"currency_code":"","units":1,"nanos":0}}`, ""},
		"a namesake":              {`syntax = "proto3"; package google.type; message Date { string iso = 1; }`, "\x00", `{"iso":""}`, ""},

		"an unknown field":  {wireSchema, "\x00\x12\x02\x38\x01", "", "at child: M has no field 7"},
		"a wrong wire type": {wireSchema, "\x00\x0a\x00", "", "at n: it was not written as the int32"},
		"a wide int32":      {wireSchema, "\x00\x08\x80\x80\x80\x80\x10", "", "too wide"},
		"truncated":         {wireSchema, "\x00\x2a\x05a", "", "ends too soon"},
		"invalid UTF-8":     {wireSchema, "\x00\x2a\x01\xff", "", "UTF-8"},
		"too deep":          {wireSchema, "\x00" + string(deep), "", "1000 levels"},
		"no such message":   {wireSchema, "\x02\x02", "", "message indexes"},
		"no indexes":        {wireSchema, "", "", "message indexes"},
		"required":          {proto2, "\x00", "", "at id: this required field is missing"},
		"a partial date":    {holding("google/type/date", "google.type.Date"), "\x00\x0a\x04\x10\x01\x18\x01", "", "not a whole, real date"},
		"not a decimal":     {holding("google/type/decimal", "google.type.Decimal"), "\x00\x0a\x03\x0a\x01x", "", "not a number"},
		"a missing import":  {holding("testdata/address", "common.Address"), "\x00", "", "not among its references"},
		"an invalid schema": {`message {`, "\x00", "", "cannot be used"},
	} {
		got, _, err := decodeWith(t, sr.TypeProtobuf, c.schema, c.payload)
		check(t, name, got, err, c.want, c.problem)
	}
}

// FuzzProtobufAgreesWithLibrary holds that bytes mean the same as the library's rewriting of them.
func FuzzProtobufAgreesWithLibrary(f *testing.F) {
	compiled, err := compileProtobuf(&source{Schema: sr.Schema{Schema: wireSchema}})
	if err != nil {
		f.Fatal(err)
	}
	decode := func(payload []byte) ([]byte, error) {
		var d Decoder
		d.out.reset(len(payload))
		json, _, err := compiled.decode(&d, frame{afterRef: append([]byte{0}, payload...)})
		return json, err
	}
	f.Add([]byte("\x32\x02\x08\x01\x2a\x00\x32\x02\x18\x02\x22\x07\x0a\x01b\x12\x02\x08\x01\x22\x00\x12\x04\x1a\x02\x02\x03\x12\x00"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		got, err := decode(payload)
		checkWellFormed(t, got, err)
		message := dynamicpb.NewMessage(compiled.(*protoCodec).file.Messages().Get(0))
		if err != nil || proto.Unmarshal(payload, message) != nil {
			return
		}
		rewritten, err := proto.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		if want, err := decode(rewritten); !bytes.Equal(got, want) {
			t.Fatalf("%q gave %s, but rewritten it gave %s, %v", payload, got, want, err)
		}
	})
}

func TestProtobufReferencesAsText(t *testing.T) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("common/address.proto", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: string(readFile(t, "testdata/address.proto"))})
	fake.SeedSchema("shop", 1, 2, sr.Schema{
		Type:       sr.TypeProtobuf,
		Schema:     string(readFile(t, "testdata/shop.proto")),
		References: []sr.SchemaReference{{Name: "address.proto", Subject: "common/address.proto", Version: 1}},
	})
	got, _, err := newDecoder(t, "protobuf", registry).Decode(t.Context(), framed(2, "\x00\x7a\x03\x0a\x01X"), nil, false)
	if err != nil || !strings.Contains(string(got), `"address":{"city":"X"}`) {
		t.Errorf("got %s, %v", got, err)
	}
}
