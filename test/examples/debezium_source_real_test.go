//go:build real

package examples

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// startDebezium captures the table orders under Kafka Connect, into the topic PREFIX.public.orders.
func startDebezium(t *testing.T, kafka *testenv.Cluster, db *database, prefix string) {
	classpath := testenv.Require(t, "HOLDFAST_TEST_DEBEZIUM")
	dir, source := t.TempDir(), db.conn.Config()
	properties := func(name string, lines ...string) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
		return path
	}
	worker := properties("worker.properties", "bootstrap.servers="+strings.Join(kafka.Brokers, ","), "listeners=http://"+testenv.FreeAddr(t),
		"plugin.discovery=service_load", "offset.storage.file.filename="+filepath.Join(dir, "offsets"),
		"key.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter=org.apache.kafka.connect.json.JsonConverter")
	connector := properties("source.properties", "name="+prefix, "connector.class=io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname="+source.Host, fmt.Sprint("database.port=", source.Port), "database.dbname="+source.Database,
		"database.user="+source.User, "database.password="+source.Password, "topic.prefix="+prefix, "table.include.list=public.orders",
		"plugin.name=pgoutput", "slot.name="+source.Database, "publication.autocreate.mode=filtered")

	connect := exec.CommandContext(t.Context(), "java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-Dlog4j2.configurationFile="+filepath.Join(testenv.Root(), "test", "servers", "kafka-log4j2.properties"),
		"-cp", classpath, "org.apache.kafka.connect.cli.ConnectStandalone", worker, connector)
	connect.Stdout, connect.Stderr = t.Output(), t.Output()
	must(t, connect.Start())
	t.Cleanup(func() { _ = connect.Wait() }) // the end of the test's context kills it
}

// largeColumns has each type for which Debezium has a stand-in, and a value that PostgreSQL stores out of line.
var largeColumns = []struct{ name, typ, value string }{
	{"body", "text", "string_agg(md5(n::text), '')"},
	{"image", "bytea", "string_agg(sha256(n::text::bytea), '')"},
	{"doc", "jsonb", "jsonb_agg(md5(n::text))"},
	{"words", "text[]", "array_agg(md5(n::text))"},
	{"counts", "integer[]", "array_agg(n)"},
	{"totals", "bigint[]", "array_agg(n)"},
	{"days", "date[]", "array_agg(date '2024-01-01' + n)"},
	{"ids", "uuid[]", "array_agg(md5(n::text)::uuid)"},
}

// captureChanges returns a topic with the changes to a table of large values.
func captureChanges(t *testing.T, kafka *testenv.Cluster, db *database, prefix string) (topic string) {
	db.exec("CREATE TABLE orders (id integer PRIMARY KEY, note text)", "INSERT INTO orders VALUES (1, 'new'), (2, 'new'), (3, 'new')")
	for _, c := range largeColumns {
		db.exec(fmt.Sprintf("ALTER TABLE orders ADD %s %s, ALTER %[1]s SET STORAGE EXTERNAL", c.name, c.typ),
			fmt.Sprintf("UPDATE orders SET %s = (SELECT %s FROM generate_series(1, 1000) n)", c.name, c.value))
	}
	topic = prefix + ".public.orders"
	kafka.CreateTopic(topic, 1)
	awaitEvents := func(count int) {
		testenv.Eventually(t, "Debezium's events", func() bool { return len(kafka.ReadAll(topic)) == count })
	}
	startDebezium(t, kafka, db, prefix)
	awaitEvents(3)
	db.exec("UPDATE orders SET note = 'paid' WHERE id = 1", "UPDATE orders SET id = 20 WHERE id = 2",
		"ALTER TABLE orders REPLICA IDENTITY FULL", "UPDATE orders SET id = 30 WHERE id = 3", "UPDATE orders SET note = 'paid' WHERE id = 30")
	awaitEvents(11) // a change of key is a delete, a tombstone and a create
	return topic
}

func TestRealDebeziumsLargeValuesArriveOrAreLetters(t *testing.T) {
	t.Parallel()
	kafka, db := realKafka(t), newDatabase(t)
	prefix := kafka.Name("shop")
	topic := captureChanges(t, kafka, db, prefix)

	for unavailable, want := range map[string]struct{ rows, letters []string }{
		"reject": {[]string{"1 new", "30 paid"}, []string{"u 1", "c 20"}},
		"omit":   {[]string{"1 paid", "30 paid"}, []string{"c 20"}},
	} {
		name, schema := kafka.Name("replica"), "with_"+unavailable
		// The sink would store arrays as jsonb in a table of its own making.
		db.exec("CREATE SCHEMA "+schema, "CREATE TABLE "+schema+".orders (LIKE public.orders INCLUDING ALL)")
		w := newWorker(t, kafka, "debezium-to-postgres.yaml", "./cmd/holdfast-sink-postgres",
			"POSTGRES_URL="+db.pooled, "POSTGRES_PASSWORD=", "POSTGRES_SCHEMA="+schema)
		example, err := os.ReadFile(w.Config)
		must(t, err)
		// The cluster is shared, so the names must be this test's own.
		changes := strings.NewReplacer("shop", prefix, "orders-replica", name, "unavailable: reject", "unavailable: "+unavailable)
		must(t, os.WriteFile(w.Config, []byte(changes.Replace(string(example))), 0o600))
		w.Start()
		awaitCommits(t, kafka, name, topic)
		stop(t, w)

		db.want("SELECT id || ' ' || note FROM "+schema+".orders ORDER BY id", want.rows...)
		for _, c := range largeColumns {
			db.want(fmt.Sprintf("SELECT id::text FROM %s.orders r JOIN public.orders s USING (id) WHERE r.%s = s.%[2]s ORDER BY id", schema, c.name), "1", "30")
		}
		var letters []string
		for _, letter := range deadLetters(kafka, name+".dlq") {
			var event struct {
				Payload struct {
					Op    string
					After struct{ ID json.Number }
				}
			}
			if err := json.Unmarshal([]byte(letter), &event); err != nil {
				t.Fatal(err)
			}
			letters = append(letters, event.Payload.Op+" "+event.Payload.After.ID.String())
		}
		if !slices.Equal(letters, want.letters) {
			t.Errorf("with unavailable: %s the dead letters are %q, want %q", unavailable, letters, want.letters)
		}
	}
}
