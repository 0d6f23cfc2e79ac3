//go:build real

package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const postgresPlugin = "./cmd/holdfast-sink-postgres"

func produceTo(kafka *testenv.Cluster, records ...connectors.Record) {
	var sent []*kgo.Record
	for _, r := range records {
		sent = append(sent, &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value})
		for _, header := range r.Headers {
			sent[len(sent)-1].Headers = []kgo.RecordHeader{{Key: header.Key}}
		}
	}
	kafka.Produce(sent...)
}

func TestRealMirrorInAWorker(t *testing.T) {
	for _, guarantee := range []string{"at_least_once", "exactly_once"} {
		if !isPooled() {
			t.Run(guarantee, func(t *testing.T) { checkMirrorInAWorker(t, guarantee) })
		}
	}
}

func checkMirrorInAWorker(t *testing.T, guarantee string) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, note text CONSTRAINT unwanted CHECK (note <> 'bad'), big text)")
	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic("shop.public.t", 2)
	kafka.CreateTopic("shop.public.held", 2)
	produce := func(records ...connectors.Record) { produceTo(kafka, records...) }
	src, held := newSource("t", "id int32", "note string", "big string"), newSource("held", "id int32", "old string")

	// The held table has more waiting than the connector's memory holds.
	backlog := []connectors.Record{held.event("c", "0")}
	produce(backlog...)
	w := harness.Start(t, kafka, fmt.Sprintf(`
memory_limit: 16MiB
connectors:
  - name: copy
    topics_regex: 'shop\..*'
    key: {format: connect_json}
    value: {format: connect_json}
    aggregation: {max_wait: 10ms}
    delivery: {guarantee: %s, retry: {initial: 10ms, max: 200ms}}
    dlq: {topic: copy.dlq}
    sink: {plugin: postgres, config: {url: %q, schema: %s, mode: mirror}}`, guarantee, d.url, d.schema), postgresPlugin)
	d.waitFor("SELECT to_regclass('held') IS NULL", "(f)")
	held.columns[1], backlog = "new string", nil
	for id := range 2000 {
		backlog = append(backlog, held.on(int32(id%2)).event("c", fmt.Sprint(id), `"`+strings.Repeat("x", 10_000)+`"`))
	}
	produce(backlog...)
	testenv.Eventually(t, "the remedy", func() bool {
		why, _ := w.Command("why", "copy")
		return strings.Contains(why, `RENAME COLUMN "old" TO "new"`)
	})

	produce(src.event("c", "1", `"bad"`), src.event("d", "1"), src.tombstone("1"), src.event("c", "2", `"a"`, `"large"`))
	deleted, created := src.move("2", 1, "3", `"b"`, standIn)
	produce(created)
	d.waitFor("SELECT id FROM t", "(2)")
	produce(deleted, src.on(1).event("c", "4", `"bad"`))
	d.waitFor(allOfT, "(3,b,large)")
	testenv.Eventually(t, "the letter", func() bool {
		offset, _ := kafka.Committed("holdfast-copy", "shop.public.t", 1)
		return offset == 2
	})
	produce(src.event("d", "4"), src.event("c", "5"))
	d.waitFor(allOfT, "(3,b,large) (5,,)")

	d.exec("ALTER TABLE t DROP CONSTRAINT unwanted; ALTER TABLE held RENAME old TO new")
	if output, code := w.Command("dlq", "replay", "copy"); code != 0 || len(kafka.ReadAll("copy.dlq")) == 0 {
		t.Errorf("the replay ended with %d: %s", code, output)
	}
	d.want(allOfT, "(3,b,large) (5,,)")
	d.waitFor("SELECT count(new) FROM held", "(2000)")
}

func TestRealVersioningPassesOverAReplayedLetter(t *testing.T) {
	if isPooled() {
		return
	}
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, n int CONSTRAINT unwanted CHECK (n <> 13))")
	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic("t", 1)
	produceTo(kafka, recordsOf(`1 => {"n":13}`, `2 => {"n":13}`, `3 => {"n":1}`, `3 => {"n":13}`, `1 => -`, `2 => {"n":2}`)...)
	w := harness.Start(t, kafka, fmt.Sprintf(`
connectors:
  - name: copy
    topics: [t]
    aggregation: {max_wait: 10ms}
    dlq: {topic: copy.dlq}
    sink: {plugin: postgres, config: {url: %q, schema: %s, mode: upsert, primary_key: {from: key}, versioning: offset}}`, d.url, d.schema), postgresPlugin)
	testenv.Eventually(t, "the commit", func() bool {
		offset, _ := kafka.Committed("holdfast-copy", "t", 0)
		return offset == 6
	})
	d.exec("ALTER TABLE t DROP CONSTRAINT unwanted")
	if output, code := w.Command("dlq", "replay", "copy"); code != 0 {
		t.Errorf("the replay ended with %d: %s", code, output)
	}
	d.want(allOfT, "(2,2) (3,13)")
}
