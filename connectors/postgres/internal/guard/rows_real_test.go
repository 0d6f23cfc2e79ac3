//go:build real

package guard

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/bulk"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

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
			must := func(err error) {
				if t.Helper(); err != nil {
					t.Fatal(err)
				}
			}
			conn, err := pgx.Connect(t.Context(), testenv.Require(t, "HOLDFAST_TEST_POSTGRES"))
			must(err)
			defer conn.Close(t.Context())
			table := &Table{store: "pg_temp.", relation: 1}
			run := func(queue func(*bulk.Batch, []*Row), r *Row) error {
				var batch bulk.Batch
				queue(&batch, []*Row{r})
				return batch.Run(t.Context(), conn.PgConn())
			}
			must(conn.PgConn().Exec(t.Context(), strings.Join(table.store.Definition(), ";")+";"+take+"(1, 'a', 1, '{0,0,0,0,0,0,0,0,0,0}')").Close())

			row, again, version := &Row{Key: c.key}, &Row{Key: c.key}, versionOf([10]int64{1, 2, 3, 4, 0, -6, 7, 8, 9, 1 << 62})
			must(run(table.QueueLoad, row))
			must(conn.PgConn().Exec(t.Context(), c.meanwhile).Close())
			row.Apply(version, true)
			if err := run(table.QueueSave, row); !errors.Is(err, c.want) {
				t.Fatalf("got %v, want %v", err, c.want)
			} else if err != nil {
				return
			}
			must(run(table.QueueLoad, again))
			if again.Version != version || !again.Deleted || again.revision != row.revision+1 {
				t.Errorf("it was stored as %+v", again)
			}
		})
	}
}
