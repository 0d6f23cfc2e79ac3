//go:build real

package guard

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/bulk"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exec(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	must(t, conn.PgConn().Exec(t.Context(), sql).Close())
}

func run(t *testing.T, conn *pgx.Conn, queue func(*bulk.Batch, []*Row), r *Row) error {
	var batch bulk.Batch
	queue(&batch, []*Row{r})
	return batch.Run(t.Context(), conn.PgConn())
}

func TestRealARowIsSavedOnlyIfItIsAsItWasLoaded(t *testing.T) {
	const take = "TRUNCATE pg_temp.holdfast_rows; INSERT INTO pg_temp.holdfast_rows VALUES "
	for name, c := range map[string]struct {
		key, meanwhile string
		want           error
	}{
		"unchanged":                     {"a", "", nil},
		"still missing":                 {"b", "", nil},
		"changed":                       {"a", "UPDATE pg_temp.holdfast_rows SET revision = 2", ErrConflict},
		"added":                         {"b", take + "(1, 'b', 1, '{}')", ErrConflict},
		"its place has a later change":  {"a", take + "(1, 'a', 2, '{}')", ErrConflict},
		"its place has another key":     {"a", take + "(1, 'c', 1, '{}')", ErrConflict},
		"its place has another table's": {"a", take + "(2, 'a', 1, '{}')", ErrConflict},
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := pgx.Connect(t.Context(), testenv.Require(t, "HOLDFAST_TEST_POSTGRES"))
			must(t, err)
			defer conn.Close(t.Context())
			table := &Table{store: "pg_temp.", relation: 1}
			exec(t, conn, strings.Join(table.store.Definition(), ";")+";"+take+"(1, 'a', 1, '{0,0,0,0,0,0,0,0,0,0}')")

			row, again, version := &Row{Key: c.key}, &Row{Key: c.key}, versionOf([10]int64{1, 2, 3, 4, 0, -6, 7, 8, 9, 1 << 62})
			must(t, run(t, conn, table.QueueLoad, row))
			exec(t, conn, c.meanwhile)
			row.Apply(version, true)
			if err := run(t, conn, table.QueueSave, row); !errors.Is(err, c.want) {
				t.Fatalf("got %v, want %v", err, c.want)
			} else if err != nil {
				return
			}
			must(t, run(t, conn, table.QueueLoad, again))
			if again.Version != version || !again.Deleted || again.revision != row.revision+1 {
				t.Errorf("it was stored as %+v", again)
			}
		})
	}
}

func TestRealASaveThatWaitedForAnotherFindsTheConflict(t *testing.T) {
	var conns [2]*pgx.Conn
	for i := range conns {
		conn, err := pgx.Connect(t.Context(), testenv.Require(t, "HOLDFAST_TEST_POSTGRES"))
		must(t, err)
		defer conn.Close(t.Context())
		conns[i] = conn
	}
	schema := "test_" + strings.ToLower(rand.Text())
	table, first, second := &Table{store: Store(schema + "."), relation: 1}, conns[0], conns[1]
	exec(t, first, "CREATE SCHEMA "+schema+";"+strings.Join(table.store.Definition(), ";"))
	defer exec(t, first, "DROP SCHEMA "+schema+" CASCADE")
	// In the first round both add the row, and in the second both replace it.
	for range 2 {
		rows := [2]*Row{{Key: "a"}, {Key: "a"}}
		for i, row := range rows {
			must(t, run(t, conns[i], table.QueueLoad, row))
			row.Apply(Version{Offset: int64(i)}, false)
		}
		exec(t, first, "BEGIN")
		must(t, run(t, first, table.QueueSave, rows[0]))
		pid, saved := second.PgConn().PID(), make(chan error)
		go func() { saved <- run(t, second, table.QueueSave, rows[1]) }()
		testenv.Eventually(t, "the second to wait", func() (waits bool) {
			must(t, first.QueryRow(t.Context(), "SELECT pg_blocking_pids($1) <> '{}'", pid).Scan(&waits))
			return waits
		})
		exec(t, first, "COMMIT")
		if err := <-saved; !errors.Is(err, ErrConflict) {
			t.Errorf("the second save gave %v", err)
		}
	}
}
