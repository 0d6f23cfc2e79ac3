//go:build real

package postgres

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// pooledVariable makes every test's sinks connect through PgBouncer.
const pooledVariable = "HOLDFAST_TEST_POOLED"

func isPooled() bool { return os.Getenv(pooledVariable) != "" }

func TestRealAllAgainThroughPgBouncer(t *testing.T) {
	if isPooled() {
		return
	}
	testenv.Require(t, "HOLDFAST_TEST_PGBOUNCER")
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestReal", "-test.timeout=8m")
	again.Env = append(os.Environ(), pooledVariable+"=1")
	if output, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestRealConnectorsKeepToTheirOwnTables(t *testing.T) {
	for _, guarantee := range []string{"at least once", "exactly once"} {
		t.Run(guarantee, func(t *testing.T) {
			d := newDatabase(t, "CREATE TABLE orders (id int, note text); CREATE TABLE refunds (id int, note text)")
			var connectorsAtWork errgroup.Group
			for _, table := range []string{"orders", "refunds"} {
				s := d.open(`"table": "` + table + `"`)
				connectorsAtWork.Go(func() error {
					for id := range int64(9) {
						batch := batchOf(fmt.Sprintf(`{"id":%d,"note":%q}`, id, table))
						if guarantee == "exactly once" {
							batch.ID, batch.Seal = fmt.Sprint(id), &connectors.Seal{Stream: table, Last: id, Floor: id}
						}
						if err := s.Write(t.Context(), batch); err != nil {
							return err
						}
					}
					return nil
				})
			}
			if err := connectorsAtWork.Wait(); err != nil {
				t.Error(err)
			}
			d.want("SELECT note, count(DISTINCT id), count(*) FROM orders GROUP BY 1", "(orders,9,9)")
			d.want("SELECT note, count(DISTINCT id), count(*) FROM refunds GROUP BY 1", "(refunds,9,9)")
		})
	}
}

func TestRealSettingsInTheURLHoldForEachTransactionOnly(t *testing.T) {
	for _, suffix := range []string{
		"&search_path=SCHEMA&app.tenant=a%20b",
		"&options=" + strings.ReplaceAll(url.QueryEscape(`-c search_path=SCHEMA --app.tenant=a\ b`), "+", "%20"),
	} {
		d := newDatabase(t, "CREATE TABLE t (n int, tenant text DEFAULT current_setting('app.tenant', true))")
		d.asRole("")
		d.exec("GRANT CREATE ON SCHEMA " + d.schema + " TO " + d.schema + "; GRANT INSERT ON t TO " + d.schema)
		other := d.open("")
		d.url += strings.ReplaceAll(suffix, "SCHEMA", d.schema)
		mustWrite(t, d.open(`"schema": ""`), sealed(1, 0))
		mustWrite(t, other, batchOf(`{"n":2}`))
		d.want("SELECT n, coalesce(tenant, '') FROM t ORDER BY n", `(1,"a b") (2,"")`)
		d.want("SELECT count(*) FROM holdfast_batches", "(1)")
	}
}

func TestRealPoolerRefusalsFailTheConnector(t *testing.T) {
	d := newDatabase(t, "")
	d.url = testenv.Require(t, "HOLDFAST_TEST_PGBOUNCER") + "&default_transaction_isolation=serializable"
	_, err := Plugin().Open(t.Context(), configOf(t, d.settings("")))
	wantError(t, err, connectors.ClassFatal, "ALTER ROLE")
}
