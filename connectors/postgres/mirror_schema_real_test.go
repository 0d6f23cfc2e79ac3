//go:build real

package postgres

import (
	"os"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

const decimalOf = `bytes:Decimal "parameters":`

func TestRealMirrorAddsWidensAndDropsColumns(t *testing.T) {
	d := newDatabase(t, "")
	s := d.open(asMirror + `, "dropped_columns": "drop"`)
	src := newSource("t", "id int32", "gone string", "n int16", "f float", "m "+decimalOf+`{"scale":"1","connect.decimal.precision":"4"}`, "day int32:time.Date", "code int32")
	deliver(t, s, src.event("c", "1", `"x"`, "1", "0.1", `"Dw=="`, "1", "5"))
	late := src.on(1).event("c", "2", `"x"`, "1", "0.1", `"Dw=="`, "1", "5")
	d.exec("ALTER TABLE t ADD COLUMN mine int DEFAULT 9")

	src.columns = []string{
		"id int64", "n int32", "f double", "m " + decimalOf + `{"scale":"2","connect.decimal.precision":"4"}`, "day int64:time.MicroTimestamp", "code string",
		`state string "default":"it's \\new","optional":false`,
	}
	deliver(t, s, src.on(0).event("c", "9000000000", "70000", "0.1", `"Dw=="`, "1", `"a"`, `"paid"`))
	deliver(t, s, late)
	d.exec("CREATE VIEW v AS SELECT id, n, f, m, day::text, code, mine, state = E'it''s \\\\new' FROM t")
	d.want("SELECT * FROM v ORDER BY 1", `(1,1,0.10000000149011612,1.50,"1970-01-02 00:00:00",5,9,t) (2,1,0.10000000149011612,1.50,"1970-01-02 00:00:00",5,9,t) `+
		`(9000000000,70000,0.1,0.15,"1970-01-01 00:00:00.000001",a,9,f)`)
	d.want("SELECT count(*) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'gone'", "(0)")

	src.columns[1] = "n int64"
	wider := src.event("u", "1", "5000000000")
	wantHeld(t, s, "used by a view", wider)
	d.exec("DROP VIEW v")
	deliver(t, s, wider)

	src.columns[5] = "code int32"
	changed := src.event("u", "1")
	wantHeld(t, s, `"code" has changed from text to int4`, changed)
	d.exec("ALTER TABLE t ALTER code TYPE int USING 0")
	deliver(t, s, changed)
}

func TestRealMirrorHoldsOnlyTheTableThatItCannotFollow(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	other, keyless := newSource("other", "id int32"), newSource("keyless", "id int32", "note string")
	deliver(t, s, src.event("c", "1", `"a"`))
	before, late, later := src.event("c", "2", `"b"`), src.on(1).event("c", "3", `"c"`), src.event("c", "4", `"d"`)
	src.columns[1] = "remark string"
	renamed := src.on(0).event("c", "5", `"e"`)
	noKey := keyless.event("c", "1", `"a"`)
	noKey.Key = nil

	batch := mustWrite(t, s, live(before, renamed, noKey, other.event("c", "1"), src.event("d", "1")))
	wantError(t, batch.Marks()[2], connectors.ClassRetry, "its events have no key")
	wantError(t, batch.Marks()[4], connectors.ClassRetry, "RENAME COLUMN")
	d.want("SELECT id FROM t UNION ALL TABLE other", "(1) (2) (1)")

	d.obey(batch.Marks()[1].Error())
	d.exec("CREATE TABLE keyless (id int PRIMARY KEY, note text)")
	deliver(t, s, late)
	deliver(t, s, renamed, noKey)
	deliver(t, s, later)
	d.wantColumns("t", "id integer; remark text; big text")
	d.want(allOfT, "(1,a,) (2,b,) (3,c,) (4,d,) (5,e,)")

	noKey = keyless.event("u", "2", `"b"`)
	noKey.Key, noKey.Value = nil, []byte(strings.Replace(string(noKey.Value), `"before":null`, `"before":{"id":1,"note":"a"}`, 1))
	deliver(t, s, noKey)
	d.want("TABLE keyless", "(2,b)")

	fresh := newSource("fresh", "id int32", "a int32")
	deliver(t, d.open(asMirror+`, "create_tables": true`), fresh.event("d", "1"))
	fresh.columns[1] = "b int32"
	wantHeld(t, s, "RENAME COLUMN", fresh.event("c", "2"))

	other.columns = []string{"code string", "id int32"}
	d.exec("ALTER TABLE other ADD code text")
	wantHeld(t, s, "its primary key differs", other.event("c", `"x"`, "2"))
	d.exec("CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE feature_not_supported; END$$; CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()")
	wantHeld(t, s, "0A000", src.event("c", "6"), src.event("c", "7"))
	d.exec("ALTER TABLE t SET UNLOGGED")
	wantHeld(t, s, "unlogged", src.event("c", "6"))
}

func TestRealMirrorDoesNotInventValuesForOldRows(t *testing.T) {
	for _, column := range []string{
		`at string:time.ZonedTimestamp "default":"1970-01-01T00:00:00.000000Z"`, `at int64:time.MicroTimestamp "default":0`,
		`at string:data.Uuid "default":"00000000-0000-0000-0000-000000000000"`, `at int32 "optional":false`,
	} {
		d, s, src := mirrorOfT(t, "")
		first := src.event("c", "1")
		src.columns = append(src.columns, column, `also int32 "optional":false`)
		added := src.event("c", "2")
		d.obey(wantHeld(t, s, "take a snapshot", first, added))
		deliver(t, s, added)
		d.want("SELECT count(*), count(at) FROM t", "(2,0)")
	}
	d, s, src := mirrorOfT(t, "")
	src.mySQL = true
	deliver(t, s, src.event("c", "1"))
	src.columns = append(src.columns, `n int32 "optional":false`, `s string "optional":false`)
	deliver(t, s, src.event("c", "2", "null", "null", "5", `"x"`))
	d.want("SELECT n, s FROM t ORDER BY id", `(0,"") (5,x)`)
}

func TestRealMirrorNames(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("c", "1"))
	twin := newSource("t", `Id int32`, `a"b string`)
	twin.schema = "Twin"
	wantHeld(t, s, "{field:source.schema}", twin.event("c", "2"))

	d.url += "&search_path=" + d.schema
	t.Cleanup(func() { d.exec("DROP SCHEMA IF EXISTS " + d.schema + "_twin CASCADE") })
	deliver(t, d.open(asMirror+`, "identifiers": "lower", "schema": "`+d.schema+`_{field:source.schema}"`), twin.event("c", "2", `"x"`))
	d.want(`SELECT id, "a""b" FROM `+d.schema+"_twin.t", "(2,x)")

	merging := d.open(asMirror + `, "table": "merged"`)
	src.schema = "Other"
	shard := newSource("t", src.columns...)
	wantRejects(t, mustWrite(t, merging, live(src.event("r", "1"), shard.event("c", "2"), shard.event("t"))), map[int]string{2: "several tables"})
	d.want("SELECT count(*) FROM merged", "(2)")
}

