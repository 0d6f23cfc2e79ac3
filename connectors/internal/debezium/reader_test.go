package debezium

import (
	"bytes"
	"errors"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	rowSchema = `{"type":"struct","fields":[{"type":"struct","field":"after","fields":[{"type":"int32","field":"id"},{"type":"string","field":"note","default":"none"}]}]}`
	payload   = `{"after":{"id":1},"source":{"connector":"postgresql","db":"shop","sequence":"[\"7\",\"5\"]","schema":"s","lsn":5,"ts_ms":2},"op":"u","ts_ms":3}`
	envelope  = `{"schema":` + rowSchema + `,"payload":` + payload + `}`
)

func TestEveryFormOfAnEventReadsAlike(t *testing.T) {
	decoded := &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "after", Schema: &connectors.Schema{
		Type: connectors.TypeStruct, Fields: []connectors.Field{
			{Name: "id", Schema: &connectors.Schema{Type: connectors.TypeInt32}},
			{Name: "note", Schema: &connectors.Schema{Type: connectors.TypeString, Default: []byte(`"none"`)}},
		},
	}}}}
	var reader Reader
	for _, record := range []connectors.Record{
		{Value: []byte(envelope)}, {Value: []byte(envelope)}, {Value: []byte(envelope), ValueJSON: true},
		{Value: []byte("{ \"payload\": " + payload + ",\n\"schema\": " + rowSchema + " }\n")},
		{Value: []byte(payload), ValueJSON: true, ValueSchema: decoded},
	} {
		e, err := reader.Read(&record)
		if err != nil {
			t.Fatalf("%s: %v", record.Value, err)
		}
		if e.Op != Update || !e.Layout.Typed || string(bytes.Join(e.Values, []byte(" "))) != `1 "none"` || e.Emitted != 3000 ||
			e.Source.Position != [3]int64{7, 5} || e.Source.Time != 2000 || string(e.Source.Schema) != `"s"` {
			t.Errorf("%s: %+v", record.Value, e)
		}
	}

	converted := &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "day", Schema: &connectors.Schema{Type: connectors.TypeDate}}}}
	if _, err := reader.Read(&connectors.Record{Value: []byte(payload), ValueJSON: true, ValueSchema: converted}); !errors.Is(err, ErrConverted) {
		t.Errorf("a converted event gave %v", err)
	}
}

func TestADamagedEventIsRefusedOrWhole(t *testing.T) {
	var reader Reader
	for i := range len(envelope) {
		for _, b := range []byte(`"0[}x`) {
			damaged := []byte(envelope)
			damaged[i] = b
			if e, err := reader.Read(&connectors.Record{Key: damaged[:i], Value: damaged}); err == nil && e.Op != None {
				t.Fatalf("a key that is cut short was taken: %s", damaged[:i])
			}
			if e, err := reader.Read(&connectors.Record{Value: damaged}); err == nil && e.Op.HasRow() && len(e.Values) != len(e.Layout.Columns) {
				t.Fatalf("%s: %+v", damaged, e)
			}
		}
	}
}
