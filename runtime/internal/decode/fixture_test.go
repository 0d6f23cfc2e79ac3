package decode

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	connectRecordsFile  = "testdata/connect_records.tsv"
	registryRecordsFile = "testdata/registry_records.json"
)

type registryFixture struct {
	Schemas []sr.SubjectSchema `json:"schemas"`
	Records []struct {
		Name    string              `json:"name"`
		Format  string              `json:"format"`
		IsKey   bool                `json:"is_key,omitempty"`
		Data    []byte              `json:"data"`
		Headers []connectors.Header `json:"headers,omitempty"`
		Want    string              `json:"want"`
	} `json:"records"`
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func connect(t testing.TB, cfg config.SchemaRegistry) *Registry {
	t.Helper()
	registry, err := NewRegistry(&cfg)
	if err != nil {
		t.Fatal(err)
	}
	return registry
}

func newRegistry(t testing.TB) (*srfake.Registry, *Registry) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	return fake, connect(t, config.SchemaRegistry{URL: fake.URL()})
}

func loadFixture(t testing.TB) (registryFixture, *Registry) {
	var fixture registryFixture
	if err := json.Unmarshal(readFile(t, registryRecordsFile), &fixture); err != nil {
		t.Fatal(err)
	}
	fake, registry := newRegistry(t)
	for _, s := range fixture.Schemas {
		fake.SeedSchema(s.Subject, s.Version, s.ID, s.Schema)
	}
	return fixture, registry
}

func framed(id int, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), payload...)
}

// decodeWith registers one schema, and decodes one payload by it.
func decodeWith(t *testing.T, typ sr.SchemaType, schema, payload string) ([]byte, *connectors.Schema, error) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("s", 1, 1, sr.Schema{Type: typ, Schema: schema})
	return newDecoder(t, formatOf(typ), registry).Decode(t.Context(), framed(1, payload), nil, false)
}

// describe writes a schema on one line, with ? after what is optional.
func describe(s *connectors.Schema) string {
	if s == nil {
		return "none"
	}
	text := string(s.Type)
	switch {
	case s.Type == connectors.TypeStruct:
		var fields []string
		for _, f := range s.Fields {
			fields = append(fields, f.Name+":"+describe(f.Schema))
		}
		text = "{" + strings.Join(fields, " ") + "}"
	case s.Items != nil:
		text += "<" + describe(s.Items) + ">"
	case s.Type == connectors.TypeDecimal:
		text += fmt.Sprintf("(%d,%d)", s.Precision, s.Scale)
	case s.Scale != 0:
		text += fmt.Sprintf("(%d)", s.Scale)
	}
	if s.Optional {
		text += "?"
	}
	return text
}

func checkType(t testing.TB, name string, schema *connectors.Schema, want string) {
	t.Helper()
	if got := describe(schema); got != want {
		t.Errorf("the type of %s:\n got %s\nwant %s", name, got, want)
	}
}

// checkWellFormed is what must hold for any input at all.
func checkWellFormed(t testing.TB, json []byte, err error) {
	t.Helper()
	if err == nil && json != nil && !jsontext.Value(json).IsValid() {
		t.Fatalf("wrote invalid JSON: %q", json)
	}
}

var fixtureTypes = map[string]string{
	"avro_plain": "{id:int64 least:int64 count:int32 ok:bool ratio:float32 scores:array<float64> text:string blob:bytes hash:bytes " +
		"state:string before:string? note:string? either:any labels:map<int32> none:array<any?>}",
	"avro_logical": "{price:decimal(9,4) wide:decimal(38,9) big:decimal(0,-1) id:uuid raw_id:uuid day:date ms:time(3) us:time(6) " +
		"at_ms:timestamp(3) at_us:timestamp(6) at_ns:timestamp(9) local_ms:local_timestamp(3) local_us:local_timestamp(6) " +
		"local_ns:local_timestamp(9) lease:{months:int64 days:int64 milliseconds:int64} odd:int64}",
	"avro_debezium":     "{at:local_timestamp(6) doc:any? amount:decimal(0,-1)?}",
	"avro_recursive":    "{n:int32 next:any?}",
	"avro_bare_bytes":   "bytes",
	"avro_bare_decimal": "decimal(10,0)",
	"avro_header":       "string",
	"avro_events":       "{code:int32}",
	"avro_references":   "{to:{country:string} via:string}",
	"avro_random":       "{amount:decimal(38,9) at:timestamp(6)}",
	"protobuf_order": "{id:int64 big:decimal(20,0) delta:int32 crc:int64 signed:int32 ratio:float32 score:float64 ok:bool blob:bytes state:string " +
		"note:string? counts:array<int64> lines:array<{sku:string}> labels:map<string> address:{city:string}? card:string? voucher:int32?}",
	"protobuf_nested":    "{sku:string}",
	"protobuf_created":   "{id:string}",
	"protobuf_deleted":   "{reason:string}",
	"protobuf_recursive": "{name:string children:array<any?>}",
	"protobuf_known": "{at:timestamp(9)? took:decimal(21,9)? count:decimal(20,0)? extra:map<any?>? anything:any? day:date? clock:time(9)? " +
		"price:decimal(0,-1)? total:decimal(0,-1)? packed:{type_url:string value:bytes}?}",
	"json_schema": "{id:int64 at:timestamp(9) customer:{name:string? age:int64?}? scores:array<float64?>?}",
}

func TestRecordsFromConfluentSerializers(t *testing.T) {
	fixture, registry := loadFixture(t)
	if kinds := checkRecords(t, fixture, registry); kinds != len(fixtureTypes) {
		t.Errorf("the file has %d kinds of record, want %d", kinds, len(fixtureTypes))
	}
}

func checkRecords(t *testing.T, fixture registryFixture, registry *Registry) (kinds int) {
	topics := make(map[string]bool)
	for _, r := range fixture.Records {
		d := newDecoder(t, r.Format, registry)
		got, schema, err := d.Decode(t.Context(), r.Data, r.Headers, r.IsKey)
		check(t, r.Name, got, err, r.Want, "")
		topic, _, _ := strings.Cut(r.Name, "/")
		topics[topic] = true
		checkType(t, r.Name, schema, fixtureTypes[topic])

		if _, again, _ := newDecoder(t, r.Format, registry).Decode(t.Context(), r.Data, r.Headers, r.IsKey); again != schema {
			t.Errorf("%s: the schema's pointer changed", r.Name)
		}
	}
	return len(topics)
}

func FuzzRegistryFormats(f *testing.F) {
	fixture, registry := loadFixture(f)
	for _, r := range fixture.Records {
		if !strings.HasPrefix(r.Name, "avro_random") {
			f.Add(r.Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		ref, _, ok := readRef(data)
		if !ok || ref.id < 1 || int(ref.id) > fixture.Schemas[len(fixture.Schemas)-1].ID {
			return
		}
		for _, format := range []string{"avro", "protobuf", "json_schema"} {
			json, _, err := newDecoder(t, format, registry).Decode(t.Context(), data, nil, false)
			checkWellFormed(t, json, err)
		}
	})
}
