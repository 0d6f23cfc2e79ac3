//go:build real

package postgres

import (
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func incompressible(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestRealOneBadRowIsOneLetter(t *testing.T) {
	const (
		plain     = "CREATE TABLE t (n int, v text NOT NULL);"
		generated = "CREATE TABLE t (n int, v text NOT NULL, w text, q tsquery GENERATED ALWAYS AS (to_tsquery('simple', v) && to_tsquery('simple', w)) STORED)"
		ranged    = "CREATE TABLE t (n int, v int) PARTITION BY RANGE (v); CREATE TABLE p PARTITION OF t FOR VALUES FROM (0) TO (9)"
	)
	installed := func(extension string) string {
		return "CREATE EXTENSION IF NOT EXISTS " + extension + " SCHEMA public; CREATE TABLE t (n int, v public." + extension + ");"
	}
	for name, c := range map[string]struct{ setup, good, bad, phrase string }{
		"generated column":     {generated, `"word"`, `"two words"`, `column "v" (text): ERROR: syntax error in tsquery`},
		"two bad values":       {generated, `"word"`, `"two words","w":"and two"`, "42601"},
		"division":             {"CREATE TABLE t (n int, v int, q int GENERATED ALWAYS AS (1 / v) STORED)", `1`, `0`, `column "v" (integer)`},
		"ltree":                {installed("ltree"), `"a.b"`, `"` + strings.Repeat("x", 1001) + `"`, `column "v" (ltree)`},
		"hstore":               {installed("hstore"), `"a=>b"`, `{"a":"b"}`, `column "v" (hstore)`},
		"hstore in a trigger":  {installed("hstore") + "ALTER TABLE t ALTER v TYPE text;" + triggerThat("PERFORM nullif(NEW.v, '1')::public.hstore"), `"a=>b"`, `"a"`, `column "v"`},
		"regclass":             {"CREATE TABLE t (n int, v regclass)", `"pg_class"`, `"nowhere"`, `column "v" (regclass)`},
		"enum":                 {"CREATE TYPE e AS ENUM ('a'); CREATE TABLE t (n int, v e[])", `["a"]`, `["b"]`, `column "v"`},
		"domain":               {"CREATE DOMAIN e AS int NOT NULL CHECK (VALUE > 0); CREATE TABLE t (n int, v e)", `1`, `0`, `column "v"`},
		"null in a domain":     {"CREATE DOMAIN e AS int NOT NULL; CREATE TABLE t (n int, v e)", `1`, `null`, `column "v"`},
		"composite":            {"CREATE TYPE e AS (a int, b int); CREATE TABLE t (n int, v e)", `"(1,2)"`, `{"a":1}`, `column "v"`},
		"range":                {"CREATE TABLE t (n int, v int4range)", `"[1,2)"`, `"[2,1)"`, `column "v" (int4range)`},
		"xml":                  {"CREATE TABLE t (n int, v xml)", `"<a/>"`, `"<a>"`, `column "v" (xml)`},
		"jsonpath":             {"CREATE TABLE t (n int, v jsonpath)", `"$.a"`, `"$.."`, `column "v" (jsonpath)`},
		"BRIN":                 {plain + "CREATE INDEX ON t USING brin (v)", `"a"`, `"z` + incompressible(12_000) + `"`, `column "v" (text)`},
		"limit in a function":  {plain + triggerThat("PERFORM array_fill(0, ARRAY[NEW.v::int])"), `"2"`, `"2000000000"`, "54000"},
		"failed look-up":       {plain + triggerThat("SELECT 1 INTO STRICT NEW.n WHERE NEW.v <> 'x'"), `"a"`, `"x"`, "P0002"},
		"the user's own code":  {plain + triggerThat("IF NEW.v = 'x' THEN RAISE SQLSTATE '45000'; END IF"), `"a"`, `"x"`, "45000"},
		"null partition key":   {ranged, `1`, `null`, "partition key (v) is null"},
		"null key of a level":  {"CREATE TABLE t (n int, v jsonb, s serial) PARTITION BY LIST (n); CREATE TABLE p PARTITION OF t DEFAULT PARTITION BY LIST ((v->>'k')); CREATE TABLE q PARTITION OF p FOR VALUES IN ('a')", `{"k":"a"}`, `{}`, "is null"},
		"deferred trigger":     {plain + "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE check_violation; END $$; CREATE CONSTRAINT TRIGGER f AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.v = 'x') EXECUTE FUNCTION f()", `"a"`, `"x"`, "23514"},
		"beside a serial":      {"CREATE TABLE t (id serial PRIMARY KEY, n int, v int); CREATE UNIQUE INDEX ON t (v) WHERE v = 2; INSERT INTO t (v) VALUES (2)", `1`, `2`, "duplicate key"},
		"exclusion constraint": {"CREATE TABLE t (n int, v int4range, EXCLUDE USING gist (v WITH &&)); INSERT INTO t (v) VALUES ('[1,5)')", `"empty"`, `"[2,3)"`, "23P01"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, c.setup)
			s := d.open("")
			bad := `{"n":1,"v":` + c.bad + `}`
			lines := slices.Repeat([]string{`{"n":1,"v":` + c.good + `}`}, 2*minCopyRows)
			lines[5] = bad
			wantRejects(t, mustWrite(t, s, batchOf(bad)), map[int]string{0: c.phrase})
			wantRejects(t, mustWrite(t, s, batchOf(lines...)), map[int]string{5: c.phrase})
			d.want("SELECT count(n) FROM t", fmt.Sprintf("(%d)", len(lines)-1))
		})
	}
}

