package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

const (
	postgresVariable = "HOLDFAST_TEST_POSTGRES"
	orderDefinition  = "id bigint, customer text, trace text, placed timestamptz, status text, country varchar(2), cents bigint, paid boolean, note text"
)

func (b *bench) postgresScenarios() []scenario {
	return []scenario{b.postgresScenario(), b.changesScenario()}
}

func (b *bench) postgresScenario() scenario {
	const larger, single, parallel, inBinary = "holdfast, batches of 10,000", "one COPY", "8 COPYs", "one binary COPY"
	data := b.sized(dataset{smallJSON, uniform, 1_000_000, 8}, 1000)
	return scenario{
		name: "postgres", columns: []metric{rate, cpu, pluginCPU, memory, drainTime},
		method: commas(data.records) + " JSON records on 8 partitions become rows of a nine-column table with no index, in the default batches of 1,000 and in larger ones, timed from the worker's start. " +
			"The bare COPY sends the same rows from memory, already in its text format, over one connection and over eight. " +
			"Holdfast sends the binary format, which costs the server less, so a bare COPY of that is shown too.",
		arms: []arm{
			{holdfast, data, insertRows(1000)}, {larger, data, insertRows(10_000)},
			{single, data, copyRows(1, textFormat)}, {parallel, data, copyRows(8, textFormat)}, {inBinary, data, copyRows(1, binaryFormat)},
		},
		targets: []target{
			ratio(rate, holdfast, single).atLeast(0.7), ratio(rate, larger, single).atLeast(0.7), ratio(rate, holdfast, parallel), ratio(rate, holdfast, inBinary),
		},
	}
}

// appendRow writes the order as COPY does.
func (o order) appendRow(to []byte) []byte {
	paid := "f"
	if o.Paid {
		paid = "t"
	}
	return append(to, strings.Join([]string{
		strconv.FormatInt(o.ID, 10), o.Customer, o.Trace, placedAt(o.ID).Format("2006-01-02 15:04:05.999-07"),
		o.Status, o.Country, strconv.FormatInt(o.Cents, 10), paid, o.Note,
	}, "\t")...)
}

// table is an empty table that lasts as long as its trial.
type table struct {
	name string
	conn *pgconn.PgConn
}

func (t *trial) connectPostgres() *pgconn.PgConn {
	url := os.Getenv(postgresVariable)
	if url == "" {
		check(errors.New(postgresVariable + " is not set; add postgres to the servers of with.sh"))
	}
	conn := must(pgconn.Connect(t.ctx, url))
	t.later(func() { _ = conn.Close(context.Background()) })
	return conn
}

func uniqueName() string { return "bench_" + strings.ToLower(rand.Text()[:10]) }

func (t *trial) newTable() table {
	conn := t.connectPostgres()
	name := uniqueName()
	t.later(func() { _ = conn.Exec(context.Background(), "DROP TABLE "+name).Close() })
	check(conn.Exec(t.ctx, "CREATE TABLE "+name+" ("+orderDefinition+") WITH (autovacuum_enabled = false); CHECKPOINT").Close())
	return table{name, conn}
}

func (t *trial) checkRows(in table, want tally.Tally) {
	check(in.conn.Exec(t.ctx, "SET timezone = 'UTC'; SET datestyle = 'ISO'").Close())
	var text bytes.Buffer
	must(in.conn.CopyTo(t.ctx, &text, fmt.Sprintf("COPY %s TO STDOUT", in.name)))
	check(tallyLines(text.Bytes(), rows).Check(want))
}

// drainInto measures a worker with the postgres sink, from its start until it has delivered the topic.
func (t *trial) drainInto(connector, config object) sample {
	config["url"] = strings.ReplaceAll(os.Getenv(postgresVariable), "${", "$${")
	w := t.startWorker(workerConfig{plugin: "./cmd/holdfast-sink-postgres", connector: connector, sink: object{"config": config}})
	w.awaitDelivered(t.data.records)
	s := cost(t.data.records, time.Since(w.started), must(w.usage()))
	w.finish(t.data.records)
	return s
}

func insertRows(batch int) func(*trial) sample {
	return func(t *trial) sample {
		into := t.newTable()
		s := t.drainInto(object{"value": object{"format": "json"}, "aggregation": object{"max_records": batch}}, object{"table": into.name})
		t.checkRows(into, t.expect(t.data, rows))
		return s
	}
}

// copyFormat is one of COPY's formats.
type copyFormat struct {
	name, header, trailer string
	appendRow             func(order, []byte) []byte
}

var (
	textFormat   = copyFormat{name: "text", appendRow: func(o order, to []byte) []byte { return append(o.appendRow(to), '\n') }}
	binaryFormat = copyFormat{"binary", "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00", "\xff\xff", order.appendBinaryRow}
)

func (o order) appendBinaryRow(to []byte) []byte {
	bigint := func(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }
	placed, paid := placedAt(o.ID).Sub(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)), "\x00"
	if o.Paid {
		paid = "\x01"
	}
	values := []string{bigint(o.ID), o.Customer, o.Trace, bigint(placed.Microseconds()), o.Status, o.Country, bigint(o.Cents), paid, o.Note}
	to = binary.BigEndian.AppendUint16(to, uint16(len(values)))
	for _, value := range values {
		to = append(binary.BigEndian.AppendUint32(to, uint32(len(value))), value...)
	}
	return to
}

func copyRows(connections int, format copyFormat) func(*trial) sample {
	return func(t *trial) sample {
		into := t.newTable()
		texts, conns := make([][]byte, connections), make([]*pgconn.PgConn, connections)
		for i := range conns {
			conns[i], texts[i] = t.connectPostgres(), []byte(format.header)
			for id := i; id < t.data.records; id += connections {
				texts[i] = format.appendRow(t.data.order(id), texts[i])
			}
			texts[i] = append(texts[i], format.trailer...)
		}
		settleDisk()
		var copies errgroup.Group
		began := time.Now()
		for i, conn := range conns {
			copies.Go(func() error {
				_, err := conn.CopyFrom(t.ctx, bytes.NewReader(texts[i]), fmt.Sprintf("COPY %s FROM STDIN (FORMAT %s)", into.name, format.name))
				return err
			})
		}
		check(copies.Wait())
		took := time.Since(began)
		t.checkRows(into, t.expect(t.data, rows))
		return sample{rate: float64(t.data.records) / took.Seconds(), drainTime: milliseconds(took)}
	}
}
