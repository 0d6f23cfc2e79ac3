//go:build real

package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestRealARecordsBadTableIsOneLetter(t *testing.T) {
	for settings, missing := range map[string]bool{`"create_tables": false`: true, `"create_tables": true`: false} {
		d := newDatabase(t, "CREATE TABLE eu (t jsonb PRIMARY KEY); CREATE TYPE mood AS ENUM ('fine'); CREATE SEQUENCE counter")
		s := d.open(settings + `, "table": "{field:t.name}"`)
		var lines []string
		for _, name := range []string{"eu", "eu_pkey", "mood", "counter", "pg_class", "holdfast_batches", strings.Repeat("n", 64), `a\u0000`, "", `public.x\"; --`} {
			lines = append(lines, `{"t":{"name":"`+name+`"}}`)
		}
		want := map[int]string{1: "neither a table", 2: "neither a table", 3: "neither a table", 4: "is kept", 5: "is kept", 6: "64 bytes", 7: "NUL", 8: "empty", 10: "has none"}
		if missing {
			want[9] = "does not exist"
		}
		for range 2 {
			batch := batchOf(append(lines, `{"t":1}`)...)
			batch.ID, batch.Seal = "id", &connectors.Seal{Stream: "s", Last: 10}
			wantRejects(t, mustWrite(t, s, batch), want)
		}
		if d.want("SELECT count(*) FROM eu", "(1)"); !missing {
			d.want(`SELECT count(*) FROM "public.x""; --"`, "(1)")
		}
	}
}

func TestRealABatchOfManyTablesIsHalved(t *testing.T) {
	d := newDatabase(t, fmt.Sprintf(`DO $$ BEGIN FOR i IN 0..%d LOOP EXECUTE format('CREATE TABLE "t%%s_2024-03-01" (n int)', i); END LOOP; END $$`, maxTables))
	s := d.open(`"table": "t{field:n}_{date}", "time_zone": "Europe/Berlin"`)
	var lines []string
	for n := range maxTables + 1 {
		lines = append(lines, fmt.Sprintf(`{"n":%d}`, n))
	}
	wantError(t, s.Write(t.Context(), batchOf(lines...)), connectors.ClassReject, "more than 128 tables")
	wantRejects(t, mustWrite(t, s, batchOf(append(lines[1:], lines[1])...)), nil)
	d.want(`TABLE "t0_2024-03-01" UNION ALL TABLE "t1_2024-03-01" UNION ALL TABLE "t128_2024-03-01"`, "(1) (1) (128)")
}

func TestRealAMergedRecordIsNotReplacedByOffset(t *testing.T) {
	d := newDatabase(t, "")
	merged := func(value string) *connectors.Batch {
		batch := batchOf(value)
		batch.Records[0].Headers = []connectors.Header{{Key: "holdfast.closed_by", Value: []byte("max_idle")}}
		return batch
	}
	const byOffset = `"create_tables": true, "primary_key": {"from": "kafka"}`
	mustWrite(t, d.open(byOffset), merged(`{"lines":3}`))
	wantRejects(t, mustWrite(t, d.open(byOffset), merged(`{"lines":1}`)), map[int]string{0: "duplicate"})
	wantError(t, d.open(byOffset+`, "mode": "upsert"`).Write(t.Context(), merged(`{"lines":1}`)), connectors.ClassFatal, "set mode to insert")
	d.want("SELECT lines FROM t", "(3)")
}

func TestRealATableOutsideTheEncodingIsOneLetter(t *testing.T) {
	d := newDatabase(t, "")
	d.exec("CREATE DATABASE " + d.schema + " TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
	t.Cleanup(func() { d.exec("DROP DATABASE " + d.schema + " WITH (FORCE)") })
	d.url = strings.Replace(d.url, "/postgres?", "/"+d.schema+"?", 1)
	s := d.open(`"schema": "public", "table": "t_{field:to}", "create_tables": true`)
	wantRejects(t, mustWrite(t, s, batchOf(`{"to":"é"}`, `{"to":"日"}`, `{"to":"a"}`)), map[int]string{1: "no equivalent"})
}
