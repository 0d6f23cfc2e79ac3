package decode

import (
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

// typicalRecords returns, for each format, a function that decodes one record.
func typicalRecords(t testing.TB) map[string]func() {
	decoders := make(map[string]func())
	ctx := t.Context()
	add := func(name, format string, registry *Registry, data []byte, headers []connectors.Header) {
		d := newDecoder(t, format, registry)
		decoders[name] = func() {
			if _, _, err := d.Decode(ctx, data, headers, false); err != nil {
				t.Fatal(err)
			}
		}
	}
	add("string", "string", nil, []byte(sampleJSON), nil)
	add("json", "json", nil, []byte(sampleJSON), nil)
	add("json_spaced", "json", nil, []byte(`{"a": [1, 2], "b": "é"}`), nil)
	add("connect_json", "connect_json", nil, connectRecords(t)["debezium"], nil)
	fixture, registry := loadFixture(t)
	for _, r := range fixture.Records {
		switch r.Name {
		case "avro_plain", "avro_logical", "protobuf_order", "protobuf_known", "json_schema":
			add(r.Name, r.Format, registry, r.Data, r.Headers)
		}
	}
	return decoders
}

func TestNoAllocationPerRecord(t *testing.T) {
	for name, decode := range typicalRecords(t) {
		if allocations := testing.AllocsPerRun(100, decode); allocations > 0 {
			t.Errorf("%s allocates %v times a record", name, allocations)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for name, decode := range typicalRecords(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				decode()
			}
		})
	}
}
