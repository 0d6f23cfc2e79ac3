//go:build real

package postgres

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

// securedDatabase has a row of each of two tenants, and a view over them.
func securedDatabase(t *testing.T, policies string) *database {
	d := newDatabase(t, `CREATE TABLE t (id int PRIMARY KEY, tenant text); INSERT INTO t VALUES (1, 'a'), (2, 'b');
		CREATE VIEW v WITH (security_invoker) AS TABLE t; ALTER TABLE t ENABLE ROW LEVEL SECURITY;`+policies)
	d.asRole("")
	d.exec("GRANT ALL ON t, v TO " + d.schema)
	return d
}

func keyedInto(table string) string {
	return `"table": "` + table + `", "mode": "upsert", "primary_key": {"from": "key", "fields": ["id"]}`
}

const (
	maySelect = "CREATE POLICY s ON t FOR SELECT USING (true);"
	mayInsert = "CREATE POLICY i ON t FOR INSERT WITH CHECK (true);"
	mayDoAll  = "CREATE POLICY a ON t USING (true);"
	ownRows   = `CREATE FUNCTION me() RETURNS text LANGUAGE sql STABLE AS $$ SELECT current_setting('app.tenant', true) $$;
		CREATE POLICY a ON t USING (tenant = me());`
	tenantOrAdmin = "CREATE POLICY a ON t USING (tenant = 'a' OR current_setting('app.admin', true) = 'on');"
)

func TestRealPoliciesThatLetNoRowThroughHoldTheConnector(t *testing.T) {
	for name, c := range map[string]struct{ policies, record, phrase string }{
		"no DELETE policy":       {maySelect + mayInsert, `1 => -`, "FOR DELETE"},
		"no SELECT policy":       {"CREATE POLICY d ON t FOR DELETE USING (true)", `1 => -`, "FOR SELECT"},
		"no INSERT policy":       {maySelect, `3 => {"tenant":"a"}`, "FOR INSERT"},
		"no UPDATE policy":       {maySelect + mayInsert, `1 => {"tenant":"c"}`, "FOR UPDATE"},
		"another role's policy":  {maySelect + "CREATE POLICY d ON t TO pg_monitor USING (true)", `1 => -`, "FOR DELETE"},
		"false for this role":    {"CREATE POLICY a ON t USING (current_user = 'someone')", `3 => {"tenant":"a"}`, "FOR SELECT"},
		"restricted":             {mayDoAll + "CREATE POLICY r ON t AS RESTRICTIVE FOR DELETE USING (false)", `1 => -`, "FOR DELETE"},
		"a setting is missing":   {"CREATE POLICY a ON t USING (tenant = current_setting('app.tenant', true))", `3 => {"tenant":"a"}`, "settings"},
		"a function, write":      {ownRows, `3 => {"tenant":"a"}`, "settings"},
		"a function, delete":     {ownRows, `1 => -`, "may hide it"},
		"all may read, write":    {maySelect + ownRows, `3 => {"tenant":"a"}`, "FOR INSERT"},
		"all may read, delete":   {maySelect + ownRows, `1 => -`, "FOR DELETE"},
		"some rows are public":   {"CREATE POLICY s ON t FOR SELECT USING (id = 2);" + ownRows, `1 => -`, "FOR DELETE"},
		"an index on the tenant": {"INSERT INTO t SELECT n, n FROM generate_series(10, 2000) n; CREATE INDEX ON t (tenant); ANALYZE t;" + ownRows, `1 => -`, "may hide it"},
	} {
		t.Run(name, func(t *testing.T) {
			d := securedDatabase(t, c.policies)
			for _, table := range []string{"t", "v"} {
				batch := batchOf(c.record)
				wantError(t, d.open(keyedInto(table)).Write(t.Context(), batch), connectors.ClassFatal, c.phrase)
				wantRejects(t, batch, nil)
			}
			d.want("SELECT * FROM t WHERE id < 10 ORDER BY id", "(1,a) (2,b)")
		})
	}
}

func TestRealARowOutsideAPolicyIsOneLetter(t *testing.T) {
	for _, table := range []string{"t", "v"} {
		d := securedDatabase(t, maySelect+"CREATE POLICY a ON t USING (tenant = current_setting('app.tenant', true))")
		d.url += "&app.tenant=a"
		s := d.open(keyedInto(table))
		wantRejects(t, mustWrite(t, s, batchOf(`3 => {"tenant":"b"}`)), map[int]string{0: "row-level security"})
		batch := mustWrite(t, s, batchOf(`3 => {"tenant":"a"}`, `2 => -`, `1 => -`, `1 => -`, `2 => {"tenant":"a"}`, `4 => {"tenant":"a"}`))
		wantRejects(t, batch, map[int]string{1: "still there", 4: "row-level security"})
		d.want("TABLE t ORDER BY id", "(2,b) (3,a) (4,a)")
	}
}

func TestRealAViewWritesWithItsOwnersRights(t *testing.T) {
	d := securedDatabase(t, "ALTER VIEW v RESET (security_invoker)")
	wantRejects(t, mustWrite(t, d.open(keyedInto("v")), batchOf(`1 => -`)), nil)
	d.want("TABLE t", "(2,b)")
}

