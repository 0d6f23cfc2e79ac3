//go:build real

package postgres

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// The schemas have the form that Confluent's AvroConverter gives Debezium's.
const (
	avroKey      = `{"type":"record","name":"Key","namespace":"shop.public.t","fields":[{"name":"id","type":"int"}],"connect.name":"shop.public.t.Key"}`
	avroEnvelope = `{"type":"record","name":"Envelope","namespace":"shop.public.t","connect.name":"shop.public.t.Envelope","connect.version":2,"fields":[
	{"name":"before","default":null,"type":["null",{"type":"record","name":"Value","connect.name":"shop.public.t.Value","fields":[
		{"name":"id","type":"int"},
		{"name":"n","type":{"type":"int","connect.type":"int16"}},
		{"name":"price","type":{"type":"bytes","scale":2,"precision":6,"logicalType":"decimal","connect.version":1,
			"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2","connect.decimal.precision":"6"}}},
		{"name":"at","type":{"type":"long","connect.version":1,"connect.name":"io.debezium.time.MicroTimestamp"}},
		{"name":"tags","type":{"type":"array","items":["null","string"]}},
		{"name":"doc","default":null,"type":["null",{"type":"string","connect.version":1,"connect.name":"io.debezium.data.Json"}]}%s]}]},
	{"name":"after","default":null,"type":["null","Value"]},
	{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.postgresql","fields":[
		{"name":"connector","type":"string"},
		{"name":"snapshot","default":"false","type":[{"type":"string","connect.version":1,"connect.default":"false",
			"connect.name":"io.debezium.data.Enum","connect.parameters":{"allowed":"true,last,false,incremental"}},"null"]},
		{"name":"sequence","default":null,"type":["null","string"]},
		{"name":"schema","type":"string"},{"name":"table","type":"string"},{"name":"lsn","default":null,"type":["null","long"]}]}},
	{"name":"op","type":"string"},
	{"name":"ts_us","default":null,"type":["null","long"]}]}`
	avroAdded = `,{"name":"state","default":"new","type":[{"type":"string","connect.default":"new"},"null"]}`
)

// avro encodes integers, which also pick a union's branch, and strings. It takes bytes as they are.
func avro(values ...any) (out []byte) {
	for _, value := range values {
		switch value := value.(type) {
		case int:
			out = binary.AppendVarint(out, int64(value))
		case string:
			out = append(binary.AppendVarint(out, int64(len(value))), value...)
		case []byte:
			out = append(out, value...)
		}
	}
	return out
}

func TestRealMirrorOfAvro(t *testing.T) {
	if isPooled() {
		return
	}
	schemas, mux := []string{1: avroKey, 2: fmt.Sprintf(avroEnvelope, ""), 3: fmt.Sprintf(avroEnvelope, avroAdded)}, http.NewServeMux()
	mux.HandleFunc("/schemas/ids/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		fmt.Fprintf(w, `{"schema":%q}`, schemas[id])
	})
	registry := httptest.NewServer(mux)
	defer registry.Close()

	var records []connectors.Record
	send := func(schema byte, op string, id int, doc string, more ...any) {
		r := connectors.Record{Topic: "shop.public.t", Key: avro([]byte{0, 0, 0, 0, 1}, id)}
		row, lsn := avro(id, -7, "\xfe\x0c", 1<<63-1, 2, 1, "a,b", 0, 0, 1, doc, avro(more...)), 100+len(records)
		rows := avro(0, 1, row)
		if op == "d" {
			rows = avro(1, row, 0)
		}
		if op != "tombstone" {
			r.Value = slices.Concat([]byte{0, 0, 0, 0, schema}, rows, avro("postgresql", 1, 1, fmt.Sprintf(`["%d","%[1]d"]`, lsn), "public", "t", 1, lsn, op, 1, lsn))
		}
		records = append(records, r)
	}
	send(2, "r", 1, `"text"`)
	send(2, "c", 2, `{}`)
	send(2, "c", 3, `{}`)
	send(2, "u", 1, "__debezium_unavailable_value")
	send(2, "d", 2, `{}`)
	send(2, "tombstone", 3, "")
	send(3, "c", 4, `[9007199254740993]`, 1)

	d, kafka := newDatabase(t, ""), testenv.FakeKafka(t)
	kafka.CreateTopic("shop.public.t", 1)
	produceTo(kafka, records...)
	harness.Start(t, kafka, fmt.Sprintf(`
  schema_registry: {url: %q}
connectors:
  - name: copy
    topics: [shop.public.t]
    key: {format: avro}
    value: {format: avro}
    aggregation: {max_wait: 10ms}
    sink: {plugin: postgres, config: {url: %q, schema: %s, mode: mirror}}`, registry.URL, d.url, d.schema), postgresPlugin)
	testenv.Eventually(t, "the commit", func() bool {
		offset, _ := kafka.Committed("holdfast-copy", "shop.public.t", 0)
		return offset == int64(len(records))
	})
	d.wantColumns("t", "id integer; n smallint; price numeric(6,2); at timestamp without time zone; tags text[]; doc jsonb; state text")
	d.want(allOfT, `(1,-7,-5.00,infinity,"{""a,b"",NULL}","""text""",new) (4,-7,-5.00,infinity,"{""a,b"",NULL}",[9007199254740993],)`)
}
