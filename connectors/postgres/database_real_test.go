//go:build real

package postgres

import (
	"context"
	"crypto/rand"
	"io"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// database is a schema of one test's own.
type database struct {
	t      testing.TB
	schema string
	// url is the sinks', and may lead through the pooler. The test's own pool never does.
	url  string
	pool *pgxpool.Pool
}

func newDatabase(t testing.TB, setup string) *database {
	t.Helper()
	return connect(t, "HOLDFAST_TEST_POSTGRES", "HOLDFAST_TEST_PGBOUNCER", uniqueName()).create(setup)
}

// newReplicatedDatabase is on the server whose commits wait for its standby.
func newReplicatedDatabase(t testing.TB, setup string) (primary, standby *database) {
	t.Helper()
	primary = connect(t, "HOLDFAST_TEST_POSTGRES_PRIMARY", "HOLDFAST_TEST_PGBOUNCER_PRIMARY", uniqueName()).create(setup)
	return primary, connect(t, "HOLDFAST_TEST_POSTGRES_STANDBY", "HOLDFAST_TEST_POSTGRES_STANDBY", primary.schema)
}

func uniqueName() string { return "test_" + strings.ToLower(rand.Text()) }

// connect takes the names of the variables that hold the server's URLs.
func connect(t testing.TB, direct, pooled, schema string) *database {
	t.Helper()
	d := &database{t: t, schema: schema, url: testenv.Require(t, direct)}
	config, err := pgxpool.ParseConfig(d.url)
	if err != nil {
		t.Fatal(err)
	}
	config.ConnConfig.RuntimeParams["search_path"] = d.schema
	config.ConnConfig.RuntimeParams["timezone"] = "UTC"
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	if d.pool, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.pool.Close)
	if isPooled() {
		d.url = testenv.Require(t, pooled)
	}
	return d
}

func (d *database) create(setup string) *database {
	d.t.Helper()
	d.exec("CREATE SCHEMA " + d.schema + ";" + setup)
	d.t.Cleanup(func() { d.exec("DROP SCHEMA " + d.schema + " CASCADE") })
	return d
}

func (d *database) exec(sql string) {
	d.t.Helper()
	if _, err := d.pool.Exec(context.Background(), sql); err != nil {
		d.t.Fatal(err)
	}
}

// query returns the rows in PostgreSQL's own text form, with spaces between.
func (d *database) query(sql string) string {
	d.t.Helper()
	rows, _ := d.pool.Query(context.Background(), "SELECT q::text FROM ("+sql+") q")
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		d.t.Fatal(err)
	}
	return strings.Join(texts, " ")
}

func (d *database) want(sql, want string) {
	d.t.Helper()
	if got := d.query(sql); got != want {
		d.t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

func (d *database) waitFor(sql, want string) {
	d.t.Helper()
	for deadline := time.Now().Add(time.Minute); d.query(sql) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.t.Fatalf("%s never gave %s", sql, want)
		}
	}
}

func (d *database) wantColumns(table, want string) {
	d.t.Helper()
	d.want(`SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), '; ' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = '`+table+`'::regclass AND attnum > 0`, `("`+want+`")`)
}

// asRole makes later sinks connect as a new role with the schema's name.
func (d *database) asRole(attributes string) {
	d.exec("CREATE ROLE " + d.schema + " LOGIN PASSWORD 'hunter2' " + attributes + "; GRANT USAGE ON SCHEMA " + d.schema + " TO " + d.schema)
	d.t.Cleanup(func() { d.exec("DROP OWNED BY " + d.schema + "; DROP ROLE " + d.schema) })
	parsed, err := url.Parse(d.url)
	if err != nil {
		d.t.Fatal(err)
	}
	parsed.User = url.UserPassword(d.schema, "hunter2")
	d.url = parsed.String()
}

func (d *database) settings(members string) map[string]any {
	return settingsOf(d.t, map[string]any{"url": d.url, "schema": d.schema}, members)
}

func (d *database) open(members string) *sink {
	d.t.Helper()
	opened, err := Plugin().Open(d.t.Context(), configOf(d.t, d.settings(members)))
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { opened.(io.Closer).Close() })
	return opened.(*sink)
}

func mustWrite(t testing.TB, s *sink, batch *connectors.Batch) *connectors.Batch {
	t.Helper()
	if err := s.Write(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	return batch
}

func batchOf(lines ...string) *connectors.Batch {
	return &connectors.Batch{Attempt: 1, Records: recordsOf(lines...)}
}
