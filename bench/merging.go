package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

const (
	linesPerOrder = 10
	// orderSlots is how many orders take turns on a partition. A tenth of the slots are
	// between two orders at any time, so 8 partitions have 10,080 open.
	orderSlots = 1400
	mergeBatch = 1000
)

// mergeRules are the settings merge of the forms that have one.
var mergeRules = map[form]string{
	summed:   `{order: last(records).value.order, count: len(records), total: sum(records, .value.amount)}`,
	gathered: `{order: last(records).value.order, lines: map(records, .value), total: sum(records, .value.amount)}`,
}

func (b *bench) mergeScenario() scenario {
	const plain, sum, whole = "decoded", "merged, summed", "merged, with every line"
	data := b.sized(dataset{linesJSON, uniform, 3_024_000, 8}, 5*orderSlots)
	return scenario{
		name: "merge", columns: []metric{rate, cpu, pluginCPU, memory, sharedMemory, files},
		method: commas(data.records) + " order lines of about 200 bytes on 8 partitions are decoded as JSON and written to files of 1,000 records, as they are or merged. " +
			"An order has ten lines and 10,080 are open at a time. They are grouped by an expression and closed by close_when, and their decimal amounts are summed. " +
			"The rate counts the lines read, from the worker's start until its status has all of them delivered.",
		arms:    []arm{{plain, data, merging(verbatim)}, {sum, data, merging(summed)}, {whole, data, merging(gathered)}},
		targets: []target{ratio(rate, sum, plain).atLeast(0.5), ratio(cpu, sum, plain), ratio(rate, whole, plain)},
	}
}

func merging(f form) func(*trial) sample {
	return func(t *trial) sample {
		aggregation := object{"max_records": mergeBatch}
		if rule, merges := mergeRules[f]; merges {
			aggregation = object{
				"group_by": []object{{"expr": "value.order"}}, "close_when": "value.last", "max_wait": "1h",
				"merge": rule, "batch": object{"max_records": mergeBatch},
			}
		}
		dir := t.dir + "/out"
		w := t.startWorker(workerConfig{
			plugin: fileSink, sink: object{"config": object{"dir": dir}},
			connector: object{"value": object{"format": "json"}, "aggregation": aggregation},
		})
		w.awaitDelivered(t.data.records)
		s := cost(t.data.records, time.Since(w.started), must(w.usage()))
		w.finish(t.data.records)
		s[files] = float64(must(checkFiles(dir, f, mergeBatch, t.expect(t.data, f))))
		return s
	}
}

// orderLine is a record of the shape linesJSON.
type orderLine struct {
	order
	number, line int
	last         bool
}

// orderLine staggers the slots, so that orders close at a steady rate. The first and last orders of a slot are short.
func (d dataset) orderLine(id int) orderLine {
	partition, offset := id%d.partitions, id/d.partitions
	slot, turn := offset%orderSlots, offset/orderSlots
	place := turn + slot%linesPerOrder
	return orderLine{
		order:  d.order(id),
		number: (place/linesPerOrder*orderSlots+slot)*d.partitions + partition, line: place % linesPerOrder,
		last: place%linesPerOrder == linesPerOrder-1 || id+orderSlots*d.partitions >= d.records,
	}
}

func (l orderLine) key() string { return "o" + strconv.Itoa(l.number) }

func appendAmount(to []byte, cents int64) []byte {
	return fmt.Appendf(to, "%d.%02d", cents/100, cents%100)
}

func (l orderLine) appendJSON(to []byte) []byte {
	to = strconv.AppendInt(append(to, `{"id":`...), l.ID, 10)
	to = appendText(appendText(appendText(to, "trace", l.Trace), "placed", l.Placed), "order", l.key())
	to = strconv.AppendInt(append(to, `,"line":`...), int64(l.line), 10)
	to = appendAmount(append(appendText(appendText(to, "status", l.Status), "note", l.Note), `,"amount":`...), l.Cents)
	return append(strconv.AppendBool(append(to, `,"last":`...), l.last), '}')
}

// expectMerged adds up the orders in whole cents, apart from any of Holdfast's code.
func expectMerged(d dataset, f form) (want tally.Tally) {
	type openOrder struct {
		count int
		cents int64
		lines []byte
	}
	open := map[int]openOrder{}
	for id := range d.records {
		l := d.orderLine(id)
		o := open[l.number]
		o.count, o.cents, o.lines = o.count+1, o.cents+l.Cents, l.appendJSON(append(o.lines, ','))
		if open[l.number] = o; !l.last {
			continue
		}
		middle := fmt.Sprintf(`"count":%d`, o.count)
		if f == gathered {
			middle = fmt.Sprintf(`"lines":[%s]`, o.lines[1:])
		}
		want.Line(fmt.Appendf(nil, `{"order":%q,%s,"total":%s}`, l.key(), middle, appendAmount(nil, o.cents)))
		delete(open, l.number)
	}
	return want
}
