//go:build real

package postgres

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const (
	asMirror = `"mode": "mirror"`
	standIn  = `"__debezium_unavailable_value"`
)

// source makes the records that Debezium's PostgreSQL connector and JsonConverter would, for a
// table whose key is its first column.
type source struct {
	table, schema string
	mySQL, plain  bool
	// columns are as schemaOf takes them.
	columns []string
	// partition is that of the next record.
	partition  int32
	lsn, clock int64
	offsets    map[int32]int64
}

func newSource(table string, columns ...string) *source {
	return &source{table: table, columns: columns, lsn: 1000, clock: 1_700_000_000_000_000, offsets: map[int32]int64{}}
}

// schemaOf reads "NAME TYPE[:LOGICAL NAME] [more members]". The field is optional unless the members say otherwise.
func schemaOf(column string) string {
	parts := append(strings.SplitN(column, " ", 3), "")
	base, logical, _ := strings.Cut(parts[1], ":")
	members := fmt.Sprintf(`"type":%q`, strings.TrimSuffix(base, "[]"))
	switch {
	case logical == "Decimal":
		members += `,"name":"org.apache.kafka.connect.data.Decimal"`
	case logical != "":
		members += `,"name":"io.debezium.` + logical + `"`
	}
	if strings.HasSuffix(base, "[]") {
		members = `"type":"array","items":{` + members + `,"optional":true}`
	}
	if !strings.Contains(parts[2], `"optional"`) {
		members += `,"optional":true`
	}
	return strings.TrimSuffix(fmt.Sprintf(`{%s,"field":%q,%s`, members, parts[0], parts[2]), ",") + "}"
}

func (s *source) wrap(fields, payload string) []byte {
	if s.plain {
		return []byte(payload)
	}
	return fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[%s]},"payload":%s}`, fields, payload)
}

// row takes the columns' values; those left out are null.
func (s *source) row(values []string) string {
	var members []string
	for i, column := range s.columns {
		value := "null"
		if i < len(values) {
			value = values[i]
		}
		members = append(members, rawjson.Key(strings.Fields(column)[0])+value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (s *source) on(partition int32) *source {
	s.partition = partition
	return s
}

// event makes the next change.
func (s *source) event(op string, values ...string) connectors.Record {
	s.lsn += 100
	return s.again(op, values...)
}

// again makes another event of the last change.
func (s *source) again(op string, values ...string) connectors.Record {
	s.clock++
	before, after := "null", s.row(values)
	switch op {
	case "d":
		before, after = after, before
	case "t":
		after = "null"
	}
	origin := fmt.Sprintf(`"connector":"postgresql","db":"shop","sequence":"[\"%d\",\"%d\"]","schema":%q,"lsn":%[2]d`, s.lsn-50, s.lsn, cmp.Or(s.schema, "public"))
	if s.mySQL {
		origin = fmt.Sprintf(`"connector":"mysql","db":"shop","sequence":null,"file":"binlog.%06d","pos":%d,"row":0`, s.lsn/1000, s.lsn%1000+4)
	}
	var fields []string
	for _, column := range s.columns {
		fields = append(fields, schemaOf(column))
	}
	r := s.record(s.wrap(`{"type":"struct","optional":true,"field":"after","fields":[`+strings.Join(fields, ",")+`]}`,
		fmt.Sprintf(`{"before":%s,"after":%s,"source":{%s,"table":%q,"ts_us":%d},"op":%q,"ts_us":%d}`, before, after, origin, s.table, s.lsn*1000, op, s.clock)))
	if op != "t" {
		r.Key = s.key(values[0])
	}
	return r
}

func (s *source) key(value string) []byte {
	return s.wrap(schemaOf(s.columns[0]), "{"+rawjson.Key(strings.Fields(s.columns[0])[0])+value+"}")
}

func (s *source) record(value []byte) connectors.Record {
	topic := "shop." + cmp.Or(s.schema, "public") + "." + s.table
	s.offsets[s.partition]++
	return connectors.Record{Topic: topic, SourceTopic: topic, Partition: s.partition, Offset: s.offsets[s.partition] - 1, Value: value}
}

func (s *source) tombstone(key string) connectors.Record {
	r := s.record(nil)
	r.Key = s.key(key)
	return r
}

// move changes a key. The delete goes to the current partition.
func (s *source) move(from string, to int32, values ...string) (deleted, created connectors.Record) {
	deleted = s.event("d", from)
	created = s.on(to).again("c", values...)
	deleted.Headers, created.Headers = []connectors.Header{{Key: "__debezium.newkey"}}, []connectors.Header{{Key: "__debezium.oldkey"}}
	return deleted, created
}

// live is a batch as a worker sends it, and replayed as holdfast dlq replay does.
func live(records ...connectors.Record) *connectors.Batch {
	batch := replayed(records...)
	seen := map[connectors.TopicPartition]bool{}
	for _, r := range records {
		if at := (connectors.TopicPartition{Topic: r.SourceTopic, Partition: r.Partition}); !seen[at] {
			seen[at], batch.Logs = true, append(batch.Logs, connectors.Log{TopicPartition: at, Tag: 7})
		}
	}
	return batch
}

func replayed(records ...connectors.Record) *connectors.Batch {
	return &connectors.Batch{Connector: "copy", Attempt: 1, Records: records}
}

// deliver writes records that must all be taken.
func deliver(t testing.TB, s *sink, records ...connectors.Record) {
	t.Helper()
	wantRejects(t, mustWrite(t, s, live(records...)), nil)
}

// wantHeld writes records of which the last must be retried.
func wantHeld(t testing.TB, s *sink, phrase string, records ...connectors.Record) (message string) {
	t.Helper()
	cause := mustWrite(t, s, live(records...)).Marks()[len(records)-1]
	wantError(t, cause, connectors.ClassRetry, phrase)
	return fmt.Sprint(cause)
}