func TestRealATombstoneForAHiddenRowIsWarnedOf(t *testing.T) {
	logged := captureLog(t)
	d := securedDatabase(t, "CREATE POLICY a ON t USING (tenant = 'a')")
	wantRejects(t, mustWrite(t, d.open(upsertByKey), batchOf(`1 => -`, `2 => -`)), nil)
	d.want("TABLE t", "(2,b)")
	if !strings.Contains(logged.String(), "row security") {
		t.Errorf("the log has %q", logged)
	}
}

func TestRealAPolicyThatFailsHoldsTheConnector(t *testing.T) {
	for name, setup := range map[string]string{
		"a cast": "CREATE POLICY a ON t USING (id = current_setting('app.tenant')::int)",
		"a function": `CREATE FUNCTION me() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN current_setting('app.tenant')::int; END $$;
			CREATE POLICY a ON t USING (id = (SELECT me()));` + maySelect,
	} {
		t.Run(name, func(t *testing.T) {
			d := securedDatabase(t, setup)
			// A pooled connection keeps an empty value after another client's SET LOCAL.
			d.url += "&options=-c%20app.tenant%3D"
			for _, settings := range []string{keyedInto("t"), `"primary_key": {"from": "key"}, "tombstones": "delete"`} {
				for _, record := range []string{`3 => {"tenant":"a"}`, `1 => -`} {
					wantError(t, d.open(settings).Write(t.Context(), batchOf(record)), connectors.ClassFatal, "22P02")
				}
			}
			d.want("TABLE t ORDER BY id", "(1,a) (2,b)")
		})
	}
}

func TestRealAPolicyMayPassWithoutItsSetting(t *testing.T) {
	d := securedDatabase(t, tenantOrAdmin)
	s := d.open(upsertByKey)
	wantRejects(t, mustWrite(t, s, batchOf(`4 => {"tenant":"b"}`)), map[int]string{0: "row-level security"})
	wantRejects(t, mustWrite(t, s, batchOf(`1 => -`)), nil)
	// The role sees no row at this point, so only the later record shows that the policy works.
	wantRejects(t, mustWrite(t, s, batchOf(`4 => {"tenant":"b"}`, `3 => {"tenant":"a"}`)), map[int]string{0: "row-level security"})
	d.want("TABLE t ORDER BY id", "(2,b) (3,a)")
}

func TestRealATombstoneForAnAbsentRowIsDelivered(t *testing.T) {
	for name, setup := range map[string]string{
		"a new table":        ownRows + "TRUNCATE t",
		"an emptied table":   ownRows + "DELETE FROM t",
		"no row is hidden":   maySelect + "CREATE POLICY d ON t FOR DELETE USING (tenant = 'c')",
		"another row passes": tenantOrAdmin,
		"no row security":    "ALTER TABLE t DISABLE ROW LEVEL SECURITY; DELETE FROM t",
	} {
		t.Run(name, func(t *testing.T) {
			d := securedDatabase(t, setup)
			for _, table := range []string{"t", "v"} {
				wantRejects(t, mustWrite(t, d.open(keyedInto(table)), batchOf(`3 => -`)), nil)
			}
		})
	}
}

func TestRealARoleThatMayOnlyInsert(t *testing.T) {
	d := securedDatabase(t, "CREATE POLICY i ON t FOR INSERT WITH CHECK (tenant = 'a');"+triggerThat("IF NEW.id = 9 THEN RAISE check_violation; END IF"))
	d.exec("REVOKE SELECT ON t FROM " + d.schema)
	s := d.open("")
	wantError(t, s.Write(t.Context(), batchOf(`{"id":3,"tenant":"b"}`)), connectors.ClassFatal, "FOR INSERT")
	wantRejects(t, mustWrite(t, s, batchOf(`{"id":3,"tenant":"b"}`, `{"id":4,"tenant":"a"}`)), map[int]string{0: "row-level security"})
	wantRejects(t, mustWrite(t, s, batchOf(`{"id":9,"tenant":"a"}`)), map[int]string{0: "23514"})
	wantRejects(t, mustWrite(t, s, batchOf(`{"id":"x","tenant":"a"}`)), map[int]string{0: `"id"`})
	d.want("TABLE t ORDER BY id", "(1,a) (2,b) (4,a)")
}

func TestRealAViewThatRenamesThePolicysColumn(t *testing.T) {
	d := securedDatabase(t, tenantOrAdmin+"ALTER VIEW v RENAME tenant TO owner")
	s := d.open(keyedInto("v"))
	wantRejects(t, mustWrite(t, s, batchOf(`3 => {"owner":"b"}`, `4 => {"owner":"a"}`, `5 => -`)), map[int]string{0: "row-level security"})
	d.want("TABLE t ORDER BY id", "(1,a) (2,b) (4,a)")
}

func TestRealHiddenPartitionsAreNotTakenForAnEmptyTable(t *testing.T) {
	d := newDatabase(t, `CREATE TABLE t (id int, tenant text) PARTITION BY LIST (tenant); CREATE TABLE a PARTITION OF t FOR VALUES IN ('a');
		CREATE TABLE b PARTITION OF t FOR VALUES IN ('b'); INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ENABLE ROW LEVEL SECURITY;`+ownRows)
	d.asRole("")
	d.exec("GRANT ALL ON t TO " + d.schema)
	s := d.open(`"primary_key": {"from": "key", "fields": ["id"]}, "tombstones": "delete"`)
	wantError(t, s.Write(t.Context(), batchOf(`1 => -`)), connectors.ClassFatal, "may hide it")
	d.exec("DELETE FROM t")
	wantRejects(t, mustWrite(t, s, batchOf(`1 => -`)), nil)
}
