//go:build real

package mirror

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/debeziumrig"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// These have everyday values. For plainTypes both sinks make the same columns.
var plainTypes = []columnType{
	{name: "boolean", values: []string{"t", "f"}},
	{name: "smallint", values: []string{"-32768"}},
	{name: "integer", values: []string{"2147483647"}},
	{name: "bigint", values: []string{"9007199254740993"}},
	{name: "real", values: []string{"0.1"}},
	{name: "double precision", values: []string{"0.1", "-1e300"}},
	{name: "numeric(12,3)", values: []string{"-0.001", "999999999.999"}},
	{name: "text", values: []string{"", `Zoë "q" \ 😀`}},
	{name: "character varying(10)", values: []string{"abc "}},
	{name: "bytea", values: []string{`\x00ff`}},
	{name: "uuid", values: []string{"123e4567-e89b-12d3-a456-426614174000"}},
	{name: "date", values: []string{"2024-02-29", "1969-12-31"}},
	{name: "time", values: []string{"23:59:59.999"}},
	{name: "timestamp", values: []string{"2024-02-29 23:59:59.000001"}},
	{name: "timestamp(3)", values: []string{"2024-02-29 23:59:59.001"}},
	{name: "timestamptz", values: []string{"2024-02-29 23:59:59.000001+02"}},
}

// For otherTypes they do not, so Holdfast gets the table that the JDBC sink made, as after a migration.
var otherTypes = []columnType{
	{name: "numeric", values: []string{"1.5"}},
	{name: "jsonb", values: []string{`{"a": [1, "b"]}`, `"123"`}},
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
func imported(t *testing.T, connector debeziumrig.Settings) string {
	file := filepath.Join(t.TempDir(), "connector.properties")
	must(t, connector.Write(file))
	command := exec.CommandContext(t.Context(), testenv.Binary(t, "./cmd/holdfast"), "import", file)
	command.Stderr = t.Output()
	config, err := command.Output()
	must(t, err)
	return string(config)
}

// createLike makes an empty table with the columns of another.
func (db *database) createLike(name string, model *debeziumrig.Table) {
	var columns []string
	for column, typ := range model.Types {
		columns = append(columns, column+" "+typ)
	}
	db.exec(fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", name, strings.Join(columns, ", "), strings.Join(model.Key, ", ")))
}

func TestRealAnImportWritesWhatDebeziumsJDBCSinkDoes(t *testing.T) {
	kafka, source := realKafka(t), newDatabase(t)
	theirs, ours := newDatabase(t), newReplica(t, kafka)
	tables := []*table{tableOfAll("plain", plainTypes), tableOfAll("other", otherTypes)}
	var topics []string
	source.exec("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	for i, table := range tables {
		source.exec(append([]string{table.definition()}, table.everyValue(0, 3)...)...)
		topics = append(topics, ours.prefix+".public."+table.name)
		kafka.CreateTopic(topics[i], 4)
	}
	defaults := debeziumrig.PostgresSource(ours.prefix, source.url).With(debeziumrig.Settings{"table.exclude.list": "public.spatial_ref_sys"})
	for _, key := range []string{"column.propagate.source.type", "interval.handling.mode", "skipped.operations"} {
		delete(defaults, key)
	}
	startConnect(t, kafka, "HOLDFAST_TEST_DEBEZIUM", defaults)
	startConnect(t, kafka, "HOLDFAST_TEST_DEBEZIUM_JDBC", debeziumrig.JDBCSink(ours.prefix+"-jdbc", theirs.url, topics...))
	plain, other := "public."+ours.prefix+"_public_plain", "public."+ours.prefix+"_public_other"
	awaitTheirs := func(latest string) {
		if !ours.settle("connect-"+ours.prefix+"-jdbc", func() bool { return theirs.has(latest) }) {
			t.Fatal("the JDBC sink has stopped short of " + latest)
		}
	}
	awaitTheirs("SELECT FROM " + plain + ", " + other)

	ours.createLike(other, theirs.tables()[other])
	password, _ := ours.url.User.Password()
	ours.group = "connect-" + ours.name()
	ours.run(imported(t, debeziumrig.JDBCSink(ours.name(), ours.url, topics...)),
		strings.ToUpper(ours.prefix)+"_REPLICA_CONNECTION_PASSWORD="+password, "HOLDFAST_ADMIN_LISTEN="+testenv.FreeAddr(t))

	source.exec(slices.Concat(tables[0].everyValue(10, 3), tables[1].everyValue(10, 3))...)
	source.exec("UPDATE plain SET c002 = 5 WHERE id = 0", "DELETE FROM plain WHERE id = 1", "UPDATE plain SET id = 20 WHERE id = 11",
		"ALTER TABLE plain ADD note text", "INSERT INTO plain (id, note) VALUES (99, 'last')")
	latest := "SELECT FROM " + plain + " WHERE id = 99"
	awaitTheirs(latest)
	ours.await(latest)

	// Holdfast drops the spaces in JSON, and counts an interval's 24 hours as a day.
	for _, db := range []*database{theirs, ours.database} {
		db.exec("UPDATE " + other + " SET c001 = c001::jsonb, c003 = justify_hours(c003)")
	}
	want := theirs.tables()
	for column, typ := range want[plain].Types {
		want[plain].Types[column] = strings.Replace(typ, "(6) with", " with", 1) // six digits are the default
	}
	ours.check(want)
}
