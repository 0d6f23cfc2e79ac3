package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/debeziumrig"
)

func (b *bench) changesScenario() scenario {
	const debezium = "Debezium's JDBC sink"
	data := b.sized(dataset{changeEvents, uniform, 640_000, 8}, 1000)
	jdbc := b.connect.jdbc
	return scenario{
		name: "changes", columns: []metric{rate, cpu, pluginCPU, compilerCPU, memory, drainTime},
		method: fmt.Sprintf("%s records on 8 partitions are Debezium's events, in JSON with schemas, for the table of postgres with a primary key: 40%% inserts, "+
			"50%% updates of rows chosen at random, and 5%% deletes, each with its tombstone. CPU leaves out the server's. "+
			"Holdfast has mode: mirror and its defaults, so it also stores each row's version, and is timed from the worker's start. "+
			"Kafka Connect 4.1 runs Debezium's JDBC sink 3.3 in a warm JVM with a heap of %d MiB, upserts and deletes by the record's key, "+
			"the driver's reWriteBatchedInserts and `%s`. It is timed from its first row to its last.", commas(data.records), jdbc.heapMiB, jdbc.settings),
		arms:    []arm{{holdfast, data, mirrorChanges}, {debezium, data, sinkChanges}},
		targets: []target{ratio(rate, holdfast, debezium).atLeast(3), ratio(cpu, holdfast, debezium), ratio(memory, holdfast, debezium)},
	}
}

// newKeyedTable has a schema to itself, which also takes the mirror's bookkeeping.
func (t *trial) newKeyedTable() (_ table, schema string) {
	conn := t.connectPostgres()
	schema = uniqueName()
	t.later(func() { _ = conn.Exec(context.Background(), "DROP SCHEMA "+schema+" CASCADE").Close() })
	check(conn.Exec(t.ctx, "CREATE SCHEMA "+schema+"; CREATE TABLE "+schema+".orders ("+orderDefinition+", PRIMARY KEY (id)); CHECKPOINT").Close())
	return table{schema + ".orders", conn}, schema
}

func mirrorChanges(t *trial) sample {
	into, schema := t.newKeyedTable()
	s := t.drainInto(object{}, object{"mode": "mirror", "schema": schema})
	t.checkRows(into, t.data.finalRows())
	return s
}

func sinkChanges(t *trial) sample {
	if t.series.warmConnect == nil {
		c := t.series.startConnectWith(server("HOLDFAST_TEST_DEBEZIUM_JDBC"), t.connect.jdbc.heapMiB)
		t.series.warmConnect = c
		c.warmUp(t, func(limit time.Duration) sample {
			into, name := t.newKeyedTable()
			defer c.remove(t, name)
			return c.jdbcPass(t, into, name, limit)
		})
	}
	c := t.series.warmConnect
	into, name := t.newKeyedTable()
	settleDisk()
	s := c.jdbcPass(t, into, name, t.timeout)
	t.poll(100*time.Millisecond, func() bool { return must(t.committed("connect-"+name)) == int64(t.data.records) })
	c.remove(t, name)
	t.checkRows(into, t.data.finalRows())
	return s
}

// jdbcPass starts a connector, and measures it from its first row until each partition's last, or the limit.
func (c *connectWorker) jdbcPass(t *trial, into table, name string, limit time.Duration) sample {
	settings := debeziumrig.JDBCSink(name, must(url.Parse(server(postgresVariable))), t.data.topic()).
		With(debeziumrig.Settings{"collection.name.format": into.name, "schema.evolution": "none"}).With(parseSettings(t.connect.jdbc.settings))
	settings["connection.url"] += "&reWriteBatchedInserts=true"
	must(call(t.ctx, http.MethodPut, c.url+"/connectors/"+name+"/config", must(json.Marshal(settings))))
	go c.watchForFailure(t, name)

	var lastRows []string
	for id := t.data.records - t.data.partitions; id < t.data.records; id++ {
		_, row := t.data.change(id)
		lastRows = append(lastRows, strconv.FormatInt(row.ID, 10))
	}
	hasRows := func(clause string) bool {
		return len(must(into.conn.Exec(t.ctx, "SELECT 1 FROM "+into.name+" "+clause).ReadAll())[0].Rows) > 0
	}
	t.poll(10*time.Millisecond, func() bool { return hasRows("LIMIT 1") })
	return c.measure(t, func() time.Time {
		deadline := time.Now().Add(limit)
		complete := fmt.Sprintf("WHERE id IN (%s) HAVING count(*) = %d", strings.Join(lastRows, ", "), len(lastRows))
		t.poll(50*time.Millisecond, func() bool { return hasRows(complete) || time.Now().After(deadline) })
		return time.Now()
	})
}

// remove deletes a connector. It waits until its tasks have ended, or the next pass would pay for them.
func (c *connectWorker) remove(t *trial, name string) {
	must(call(t.ctx, http.MethodDelete, c.url+"/connectors/"+name, nil))
	t.poll(200*time.Millisecond, func() bool {
		return len(must(t.admin.DescribeGroups(t.ctx, "connect-"+name))["connect-"+name].Members) == 0
	})
}
