//go:build real

package postgres

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

// copied is a batch that is just long enough to go by COPY.
func copied(line string) *connectors.Batch {
	return batchOf(slices.Repeat([]string{line}, minCopyRows)...)
}

// The server would take the eight bytes of a bigint for a float8, without an error.
func TestRealCopyFollowsAColumnToATypeOfTheSameSize(t *testing.T) {
	t.Run("altered between batches", func(t *testing.T) {
		d := newDatabase(t, "CREATE TABLE t (v bigint)")
		s := d.open("")
		mustWrite(t, s, copied(`{"v":7}`))
		d.exec("ALTER TABLE t ALTER v TYPE float8")
		mustWrite(t, s, copied(`{"v":7}`))
		d.want("SELECT v, count(*) FROM t GROUP BY v", "(7,32)")
	})
	t.Run("its schema swapped within a batch", func(t *testing.T) {
		d, next := newDatabase(t, "CREATE TABLE t (v bigint); CREATE TABLE gate (v int)"), newDatabase(t, "CREATE TABLE t (v float8); CREATE TABLE gate (v int)")
		s, batch := d.open(""), copied(`{"v":7}`)
		batch.Records = append(batch.Records, recordsOf(`{"v":1}`)...)
		batch.Records[minCopyRows].Topic = "gate"
		gate, err := d.pool.Begin(t.Context())
		if err == nil {
			_, err = gate.Exec(t.Context(), "LOCK gate")
		}
		if err != nil {
			t.Fatal(err)
		}
		written := make(chan error)
		go func() { written <- s.Write(t.Context(), batch) }()
		d.waitFor("SELECT count(*) FROM pg_locks WHERE relation = 'gate'::regclass AND NOT granted", "(1)")
		d.exec(strings.NewReplacer("old", d.schema, "new", next.schema).Replace(
			"ALTER SCHEMA old RENAME TO old_aside; ALTER SCHEMA new RENAME TO old; ALTER SCHEMA old_aside RENAME TO new"))
		if err := gate.Rollback(t.Context()); err != nil {
			t.Error(err)
		}
		if err := <-written; err != nil {
			t.Fatal(err)
		}
		d.want("SELECT v, count(*) FROM t GROUP BY v", "(7,16)")
	})
}

func TestRealCopyStoresWhatAStatementDoes(t *testing.T) {
	for _, c := range []struct{ sqlType, value string }{
		{"float8", "0." + strings.Repeat("0", 100_000) + "1e100001"},
		{"float8", "-0"}, {"float8", "5e-324"}, {"float4", "1e-45"}, {"float4", "3.4028235e38"},
		{"bigint", "-9223372036854775808"}, {"numeric", "-0.00"}, {"numeric(2,2)", "0.994"}, {"numeric(2,2)", "0.995"},
		{"cents", "1.005"}, {"cents", "-1"}, {"cents", "null"},
		{"timestamp(0)", `"1999-12-31T23:59:58.5"`}, {"timestamptz", `"0001-01-01T00:00+15:59"`}, {"date", `"1582-10-10"`},
		{"char(3)", `"é"`}, {"text", `"\\."`}, {"jsonb", `"\u0000"`}, {"json", `"\u0000"`},
	} {
		d := newDatabase(t, "CREATE DOMAIN cents AS numeric(6,2) NOT NULL CHECK (VALUE > 0); CREATE TABLE t (v "+c.sqlType+")")
		s, line := d.open(`"allow_rounding": true`), `{"v":`+c.value+"}"
		alone := mustWrite(t, s, batchOf(line))
		want := d.query("SELECT DISTINCT v::text FROM t")
		d.exec("DELETE FROM t")
		together := mustWrite(t, s, copied(line))
		if got := d.query("SELECT DISTINCT v::text FROM t"); got != want || len(together.Marks()) != minCopyRows*len(alone.Marks()) {
			t.Errorf("%.30s as %s: COPY stored %s and rejected %d, and a statement %s and %d", c.value, c.sqlType, got, len(together.Marks()), want, len(alone.Marks()))
		}
	}
}

// A COPY that fails is made good by statements, so only their count shows it.
func TestRealABinaryCopyTakesAnyTableName(t *testing.T) {
	const name = `it's \ "t"`
	d := newDatabase(t, "CREATE TABLE "+quote(name)+` (v int); CREATE TABLE statements ();
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS 'BEGIN INSERT INTO statements DEFAULT VALUES; RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT ON `+quote(name)+" EXECUTE FUNCTION note()")
	mustWrite(t, d.open(`"table": `+strconv.Quote(name)), copied(`{"v":7}`))
	d.want("SELECT count(*), (SELECT count(*) FROM statements) FROM "+quote(name), "(16,1)")
}
