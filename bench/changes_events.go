package main

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

// changeEvents are those of a table of orders. They have the form in which Debezium 3.7's PostgreSQL
// source sends them through JsonConverter, with schemas and with replace.null.with.default=false.
const changeEvents shape = "changes"

// changeCycle repeats in each partition: c creates a row, u updates one, d deletes one, and - is that
// delete's tombstone. It ends in a create, whose row shows that a sink has come that far.
const (
	changeCycle     = "cucuucucud-ucucuucuc"
	createsPerCycle = 8
	// deleteStride spaces the rows that are deleted, one in each cycle.
	deleteStride = createsPerCycle / 2
)

const (
	changeKeySchema = `{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"}],"optional":false,"name":"shop.public.orders.Key"}`
	changeRowSchema = `{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},` +
		`{"type":"string","optional":true,"field":"customer"},{"type":"string","optional":true,"field":"trace"},` +
		`{"type":"string","optional":true,"name":"io.debezium.time.ZonedTimestamp","version":1,"field":"placed"},` +
		`{"type":"string","optional":true,"field":"status"},{"type":"string","optional":true,"field":"country"},` +
		`{"type":"int64","optional":true,"field":"cents"},{"type":"boolean","optional":true,"field":"paid"},` +
		`{"type":"string","optional":true,"field":"note"}],"optional":true,"name":"shop.public.orders.Value","field":`
	changeSchema = `{"type":"struct","fields":[` + changeRowSchema + `"before"},` + changeRowSchema + `"after"},` +
		`{"type":"struct","fields":[{"type":"string","optional":false,"field":"version"},{"type":"string","optional":false,"field":"connector"},` +
		`{"type":"string","optional":false,"field":"name"},{"type":"int64","optional":false,"field":"ts_ms"},` +
		`{"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,` +
		`"parameters":{"allowed":"true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},"default":"false","field":"snapshot"},` +
		`{"type":"string","optional":false,"field":"db"},{"type":"string","optional":true,"field":"sequence"},` +
		`{"type":"int64","optional":true,"field":"ts_us"},{"type":"int64","optional":true,"field":"ts_ns"},` +
		`{"type":"string","optional":false,"field":"schema"},{"type":"string","optional":false,"field":"table"},` +
		`{"type":"int64","optional":true,"field":"txId"},{"type":"int64","optional":true,"field":"lsn"},{"type":"int64","optional":true,"field":"xmin"},` +
		`{"type":"string","optional":true,"field":"origin"},{"type":"int64","optional":true,"field":"origin_lsn"}],` +
		`"optional":false,"name":"io.debezium.connector.postgresql.Source","version":1,"field":"source"},` +
		`{"type":"struct","fields":[{"type":"string","optional":false,"field":"id"},{"type":"int64","optional":false,"field":"total_order"},` +
		`{"type":"int64","optional":false,"field":"data_collection_order"}],"optional":true,"name":"event.block","version":1,"field":"transaction"},` +
		`{"type":"string","optional":false,"field":"op"},{"type":"int64","optional":true,"field":"ts_ms"},` +
		`{"type":"int64","optional":true,"field":"ts_us"},{"type":"int64","optional":true,"field":"ts_ns"}],` +
		`"optional":false,"name":"shop.public.orders.Envelope","version":2}`

	changePayload = `{"before":%s,"after":%s,"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","ts_ms":%d,"snapshot":null,` +
		`"db":"shop","sequence":"[\"%[4]d\",\"%[4]d\"]","ts_us":%[5]d,"ts_ns":%[5]d000,"schema":"public","table":"orders","txId":%[6]d,"lsn":%[4]d,` +
		`"xmin":null,"origin":null,"origin_lsn":null},"transaction":null,"op":"%[7]c","ts_ms":%[8]d,"ts_us":%[9]d,"ts_ns":%[10]d}`
	deletedRow = `{"id":%d,"customer":null,"trace":null,"placed":null,"status":null,"country":null,"cents":null,"paid":null,"note":null}`
)

var changeHeaders = []kgo.RecordHeader{
	{Key: "__debezium.context.connectorLogicalName", Value: []byte("shop")}, {Key: "__debezium.context.taskId", Value: []byte("0")},
	{Key: "__debezium.context.connectorName", Value: []byte("postgresql")}, {Key: "__debezium.context.runId", Value: []byte("01a2c9ec-65ab-7251-b86e-ea1dbf80be9d")},
}

// headers are those of each record.
func (d dataset) headers() []kgo.RecordHeader {
	if d.shape == changeEvents {
		return changeHeaders
	}
	return nil
}

// change returns what a record does, and the row that it leaves or deletes. An update goes to any of its
// partition's rows alike, so a batch seldom has a row twice.
func (d dataset) change(id int) (op byte, row order) {
	offset := id / d.partitions
	cycle, step := offset/len(changeCycle), offset%len(changeCycle)
	created := cycle * createsPerCycle
	for _, earlier := range changeCycle[:step] {
		if earlier == 'c' {
			created++
		}
	}
	number := cycle * deleteStride
	switch op = changeCycle[step]; op {
	case 'c':
		number = created
	case 'u':
		random := seeded(-id)
		if number = int(random.Uint64() % uint64(created)); number%deleteStride == 0 && number <= cycle*deleteStride && created > 1 {
			number++ // that row may have been deleted
		}
	}
	row = d.order(id)
	row.ID = int64(number*d.partitions + id%d.partitions)
	row.Placed = placedAt(row.ID).Format("2006-01-02T15:04:05.000000Z")
	return op, row
}

// changeRecord is [dataset.record] for changeEvents. Each change is a transaction of its own in the source.
func (d dataset) changeRecord(to []byte, id int) (key string, value []byte) {
	op, row := d.change(id)
	key = `{"schema":` + changeKeySchema + `,"payload":{"id":` + strconv.FormatInt(row.ID, 10) + "}}"
	before, after := []byte("null"), row.appendJSON(nil, false)
	switch op {
	case '-':
		return key, nil
	case 'd':
		before, after = fmt.Appendf(nil, deletedRow, row.ID), before
	}
	committed := 1_700_000_000_000_000 + 137*int64(id)
	emitted := 1000*committed + 251_234_567
	to = append(to, `{"schema":`+changeSchema+`,"payload":`...)
	to = fmt.Appendf(to, changePayload, before, after, committed/1000, 67_000_000+296*id, committed, 1000+id, op, emitted/1e6, emitted/1000, emitted)
	return key, append(to, '}')
}

// finalRows is the table that the changes leave.
func (d dataset) finalRows() (want tally.Tally) {
	later := map[int64]bool{}
	for id := d.records - 1; id >= 0; id-- {
		op, row := d.change(id)
		if !later[row.ID] && (op == 'c' || op == 'u') {
			want.Line(row.appendRow(nil))
		}
		later[row.ID] = true
	}
	return want
}
