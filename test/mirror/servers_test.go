//go:build real

package mirror

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/debeziumrig"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func realKafka(t *testing.T) *testenv.Cluster {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	return testenv.Kafka(t)
}

// database is a test's own, and has every extension whose types Debezium knows.
type database struct {
	t    *testing.T
	url  *url.URL
	conn *pgx.Conn
}

func newDatabase(t *testing.T) *database {
	server, err := url.Parse(testenv.Require(t, "HOLDFAST_TEST_POSTGIS"))
	must(t, err)
	admin, name := connect(t, server), "mirror_"+strings.ToLower(rand.Text()[:10])
	admin.exec("CREATE DATABASE "+name, "ALTER DATABASE "+name+" SET timezone = UTC")
	t.Cleanup(func() {
		// A replication slot is in the way until the server sees that its client has gone.
		testenv.Eventually(t, "the database to be dropped", func() bool {
			if *keep {
				return true
			}
			_, err := admin.conn.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
			return err == nil
		})
	})
	address := *server
	address.Path = "/" + name
	db := connect(t, &address)
	for _, extension := range []string{"postgis", "vector", "hstore", "ltree", "citext", "isn"} {
		db.exec("CREATE EXTENSION " + extension)
	}
	return db
}

func connect(t *testing.T, address *url.URL) *database {
	conn, err := pgx.Connect(t.Context(), address.String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return &database{t, address, conn}
}

func (db *database) exec(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		if _, err := db.conn.Exec(db.t.Context(), statement); err != nil {
			db.t.Fatalf("%v: %.500s", err, statement)
		}
	}
}

// has reports whether a query gives a row. A table that it names may be missing.
func (db *database) has(query string) bool {
	var found bool
	return db.conn.QueryRow(db.t.Context(), "SELECT EXISTS ("+query+")").Scan(&found) == nil && found
}

func (db *database) tables() debeziumrig.Tables {
	db.t.Helper()
	tables, err := debeziumrig.ReadTables(db.t.Context(), db.conn)
	must(db.t, err)
	return tables
}

// startConnect runs connectors until the test ends, on the jars that a variable names.
func startConnect(t *testing.T, kafka *testenv.Cluster, variable string, connectors ...debeziumrig.Settings) *debeziumrig.Connect {
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	c := &debeziumrig.Connect{
		Classpath: testenv.Require(t, variable), Brokers: kafka.Brokers, Dir: dir, Connectors: connectors, Log: log,
		JavaFlags: []string{
			"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true",
			"-Dlog4j2.configurationFile=" + filepath.Join(testenv.Root(), "test", "servers", "kafka-log4j2.properties"),
		},
	}
	must(t, c.Start())
	t.Cleanup(func() {
		must(t, c.Kill())
		must(t, log.Close())
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			from := bytes.Index(text, []byte(" ERROR "))
			if from < 0 {
				from = max(len(text)-4<<10, 0)
			}
			t.Logf("Connect's log, from its first error or near its end:\n%.4096s", text[from:])
		}
	})
	return c
}