func TestRealAFailureThatPassesRejectsNothing(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int); CREATE SEQUENCE s;"+triggerThat("IF nextval((TG_TABLE_SCHEMA || '.s')::regclass) = 1 THEN RAISE syntax_error; END IF"))
	batch := batchOf(`{"n":5}`)
	wantError(t, d.open("").Write(t.Context(), batch), connectors.ClassRetry, "came and went")
	wantRejects(t, batch, nil)
	d.want("SELECT count(*) FROM t", "(0)")
}

// Only the classes that mean bad data may reject a record when every record fails alike.
func TestRealNoOtherErrorClassDrainsIntoTheDLQ(t *testing.T) {
	codes := strings.Fields(`03000 08006 09000 0A000 0B000 0F000 0L000 0P000 0Z000 20000 21000 2200H 24000 25006 26000 27000 28P01 2B000 2D000
		2F005 34000 38000 39000 3B001 3D000 3F000 40001 40P01 42501 42601 42602 42622 42703 42883 42P01 45000 53100 53200 54000 54001 54011
		55000 55P03 57014 57P01 58030 72000 F0000 HV000 P0001 P0002 P0003 P0004 XX000 XX001 XX002`)
	d := newDatabase(t, "CREATE TABLE t (code text, n int); CREATE TABLE failure (code text); INSERT INTO failure VALUES ('')")
	// The message holds the record's text, and nulls pass, as they do a strict function.
	d.exec(triggerThat("IF NEW.n IS NOT NULL THEN RAISE USING ERRCODE = (SELECT code FROM " + d.schema + ".failure), MESSAGE = NEW.code; END IF"))
	s := d.open("")
	for _, code := range codes {
		d.exec("UPDATE failure SET code = '" + code + "'")
		batch := batchOf(`{"code":"unnamed portal parameter $1","n":7}`)
		err := s.Write(t.Context(), batch)
		if class, _ := connectors.Classify(err); sqlState(err) != code || class == connectors.ClassReject || len(batch.Marks()) > 0 {
			t.Errorf("%s: got %v and marks %v", code, err, batch.Marks())
		}
	}
}

func TestRealAClosedDatabaseInAnotherEncoding(t *testing.T) {
	d := newDatabase(t, "")
	d.exec("CREATE DATABASE " + d.schema + " TEMPLATE template0 ENCODING LATIN1 ALLOW_CONNECTIONS false")
	t.Cleanup(func() { d.exec("DROP DATABASE " + d.schema + " WITH (FORCE)") })
	d.url = strings.Replace(d.url, "/postgres?", "/"+d.schema+"?", 1)
	const settings = `"schema": "public", ` + evolving
	// PgBouncer keeps its clients waiting instead.
	if !isPooled() {
		opened, err := Plugin().Open(t.Context(), configOf(t, d.settings(settings)))
		if err == nil {
			opened.(io.Closer).Close()
		}
		wantError(t, err, connectors.ClassRetry, wrongObjectState)
	}
	d.exec("ALTER DATABASE " + d.schema + " ALLOW_CONNECTIONS true")

	s := d.open(settings)
	var reasons [2]string
	for i := range reasons {
		batch := batchOf(`{"n":1,"v":"é"}`, `{"v":"日本"}`, `{"n":"日本"}`, `{"日本":1}`, `{"later":1}`)
		batch.ID, batch.Seal = "id", &connectors.Seal{Stream: "s"}
		wantRejects(t, mustWrite(t, s, batch), map[int]string{1: `column "v"`, 2: `column "n"`, 3: "LATIN1"})
		reasons[i] = fmt.Sprint(batch.Marks())
	}
	if reasons[0] != reasons[1] {
		t.Errorf("the repeat gave %s, and the first write %s", reasons[1], reasons[0])
	}
}

func TestRealAnIdentityColumnInAnUpsert(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, v int)")
	batch := mustWrite(t, d.open(upsertByKey), batchOf(`1 => {"n":7,"v":1}`, `1 => {"n":7,"v":2}`, `1 => {"n":8,"v":3}`, `1 => {"n":7}`, `2 => {"v":4}`))
	wantRejects(t, batch, map[int]string{2: "IDENTITY"})
	d.want("SELECT id, n = 7, v FROM t ORDER BY id", "(1,t,2) (2,f,4)")
}
