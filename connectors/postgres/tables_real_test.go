//go:build real

package postgres

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
)

const evolving = `"create_tables": true, "unknown_fields": "add_column"`

func TestRealCreationFromJSON(t *testing.T) {
	d := newDatabase(t, "")
	long := strings.Repeat("n", 63)
	batch := mustWrite(t, d.open(evolving+","+upsertByKey), batchOf(`{"id":0} => -`, `{"id":1} => {"s":"x","later":null}`,
		`{"id":2} => {"later":true,"o":{},"n":1}`, `{"id":3} => {"n":1.5}`, `{"id":4} => {"n":"x"}`,
		`{"id":5} => {"`+long+`n":1}`, `{"id":6} => {"xmin":1}`, `{"id":7} => {"":1}`, `{"id":8} => {"a\u0000":1}`))
	wantRejects(t, batch, map[int]string{4: "not a number", 5: "64 bytes", 6: "system column", 7: "empty", 8: "NUL"})
	d.wantColumns("t", "id numeric; s text; later boolean; o jsonb; n numeric")
	d.want("TABLE t ORDER BY id", "(1,x,,,) (2,,t,{},1) (3,,,,1.5)")
}

func TestRealCreationFromASchema(t *testing.T) {
	d := newDatabase(t, "")
	batch := batchOf(`{"at":"2024-02-29T23:59:59.123Z","price":null}`)
	batch.Records[0].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
		{Name: "price", Schema: &connectors.Schema{Type: connectors.TypeDecimal, Precision: 9, Scale: 2}},
		{Name: "at", Schema: &connectors.Schema{Type: connectors.TypeTimestamp}},
		{Name: "unsent", Schema: &connectors.Schema{Type: connectors.TypeBytes}},
		{Name: "tags", Schema: &connectors.Schema{Type: connectors.TypeArray}},
	}}
	wantRejects(t, mustWrite(t, d.open(`"create_tables": true, "primary_key": {"from": "kafka"}`), batch), nil)
	d.wantColumns("t", "kafka_topic text; kafka_partition integer; kafka_offset bigint; price numeric(9,2); at timestamp with time zone; unsent bytea; tags jsonb")
	d.want("TABLE t", `(t,0,0,,"2024-02-29 23:59:59.123+00",,)`)
}

func TestRealNamesStayText(t *testing.T) {
	d := newDatabase(t, "")
	lines := make([]string, 2*minCopyRows)
	for i := range lines {
		lines[i] = `{"a\"); --$1 'b\\":1}`
	}
	batch := batchOf(lines...)
	batch.Records[0].Topic = `x"; --.y`
	wantRejects(t, mustWrite(t, d.open(evolving+`, "table": "{topic}_{date}"`), batch), nil)
	d.want(`SELECT sum("a""); --$1 'b\") FROM "x""; --.y_2024-02-29"`, "(1)")
	d.want(`SELECT sum("a""); --$1 'b\") FROM "t_2024-02-29"`, "(31)")
}

func TestRealWorkersCreateTogether(t *testing.T) {
	d := newDatabase(t, "")
	var workers errgroup.Group
	var sinks []*sink
	for range 6 {
		sinks = append(sinks, d.open(evolving))
	}
	for i, s := range sinks {
		workers.Go(func() error {
			batch := batchOf(`{"a":1}`, fmt.Sprintf(`{"shared":1,"own%d":1}`, i))
			batch.ID, batch.Seal = "id", &connectors.Seal{Stream: fmt.Sprint(i), Last: 1}
			return s.Write(t.Context(), batch)
		})
	}
	if err := workers.Wait(); err != nil {
		t.Fatal(err)
	}
	d.want("SELECT sum(a), sum(shared), sum(own0), sum(own5) FROM t", "(6,6,1,1)")
}

func TestRealAlterationsAreSeenAtOnce(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n numeric(6,3))")
	s := d.open(`"unknown_fields": "ignore", "create_tables": true`)
	mustWrite(t, s, batchOf(`{"n":1.1,"added":1}`))
	d.exec("ALTER TABLE t ALTER n TYPE numeric(6,1), ADD added int")
	wantRejects(t, mustWrite(t, s, batchOf(`{"n":1.125}`, `{"n":2,"added":2}`)), map[int]string{0: "rounded"})
	d.want("TABLE t", "(1.1,) (2.0,2)")

	d.exec("DROP TABLE t")
	wantError(t, s.Write(t.Context(), batchOf(`{"n":3}`)), connectors.ClassRetry, "dropped")
	mustWrite(t, s, batchOf(`{"n":3}`))
	d.want("TABLE t", "(3)")
}
