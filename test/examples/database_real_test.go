//go:build real

package examples

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// database is a test's own, which it reads directly and a worker writes through PgBouncer.
type database struct {
	t      *testing.T
	conn   *pgx.Conn
	pooled string
}

func newDatabase(t *testing.T) *database {
	server, name := testenv.Require(t, "HOLDFAST_TEST_POSTGRES"), "example_"+strings.ToLower(rand.Text())
	at := func(server string) string {
		address, err := url.Parse(server)
		must(t, err)
		address.Path = "/" + name
		return address.String()
	}
	db := &database{t: t, pooled: at(testenv.Require(t, "HOLDFAST_TEST_PGBOUNCER"))}
	admin, err := pgx.Connect(t.Context(), server)
	must(t, err)
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	must(t, err)
	t.Cleanup(func() {
		defer admin.Close(context.Background())
		// A replication slot is in the way until the server sees that its client has gone.
		testenv.Eventually(t, "the database to be dropped", func() bool {
			_, err := admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
			return err == nil
		})
	})
	db.conn, err = pgx.Connect(t.Context(), at(server))
	must(t, err)
	t.Cleanup(func() { _ = db.conn.Close(context.Background()) })
	return db
}

func (db *database) exec(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		_, err := db.conn.Exec(db.t.Context(), statement)
		must(db.t, err)
	}
}

func (db *database) want(query string, want ...string) {
	db.t.Helper()
	rows, _ := db.conn.Query(db.t.Context(), query)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(db.t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		db.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}
