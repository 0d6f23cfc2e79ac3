//go:build real

package examples

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// shopRows is enough for keys of two bytes, such as 517.
const shopRows = 600

// shopTable is a table, and the connector and topic, of one name, that fill it.
type shopTable struct{ table, word, name, keyFormat, valueFormat string }

func (s shopTable) connector(guarantee, url string) string {
	return fmt.Sprintf(`
  - name: %[1]s
    topics: [%[1]s]
    key: {format: %[2]s}
    value: {format: %[3]s}
    aggregation: {max_records: 25, max_wait: 100ms}
    delivery: {guarantee: %[4]s}
    dlq: {topic: %[1]s.dlq}
    sink:
      plugin: postgres
      config: {url: %[5]q, table: %[6]s, mode: upsert, primary_key: {from: key}}`,
		s.name, s.keyFormat, s.valueFormat, guarantee, url, s.table)
}

// rows returns what is left after all that shop.py writes.
func (s shopTable) rows() (rows []string) {
	for id := 1; id <= shopRows; id++ {
		row := fmt.Sprintf("%d: %s %[1]d", id, s.word)
		if id%3 == 0 {
			row += ", amended"
		}
		if id%10 != 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

// The two tables have one shape, so a row in the wrong one would raise no error.
func TestRealProducersThroughARegistryAndAPooler(t *testing.T) {
	t.Parallel()
	python, registry := testenv.Require(t, "HOLDFAST_TEST_PYTHON"), testenv.Require(t, "HOLDFAST_TEST_REGISTRY")
	for _, guarantee := range []string{"at_least_once", "exactly_once"} {
		t.Run(guarantee, func(t *testing.T) {
			t.Parallel()
			kafka, db := realKafka(t), newDatabase(t)
			orders := shopTable{"orders", "order", kafka.Topic(3), "avro", "avro"}
			refunds := shopTable{"refunds", "refund", kafka.Topic(3), "json_schema", "protobuf"}
			db.exec("CREATE TABLE orders (id bigint PRIMARY KEY, note text NOT NULL)", "CREATE TABLE refunds (LIKE orders INCLUDING ALL)")

			producer := exec.CommandContext(t.Context(), python, "testdata/shop.py",
				strings.Join(kafka.Brokers, ","), registry, orders.name, refunds.name, strconv.Itoa(shopRows))
			producer.Stderr = t.Output()
			must(t, producer.Run())

			w := harness.Start(t, kafka, fmt.Sprintf("  schema_registry: {url: %q}\nconnectors:", registry)+
				orders.connector(guarantee, db.pooled)+refunds.connector(guarantee, db.pooled), "./cmd/holdfast-sink-postgres")
			awaitCommits(t, kafka, orders.name, orders.name)
			awaitCommits(t, kafka, refunds.name, refunds.name)
			stop(t, w)

			for _, s := range []shopTable{orders, refunds} {
				db.want("SELECT id || ': ' || note FROM "+s.table+" ORDER BY id", s.rows()...)
				if letters := deadLetters(kafka, s.name+".dlq"); !slices.Equal(letters, []string{"\x01this is not avro at all"}) {
					t.Errorf("the dead letters of %s are %q", s.table, letters)
				}
			}
		})
	}
}
