//go:build real

package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func triggerThat(body string) string {
	return "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + "; RETURN NEW; END $$;" +
		"CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f();"
}

func TestRealOutagesRejectNothing(t *testing.T) {
	const plain = "CREATE TABLE t (id int, n int);"
	retry, fatal := connectors.ClassRetry, connectors.ClassFatal
	for name, c := range map[string]struct {
		setup, settings, urlSuffix string
		class                      connectors.Class
		phrase                     string
	}{
		"missing table":      {"", "", "", fatal, "create_tables"},
		"long table name":    {"", `"create_tables": true, "table": "{topic}` + strings.Repeat("x", 63) + `"`, "", fatal, "64 bytes"},
		"system catalog":     {"", `"schema": "", "table": "pg_description"`, "", fatal, "system catalog"},
		"unlogged table":     {"CREATE UNLOGGED TABLE t (id int, n int)", "", "", fatal, "unlogged"},
		"no primary key":     {plain, upsertByKey, "", fatal, "no primary key"},
		"no unique index":    {plain, `"mode": "upsert", "primary_key": {"from": "key", "fields": ["id"]}`, "", fatal, "unique index"},
		"no key column":      {plain, `"primary_key": {"from": "kafka"}`, "", fatal, "kafka_topic"},
		"surrogate key":      {"CREATE TABLE t (row serial PRIMARY KEY, id int, n int)", upsertByKey, "", fatal, "primary_key.fields"},
		"sequence used up":   {"CREATE TABLE t (id int, n int, s int GENERATED ALWAYS AS IDENTITY (MAXVALUE 5))", "", "", fatal, "maximum value"},
		"missing partition":  {"CREATE TABLE t (id int, n int) PARTITION BY RANGE (id)", "", "", retry, "create the partition"},
		"unlogged beneath":   {"CREATE UNLOGGED TABLE u (id int, n int); CREATE VIEW t AS TABLE u", "", "", fatal, "unlogged"},
		"unlogged partition": {"CREATE TABLE t (id int, n int) PARTITION BY LIST (id); CREATE UNLOGGED TABLE p PARTITION OF t DEFAULT", "", "", fatal, "unlogged"},
		"read-only view":     {"CREATE VIEW t AS SELECT 1 AS id, 1 AS n WHERE false", "", "", fatal, "cannot insert into view"},
		"deferrable key":     {"CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, n int)", upsertByKey, "", fatal, "deferrable"},
		"serial outgrown":    {"CREATE SEQUENCE q START 2147483648; CREATE TABLE t (id int, n int, s int DEFAULT nextval('q'))", "", "", fatal, `default of the column "s"`},
		"sequence behind":    {"CREATE TABLE t (id int, n int, s serial PRIMARY KEY); INSERT INTO t (s) SELECT generate_series(1, 99)", "", "", retry, "setval"},
		"plain exception":    {plain + triggerThat("IF NEW.id = 9 THEN RAISE 'not yet'; END IF"), "", "", retry, "check_violation"},
		"a trigger's table":  {plain + triggerThat("IF NEW.id = 9 THEN INSERT INTO nowhere VALUES (1); END IF"), "", "", fatal, "nowhere"},
		"read-only":          {plain, "", "&transaction_read_only=on", retry, "read-only"},
		"disk full":          {plain + triggerThat("IF NEW.id = 9 THEN RAISE disk_full; END IF"), "", "", retry, "53100"},
		"lost connection":    {plain + triggerThat("IF NEW.id = 9 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF"), "", "", retry, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, c.setup)
			d.url += c.urlSuffix
			s := d.open(c.settings)
			for _, count := range []int{10, 2 * minCopyRows} {
				lines := []string{`{"id":0} => not JSON`}
				for id := range count {
					lines = append(lines, fmt.Sprintf(`{"id":%d} => {"id":%d,"n":1}`, id, id))
				}
				batch := batchOf(lines...)
				wantError(t, s.Write(t.Context(), batch), c.class, c.phrase)
				wantRejects(t, batch, nil)
			}
			if c.setup != "" {
				d.want("SELECT count(id) FROM t", "(0)")
			}
		})
	}
}

func TestRealRightsAndPasswords(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int)")
	d.asRole("")
	wantError(t, d.open("").Write(t.Context(), batchOf(`{"n":1}`)), connectors.ClassFatal, "grant")

	d.url = strings.Replace(d.url, ":hunter2", "", 1)
	d.open(`"password": "hunter2"`)
	d.exec("ALTER ROLE " + d.schema + " VALID UNTIL '2000-01-01'")
	_, err := Plugin().Open(t.Context(), configOf(t, d.settings(`"password": "hunter2"`)))
	wantError(t, err, connectors.ClassFatal, "password")
	if strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the password is in %q", err)
	}
}

func TestRealCommitsAreSynchronous(t *testing.T) {
	for setting, want := range map[string]string{"off": "(on)", "remote_apply": "(remote_apply)"} {
		d := newDatabase(t, "CREATE TABLE t (setting text DEFAULT current_setting('synchronous_commit'))")
		d.url += "&synchronous_commit=" + setting
		mustWrite(t, d.open(""), batchOf(`{}`))
		d.want("TABLE t", want)
	}
}
