//go:build real

package mirror

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/debeziumrig"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

type mysqlDatabase struct {
	t   *testing.T
	url *url.URL
}

func newMySQL(t *testing.T) *mysqlDatabase {
	server, err := url.Parse(testenv.Require(t, "HOLDFAST_TEST_MYSQL"))
	must(t, err)
	db, name := &mysqlDatabase{t, server}, "shop_"+strings.ToLower(rand.Text()[:10])
	db.exec("CREATE DATABASE " + name)
	db.url.Path = "/" + name
	return db
}

func (db *mysqlDatabase) exec(statements ...string) {
	db.t.Helper()
	password, _ := db.url.User.Password()
	client := exec.CommandContext(db.t.Context(), testenv.Require(db.t, "HOLDFAST_TEST_MYSQL_CLIENT"), "--no-defaults",
		"--default-character-set=utf8mb4", "--host="+db.url.Hostname(), "--port="+db.url.Port(), "--user="+db.url.User.Username(),
		"--database="+strings.TrimPrefix(db.url.Path, "/"))
	client.Env = append(os.Environ(), "MYSQL_PWD="+password)
	client.Stdin = strings.NewReader("SET time_zone = '+00:00';" + strings.Join(statements, ";"))
	if output, err := client.CombinedOutput(); err != nil {
		db.t.Fatalf("%v: %s", err, output)
	}
}

// createAllTypes makes a table with a column of each type, and returns what its mirror should be.
func (db *mysqlDatabase) createAllTypes(types []columnType) *debeziumrig.Table {
	want := &debeziumrig.Table{Types: map[string]string{"id": "integer"}, Key: []string{"id"}, Rows: make(map[string]map[string]string)}
	columns := []string{"id int PRIMARY KEY"}
	for i, typ := range types {
		columns, want.Types[columnName(i)] = append(columns, columnName(i)+" "+typ.name), typ.mirrored
	}
	db.exec("CREATE TABLE all_types (" + strings.Join(columns, ", ") + ")")
	return want
}

// insertEveryValue adds the same rows to the table and to what its mirror should be.
func (db *mysqlDatabase) insertEveryValue(types []columnType, firstKey int, want *debeziumrig.Table) {
	var statements []string
	for row := range rowsToCover(types) {
		id := strconv.Itoa(firstKey + row)
		literals, printed := []string{id}, map[string]string{"id": id}
		for i, typ := range types {
			literal, text := "NULL", debeziumrig.Null
			if row < len(typ.values) {
				var differs bool
				if literal, text, differs = strings.Cut(typ.values[row], " => "); !differs {
					text = strings.Trim(literal, "'")
				}
			}
			literals, printed[columnName(i)] = append(literals, literal), text
		}
		statements = append(statements, "INSERT INTO all_types VALUES ("+strings.Join(literals, ", ")+")")
		want.Rows[fmt.Sprintf("id=%q", id)] = printed
	}
	db.exec(statements...)
}

func TestRealAMirrorOfMySQLHasEveryValue(t *testing.T) {
	kafka, source, types := realKafka(t), newMySQL(t), readTypes(t, "mysql_types.txt")
	allTypes := source.createAllTypes(types)
	source.insertEveryValue(types, 0, allTypes)
	source.exec("CREATE TABLE orders (id int PRIMARY KEY, count smallint)", "INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3)")

	r := newReplica(t, kafka)
	startConnect(t, kafka, "HOLDFAST_TEST_DEBEZIUM", debeziumrig.MySQLSource(r.prefix, source.url))
	r.addWorker("public")
	r.await("SELECT FROM orders")

	source.insertEveryValue(types, 100, allTypes)
	source.exec("TRUNCATE orders", "INSERT INTO orders VALUES (3, 3), (4, 4), (5, 5), (6, 6)",
		"UPDATE orders SET id = id + 1 ORDER BY id DESC", "DELETE FROM orders WHERE id = 5",
		"ALTER TABLE orders ADD state varchar(9) DEFAULT 'new' AFTER id, MODIFY count bigint",
		"UPDATE orders SET state = NULL WHERE id = 6", "INSERT INTO orders VALUES (8, 'last', 9007199254740993)")
	r.await("SELECT FROM orders WHERE id = 8")

	order := func(id, state, count string) map[string]string {
		return map[string]string{"id": id, "state": state, "count": count}
	}
	r.check(debeziumrig.Tables{"public.all_types": allTypes, "public.orders": {
		Types: order("integer", "text", "bigint"), Key: []string{"id"},
		Rows: map[string]map[string]string{
			`id="4"`: order("4", "new", "3"), `id="6"`: order("6", debeziumrig.Null, "5"),
			`id="7"`: order("7", "new", "6"), `id="8"`: order("8", "last", "9007199254740993"),
		},
	}})
}
