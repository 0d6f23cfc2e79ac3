//go:build real

package mirror

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/test/mirror/rig"
)

// shopTypes have everyday values, since the JDBC sink stops at many of the extremes.
var shopTypes = []columnType{
	{name: "boolean", values: []string{"t", "f"}},
	{name: "smallint", values: []string{"-32768"}},
	{name: "integer", values: []string{"2147483647"}},
	{name: "bigint", values: []string{"9007199254740993"}},
	{name: "real", values: []string{"0.1"}},
	{name: "double precision", values: []string{"0.1", "-1e300"}},
	{name: "numeric(12,3)", values: []string{"-0.001", "999999999.999"}},
	{name: "numeric", values: []string{"1.5"}},
	{name: "text", values: []string{"", `Zoë "q" \ 😀`}},
	{name: "character varying(10)", values: []string{"abc "}},
	{name: "bytea", values: []string{`\x00ff`}},
	{name: "uuid", values: []string{"123e4567-e89b-12d3-a456-426614174000"}},
	{name: "jsonb", values: []string{`{"a": [1, "b"]}`}},
	{name: "date", values: []string{"2024-02-29", "1969-12-31"}},
	{name: "time", values: []string{"23:59:59.999"}},
	{name: "timestamp", values: []string{"2024-02-29 23:59:59.000001"}},
	{name: "timestamp(3)", values: []string{"2024-02-29 23:59:59.001"}},
	{name: "timestamptz", values: []string{"2024-02-29 23:59:59.000001+02"}},
	{name: "timetz", values: []string{"12:00:00+00"}},
	{name: "interval", values: []string{"1 day 02:00:00"}},
	{name: "point", values: []string{"(1.5,-2)"}},
	{name: "hstore", values: []string{"a=>1"}},
	{name: "xml", values: []string{"<a/>"}},
	{name: "bit(4)", values: []string{"1010"}},
	{name: "integer[]", values: []string{"{1,2}"}},
	{name: "text[]", values: []string{`{"a,b",c}`}},
}

// imported returns the config that holdfast import makes of a connector.
func imported(t *testing.T, connector rig.Settings) string {
	file := filepath.Join(t.TempDir(), "connector.properties")
	must(t, connector.Write(file))
	command := exec.CommandContext(t.Context(), testenv.Binary(t, "./cmd/holdfast"), "import", file)
	command.Stderr = t.Output()
	config, err := command.Output()
	must(t, err)
	return string(config)
}

func TestRealAnImportWritesWhatDebeziumsJDBCSinkDoes(t *testing.T) {
	kafka, source := realKafka(t), newDatabase(t)
	orders := tableOfAll("orders", shopTypes)
	source.exec("CREATE PUBLICATION dbz_publication FOR ALL TABLES", orders.definition())
	source.exec(orders.everyValue(0, rowsToCover(shopTypes))...)

	theirs, ours := newDatabase(t), newReplica(t, kafka)
	topic := ours.prefix + ".public.orders"
	kafka.CreateTopic(topic, 4)
	settings := rig.PostgresSource(ours.prefix, source.url).With(rig.Settings{"table.include.list": "public.orders"})
	for _, key := range []string{"column.propagate.source.type", "interval.handling.mode", "skipped.operations"} {
		delete(settings, key)
	}
	startConnect(t, kafka, "HOLDFAST_TEST_DEBEZIUM", settings)
	startConnect(t, kafka, "HOLDFAST_TEST_DEBEZIUM_JDBC", rig.JDBCSink(ours.prefix+"-jdbc", theirs.url, topic))
	config := imported(t, rig.JDBCSink(ours.name(), ours.url, topic))
	password, _ := ours.url.User.Password()
	ours.group = "connect-" + ours.name()
	ours.run(config, strings.ToUpper(ours.prefix)+"_REPLICA_CONNECTION_PASSWORD="+password, "HOLDFAST_ADMIN_LISTEN="+testenv.FreeAddr(t))
	table := strings.ReplaceAll(topic, ".", "_")
	ours.await(`SELECT FROM "` + table + `"`)

	source.exec(orders.everyValue(10, rowsToCover(shopTypes))...)
	source.exec("UPDATE orders SET c002 = 5 WHERE id = 0", "DELETE FROM orders WHERE id = 1", "UPDATE orders SET id = 20 WHERE id = 11",
		"ALTER TABLE orders ADD note text", "INSERT INTO orders (id, note) VALUES (99, 'last')")
	latest := `SELECT FROM "` + table + `" WHERE id = 99`
	ours.await(latest)
	if !ours.settle("connect-"+ours.prefix+"-jdbc", func() bool { return theirs.has(latest) }) {
		t.Fatal("the JDBC sink has stopped short")
	}
	ours.check(theirs.tables())
}
