//go:build real

package postgres

import (
	"bytes"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestRealARuleThatDoesNothingHoldsTheConnector(t *testing.T) {
	const settings = `"primary_key": {"from": "key", "fields": ["id"]}, "tombstones": "delete", "table": `
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY); CREATE VIEW v AS TABLE t; CREATE RULE d AS ON DELETE TO t DO INSTEAD NOTHING")
	sinks := []*sink{d.open(settings + `"t"`), d.open(settings + `"v"`)}
	mustWrite(t, sinks[0], batchOf(`1 => {}`))
	mustWrite(t, sinks[1], batchOf(`2 => {}`))
	d.exec("CREATE RULE i AS ON INSERT TO t DO INSTEAD NOTHING")
	for _, s := range sinks {
		for _, record := range []string{`1 => -`, `3 => {}`} {
			wantError(t, s.Write(t.Context(), batchOf(record)), connectors.ClassFatal, "INSTEAD NOTHING")
		}
	}
	d.want("TABLE t ORDER BY id", "(1) (2)")
}

func TestRealWhatATriggerOrRuleTakesIsDeliveredWithAWarning(t *testing.T) {
	const tables = "CREATE TABLE t (id int PRIMARY KEY, required int NOT NULL, n int); CREATE TABLE other (id int); INSERT INTO t VALUES (1, 1, 1);"
	redirect := triggerThat("EXECUTE format('INSERT INTO %I.other VALUES (1)', TG_TABLE_SCHEMA); RETURN NULL")
	for name, c := range map[string]struct {
		setup, settings string
		records         []string
		elsewhere       string
	}{
		"a statement": {redirect, "", []string{`{"id":2}`}, "(1)"},
		"COPY":        {redirect, "", slices.Repeat([]string{`{"id":2}`}, 20), "(20)"},
		"soft delete": {strings.Replace(redirect, "BEFORE INSERT", "BEFORE DELETE", 1), upsertByKey, []string{`1 => -`}, "(1)"},
		"rules": {"CREATE RULE a AS ON DELETE TO t DO INSTEAD NOTHING; CREATE RULE b AS ON DELETE TO t DO ALSO INSERT INTO other VALUES (OLD.id)",
			upsertByKey, []string{`1 => -`}, "(1)"},
		"redundant update": {"CREATE TRIGGER f BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
			upsertByKey, []string{`1 => {"n":1}`}, "(0)"},
	} {
		t.Run(name, func(t *testing.T) {
			logged := captureLog(t)
			d := newDatabase(t, tables+c.setup)
			wantRejects(t, mustWrite(t, d.open(c.settings), batchOf(c.records...)), nil)
			d.want("TABLE t", "(1,1,1)")
			d.want("SELECT count(*) FROM other", c.elsewhere)
			if strings.Count(logged.String(), "changed no row") != 1 {
				t.Errorf("the log has %q", logged)
			}
		})
	}
}

func TestRealATriggerThatSkipsNothingIsNoCauseForAWarning(t *testing.T) {
	logged := captureLog(t)
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, a int, b int);"+triggerThat("NEW.b = 7"))
	wantRejects(t, mustWrite(t, d.open(upsertByKey), batchOf(`1 => {"a":1}`, `1 => {"a":2}`, `2 => -`)), nil)
	d.want("TABLE t", "(1,2,7)")
	if logged.Len() > 0 {
		t.Errorf("the log has %q", logged)
	}
}

func captureLog(t *testing.T) *bytes.Buffer {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	return &logged
}

func TestRealForeignTables(t *testing.T) {
	d := newDatabase(t, "CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public; CREATE TABLE remote (n int CHECK (n > 0)) PARTITION BY LIST (n); CREATE TABLE p PARTITION OF remote FOR VALUES IN (0, 1)")
	server := d.pool.Config().ConnConfig
	t.Cleanup(func() { d.exec("DROP SERVER " + d.schema + " CASCADE") })
	d.exec(strings.NewReplacer("NAME_", d.schema, "HOST_", server.Host, "PORT_", strings.Trim(d.query("SELECT inet_server_port()"), "()"), "USER_", server.User, "PASSWORD_", server.Password).Replace(
		`CREATE SERVER NAME_ FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host 'HOST_', port 'PORT_', dbname 'postgres', keep_connections 'off');
		CREATE USER MAPPING FOR CURRENT_USER SERVER NAME_ OPTIONS (user 'USER_', password 'PASSWORD_');
		CREATE TABLE t (n int) PARTITION BY LIST (n);
		CREATE FOREIGN TABLE f PARTITION OF t DEFAULT SERVER NAME_ OPTIONS (table_name 'remote')`))
	s := d.open("")
	wantRejects(t, mustWrite(t, s, batchOf(`{"n":0}`, `{"n":1}`)), map[int]string{0: "check constraint"})
	wantError(t, s.Write(t.Context(), batchOf(`{"n":2}`)), connectors.ClassRetry, "create the partition")
	wantError(t, s.Write(t.Context(), sealed(1, 0)), connectors.ClassFatal, "another server")
	wantError(t, d.open(`"table": "f"`).Write(t.Context(), batchOf(`{"n":1}`)), connectors.ClassFatal, "foreign table")
	d.want("TABLE remote", "(1)")
}
