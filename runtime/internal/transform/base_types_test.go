package transform

import (
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestBaseTypes(t *testing.T) {
	const all = "[debezium, times, decimals]"
	for _, c := range []struct {
		groups   string
		schema   connectors.Schema
		in, want string
		wantType connectors.Type
	}{
		{"[debezium]", connectors.Schema{Type: "date", Name: "io.debezium.time.Date"}, `"1969-12-31"`, `-1`, "int32"},
		{"[debezium]", connectors.Schema{Type: "local_timestamp", Scale: 6, Name: "io.debezium.time.MicroTimestamp"}, `"2023-11-14T22:13:20.000001"`, `1700000000000001`, "int64"},
		{"[debezium]", connectors.Schema{Type: "time", Scale: 3, Name: "io.debezium.time.Time"}, `"00:00:01.500"`, `1500`, "int32"},
		{"[debezium]", connectors.Schema{Type: "timestamp", Scale: 9, Name: zonedTimestampName}, `"2024-01-01T00:00:00+01:00"`, `"2024-01-01T00:00:00+01:00"`, "string"},
		{"[debezium]", connectors.Schema{Type: "any", Name: debeziumJSONName}, `{"a":"b"}`, `"{\"a\":\"b\"}"`, "string"},
		{"[debezium]", connectors.Schema{Type: "decimal", Scale: -1, Name: variableDecimalName}, `5.17`, `{"scale":2,"value":"AgU="}`, "struct"},
		{"[debezium]", connectors.Schema{Type: "date"}, `"2024-01-01"`, `"2024-01-01"`, "date"},
		{"[times]", connectors.Schema{Type: "date", Name: "io.debezium.time.Date"}, `"2024-01-01"`, `"2024-01-01"`, "date"},
		{"[times]", connectors.Schema{Type: "decimal", Scale: 2}, `1.50`, `1.50`, "decimal"},
		{all, connectors.Schema{Type: "timestamp", Scale: 3}, `"2023-11-14T22:13:20.000Z"`, `1700000000000`, "int64"},
		{all, connectors.Schema{Type: "timestamp", Scale: 9, Name: protobufTimeName}, `"2023-11-14T22:13:20.000000001Z"`, `1700000000000`, "int64"},
		{all, connectors.Schema{Type: "decimal", Scale: 2}, `0.00`, `"AA=="`, "bytes"},
		{all, connectors.Schema{Type: "decimal", Scale: 2}, `1.28`, `"AIA="`, "bytes"},
		{all, connectors.Schema{Type: "decimal", Scale: 2}, `-1.28`, `"gA=="`, "bytes"},
		{all, connectors.Schema{Type: "decimal", Scale: 2}, `-1.29`, `"/38="`, "bytes"},
		{all, connectors.Schema{Type: "date"}, `null`, `null`, "int32"},
	} {
		list := &connectors.Schema{Type: connectors.TypeArray, Items: &c.schema}
		rec := record(`{"l":[` + c.in + `],"n":1}`)
		rec.ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
			{Name: "n", Schema: &connectors.Schema{Type: connectors.TypeInt8}}, {Name: "l", Schema: list},
		}}
		check(t, compile(t, "base_types: "+c.groups).NewRunner(), &rec, `{"l":[`+c.want+`],"n":1}`)
		if got := rec.ValueSchema.Fields[1].Schema.Items.Type; got != c.wantType {
			t.Errorf("%s: the type is %s, want %s", c.in, got, c.wantType)
		}
	}
	schemaless := record(`{"at":"2024-01-01"}`)
	check(t, compile(t, "base_types: "+all).NewRunner(), &schemaless, `{"at":"2024-01-01"}`)
}

func TestOnlyConnectsOwnTimesKeepAName(t *testing.T) {
	for schema, want := range map[*connectors.Schema]string{
		{Type: "timestamp", Scale: 3}:                 "org.apache.kafka.connect.data.Timestamp",
		{Type: "timestamp", Scale: 6}:                 "",
		{Type: "date", Name: "io.debezium.time.Date"}: "",
	} {
		if got := (baseTypes{debezium: true, times: true}).derive(schema).Name; got != want {
			t.Errorf("%+v: got %q, want %q", schema, got, want)
		}
	}
}
