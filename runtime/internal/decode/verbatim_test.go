package decode

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

// The same row, as JsonConverter and as Confluent's AvroConverter write it.
const (
	verbatimPayload = `{"day":2146033979,"price":"AJY=","doc":"null","tiny":-1,"amount":{"scale":1,"value":"Dw=="},"sparse":[[1,2]],"id":0}`
	verbatimConnect = `{"type":"struct","name":"shop.Value","fields":[
		{"field":"day","type":"int32","name":"io.debezium.time.Date"},
		{"field":"price","type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"default":"AJY="},
		{"field":"doc","type":"string","name":"io.debezium.data.Json"},
		{"field":"tiny","type":"int8"},
		{"field":"amount","type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]},
		{"field":"sparse","type":"map","keys":{"type":"int16"},"values":{"type":"int32"}},
		{"field":"id","type":"int64","default":9007199254740993}]}`
	verbatimAvro = `{"type":"record","name":"Value","namespace":"shop","fields":[
		{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
		{"name":"price","default":"\u0000\u0096","type":[{"type":"bytes","logicalType":"decimal","precision":64,"scale":2,"connect.default":"\u0000\u0096",
			"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}},"null"]},
		{"name":"doc","type":{"type":"string","connect.name":"io.debezium.data.Json"}},
		{"name":"tiny","type":{"type":"int","connect.type":"int8"}},
		{"name":"amount","type":{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}},
		{"name":"sparse","type":{"type":"array","items":{"type":"record","name":"MapEntry","namespace":"io.confluent.connect.avro",
			"fields":[{"name":"key","type":"int"},{"name":"value","type":"int"}]}}},
		{"name":"id","type":{"type":"long","connect.default":9007199254740993}}]}`
	verbatimBinary = "\xf6\x84\xcf\xfe\x0f" + "\x00\x04\x00\x96" + "\x08null" + "\x01" + "\x02\x02\x0f" + "\x02\x02\x04\x00" + "\x00"
)

func TestConnectTypesAreKeptAlikeInJSONAndAvro(t *testing.T) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("shop-value", 1, 1, sr.Schema{Schema: verbatimAvro})
	var schemas []string
	for format, record := range map[string][]byte{
		"connect_json": []byte(`{"schema":` + verbatimConnect + `,"payload":` + verbatimPayload + `}`),
		"avro":         framed(1, verbatimBinary),
	} {
		d := newDecoder(t, format, registry)
		d.KeepConnectTypes()
		got, schema, err := d.Decode(t.Context(), record, nil, false)
		check(t, format, got, err, verbatimPayload, "")
		checkType(t, format, schema, "{day:int32 price:bytes? doc:string tiny:int8 amount:{scale:int32 value:bytes} sparse:map<int32> id:int64}")
		text, _ := json.Marshal(schema)
		schemas = append(schemas, string(text))
	}
	if schemas[0] != schemas[1] {
		t.Errorf("the schemas differ:\n%s\n%s", schemas[0], schemas[1])
	}
	for _, want := range []string{`"name":"io.debezium.time.Date"`, `"parameters":{"scale":"2"},"default":"AJY="`, `"default":9007199254740993`} {
		if !strings.Contains(schemas[0], want) {
			t.Errorf("the schema lacks %s: %s", want, schemas[0])
		}
	}
}