func TestRealMirrorRejectsOnlyTheRecordsAtFault(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, note varchar(3) CHECK (note <> 'bad'), big inet, twice int GENERATED ALWAYS AS (id * 2) STORED)")
	s, src := d.open(asMirror), newSource("t", "id int32", "note string", "big string", "twice int32")
	batch := mustWrite(t, s, live(
		src.event("c", "1", `"longer"`, "null", "2"), src.event("c", "2", `"bad"`, `"10.9.8.7"`), src.event("c", "3", "null", `"nowhere"`), src.event("c", "4", `"a\u0000"`),
		src.record([]byte(`{"id":5}`)), src.record([]byte("\x00avro")), src.event("x", "6"), src.event("c", "null"), src.event("c", "7"),
		src.record([]byte(`{"ts_ms":1}`)), src.record([]byte(`{"status":"END","id":"1:2","event_count":1}`)),
		src.record([]byte(`{"source":{},"databaseName":"shop","ddl":"DROP TABLE x"}`)), src.record([]byte(`{"op":"m","source":{},"message":{}}`)),
	))
	wantRejects(t, batch, map[int]string{1: "t_note_check", 2: `column "big" (inet)`, 3: "NUL", 4: "not a Debezium change event", 5: "avro", 6: "op", 7: "primary key"})
	if reason := batch.Marks()[1].Error(); strings.Contains(reason, "10.9.8.7") {
		t.Errorf("the reason has the row: %s", reason)
	}
	d.want(allOfT, "(1,longer,,2) (7,,,14)")

	src.columns = append(src.columns, "more int32")
	wantRejects(t, mustWrite(t, d.open(asMirror+`, "unknown_fields": "reject"`), live(src.event("c", "8"))), map[int]string{0: `"more" has no column`})
	deliver(t, d.open(asMirror+`, "unknown_fields": "ignore"`), src.event("c", "8"))
	d.wantColumns("t", "id integer; note character varying; big inet; twice integer")
}

func TestRealMirrorWithoutSchemasNeedsItsTables(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	src.plain = true
	first := src.event("c", "1", `"a"`)
	wantHeld(t, s, "create it with the source's types", first)
	guessing := d.open(asMirror + `, "create_tables": true, "unknown_fields": "add_column"`)
	deliver(t, guessing, first)
	d.wantColumns("t", "id numeric; note text")
	second := src.event("c", "2", `"a"`, "true")
	wantHeld(t, s, `"big" has no column`, second)
	deliver(t, guessing, src.event("c", "3"), second)
	d.want(allOfT, "(1,a,) (2,a,t) (3,,)")
}

// The file has what this test's first part stores.
func TestRealGuardFormat1(t *testing.T) {
	golden, err := os.ReadFile("testdata/guard_v1.sql")
	if err != nil {
		t.Fatal(err)
	}
	if definition := strings.Join(guard.Store("").Definition(), ";\n"); !strings.Contains(string(golden), definition) {
		t.Errorf("the definition has changed:\n%s", definition)
	}
	d, s, src := mirrorOfT(t, `, "dropped_columns": "drop"`)
	src.columns = append(src.columns, "gone int32")
	old := []connectors.Record{src.event("c", "9"), src.event("t"), src.event("c", "1", `"a"`, `"one"`), src.event("c", "2"), src.event("c", "3", `"a"`, `"three"`)}
	src.columns = src.columns[:3]
	letter := src.event("u", "1", `"b"`, `"letter"`)
	deliver(t, s, append(old, src.event("u", "1", `"c"`, standIn), src.event("d", "2"))...)
	deleted, created := src.move("3", 1, "4", `"d"`, standIn)
	deliver(t, s, deleted)

	stored := newDatabase(t, string(golden))
	for _, sql := range []string{
		"SELECT format, state FROM holdfast_tables", "SELECT change, cells FROM holdfast_moves",
		"SELECT key, revision, version, notes, deleted_at IS NULL FROM holdfast_rows ORDER BY key",
	} {
		stored.want(sql, d.query(sql))
	}
	deliver(t, stored.open(asMirror), append(old, letter, created)...)
	stored.want(allOfT, "(1,c,letter) (4,d,three)")

	stored.exec("UPDATE holdfast_tables SET format = 2")
	wantHeld(t, stored.open(asMirror), "upgrade holdfast-sink-postgres", created)
}
