//go:build real

package examples

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// changeEvents returns the stream as Kafka's own JsonConverter writes it.
func changeEvents(t *testing.T, topic string) (events []*kgo.Record) {
	text, err := os.ReadFile("testdata/orders.tsv")
	must(t, err)
	orNull := func(field []byte) []byte {
		if len(field) == 0 {
			return nil
		}
		return field
	}
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte("\t"))
		events = append(events, &kgo.Record{Topic: topic, Key: orNull(key), Value: orNull(value)})
	}
	return events
}

func TestRealTheChangeEventsAreWhatConnectWrites(t *testing.T) {
	t.Parallel()
	written := testenv.KafkaAt(t).KafkaTool("testdata/Orders.java")
	stored, err := os.ReadFile("testdata/orders.tsv")
	must(t, err)
	if !bytes.Equal(written, stored) {
		t.Fatal("orders.tsv is stale; replace it with the output of: test/servers/kafka.sh tool test/examples/testdata/Orders.java")
	}
}

func TestRealDebeziumToPostgres(t *testing.T) {
	t.Parallel()
	const topic, snapshotLength = "shop.public.orders", 3
	db := newDatabase(t)
	db.exec("SET timezone = UTC")

	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic(topic, 1)
	deliver := func(events []*kgo.Record) {
		kafka.Produce(events...)
		testenv.Eventually(t, "the commit", func() bool {
			offset, _ := kafka.Committed("holdfast-orders-replica", topic, 0)
			return offset > events[len(events)-1].Offset
		})
	}
	w := newWorker(t, kafka, "debezium-to-postgres.yaml", "./cmd/holdfast-sink-postgres",
		"POSTGRES_URL="+db.pooled, "POSTGRES_PASSWORD=", "POSTGRES_SCHEMA=")
	w.Start()

	events := changeEvents(t, topic)
	deliver(events[:snapshotLength])
	db.want("SELECT orders::text FROM orders ORDER BY id",
		`(1,O'Brien,19.90,"2024-02-29 23:59:59.000001",,2024-03-01)`,
		`(2,Zoë,0.05,"2024-02-29 23:59:59.000001",,2024-03-01)`,
		`(9007199254740993,"",-1234567890123456.78,"2024-02-29 23:59:59.000001","2024-03-01 08:00:00.123456+00",2024-03-01)`)

	deliver(events[snapshotLength:])
	stop(t, w)
	db.want("SELECT orders::text FROM orders ORDER BY id",
		`(1,O'Brien,21.00,"2024-02-29 23:59:59.000001","2024-03-02 10:30:00+00",2024-03-01,)`,
		`(4,back,4.40,"2024-02-29 23:59:59.000001",,2024-03-01,SPRING)`,
		`(9007199254740993,,-1234567890123456.78,"2024-02-29 23:59:59.000001",,2024-03-01,)`)
	db.want("SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0 ORDER BY attnum",
		"id bigint", "customer text", "total numeric(18,2)", "placed_at timestamp without time zone",
		"paid_at timestamp with time zone", "ship_by date", "coupon text")
	db.want("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'orders'::regclass AND contype = 'p'", "PRIMARY KEY (id)")

	letters := deadLetters(kafka, "orders-replica.dlq")
	if len(letters) != 2 || !strings.Contains(strings.Join(letters, ""), `"a\u0000b"`) || !strings.Contains(strings.Join(letters, ""), `"op":"t"`) {
		t.Errorf("the dead letters are not the row with a NUL and the truncate: %q", letters)
	}
}
