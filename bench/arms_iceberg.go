package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// lakeTable is an Iceberg table of orders, alone in its namespace.
type lakeTable struct {
	*store
	catalog, namespace string
}

func (t *trial) newLakeTable() lakeTable {
	tb := lakeTable{t.newStore(), server("HOLDFAST_TEST_ICEBERG"), "bench_" + strings.ToLower(rand.Text()[:10])}
	var fields []object
	for i, c := range orderColumns {
		fields = append(fields, object{"id": i + 1, "name": c.name, "type": c.iceberg, "required": false})
	}
	must(call(t.ctx, http.MethodPost, tb.catalog+"/v1/namespaces", must(json.Marshal(object{"namespace": []string{tb.namespace}}))))
	must(call(t.ctx, http.MethodPost, tb.tablesURL(), must(json.Marshal(object{
		"name": "orders", "location": "s3://" + tb.bucket + "/" + tb.namespace, "schema": object{"type": "struct", "fields": fields},
		"properties": object{"write.parquet.compression-codec": "zstd"},
	}))))
	return tb
}

func (tb lakeTable) name() string { return tb.namespace + ".orders" }
func (tb lakeTable) tablesURL() string {
	return tb.catalog + "/v1/namespaces/" + tb.namespace + "/tables"
}

// progress counts the table's rows and snapshots, by the catalog's account.
func (tb lakeTable) progress() (rows, snapshots int) {
	var loaded struct {
		Metadata struct {
			Snapshots []struct{ Summary map[string]string }
		}
	}
	check(json.Unmarshal(must(call(tb.t.ctx, http.MethodGet, tb.tablesURL()+"/orders", nil)), &loaded))
	for _, snapshot := range loaded.Metadata.Snapshots {
		added, _ := strconv.Atoi(snapshot.Summary["added-records"]) // absent if there are none
		rows += added
	}
	return rows, len(loaded.Metadata.Snapshots)
}

// complete waits first, so that the catalog takes little CPU from the sink.
func (tb lakeTable) complete() bool {
	tb.t.sleep(200 * time.Millisecond)
	rows, _ := tb.progress()
	return rows >= tb.t.data.records
}

// check reads the files that pyiceberg finds in the table.
func (tb lakeTable) check(s sample) sample {
	const listFiles = `import sys
from pyiceberg.catalog.rest import RestCatalog
uri, name, *values = sys.argv[1:]
s3 = dict(zip(["s3.endpoint", "s3.region", "s3.access-key-id", "s3.secret-access-key"], values))
for task in RestCatalog("bench", uri=uri, **s3).load_table(name).scan().plan_files():
    print(task.file.file_path)`
	paths := must(output(tb.t.ctx, server("HOLDFAST_TEST_PYTHON"), "-c", listFiles, tb.catalog, tb.name(), tb.endpoint, region, tb.accessKey, tb.secretKey))
	sizes, _ := tb.checkParquet(strings.Fields(strings.ReplaceAll(paths, "s3://"+tb.bucket+"/", "")))
	for _, size := range sizes {
		s[storedSize] += size
	}
	_, count := tb.progress()
	s[files], s[snapshots] = float64(len(sizes)), float64(count)
	return s
}

// icebergJob appends a topic to a table exactly once, with a commit every interval.
type icebergJob struct {
	interval    time.Duration
	memoryLimit string
}

func (j icebergJob) holdfast(t *trial) sample {
	tb := t.newLakeTable()
	w := t.startWorker(workerConfig{
		plugin: "./cmd/holdfast-sink-iceberg", spool: true, memoryLimit: j.memoryLimit,
		sink: object{"config": object{"catalog": object{"url": tb.catalog}, "table": tb.name(), "s3": tb.options()}},
		connector: object{
			"value": object{"format": "json"}, "delivery": object{"guarantee": "exactly_once"},
			"aggregation": object{"file_size": "128MiB", "max_wait": j.interval.String()},
		},
	})
	return tb.check(w.measureUntil(tb.complete))
}

func (j icebergJob) connect(t *trial) sample {
	if t.series.warmConnect == nil {
		c := t.series.startConnectWith(t.icebergClasspath(), t.connect.icebergHeapMiB)
		t.series.warmConnect = c
		c.warmUp(t, func(limit time.Duration) sample { return j.connectPass(c, t.newLakeTable(), limit) })
	}
	tb := t.newLakeTable()
	settleDisk()
	s := j.connectPass(t.series.warmConnect, tb, t.timeout)
	t.checkCommitted("connect-"+tb.namespace, t.data.records)
	return tb.check(s)
}

// connectPass measures a connector until the table is complete or the limit, and deletes it.
func (j icebergJob) connectPass(c *connectWorker, tb lakeTable, limit time.Duration) sample {
	t, url := tb.t, c.url+"/connectors/"+tb.namespace
	t.createTopic(tb.namespace, 1)
	settings := must(json.Marshal(object{
		"connector.class": "org.apache.iceberg.connect.IcebergSinkConnector", "tasks.max": t.connect.icebergTasks, "topics": t.data.topic(),
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": false,
		"iceberg.tables": tb.name(), "iceberg.control.topic": tb.namespace, "iceberg.control.commit.interval-ms": j.interval.Milliseconds(),
		"iceberg.catalog.type": "rest", "iceberg.catalog.uri": tb.catalog, "iceberg.catalog.io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
		"iceberg.catalog.s3.endpoint": tb.endpoint, "iceberg.catalog.s3.path-style-access": true, "iceberg.catalog.client.region": region,
		"iceberg.catalog.s3.access-key-id": tb.accessKey, "iceberg.catalog.s3.secret-access-key": tb.secretKey,
		"iceberg.catalog.s3.staging-dir": t.dir,
	}))
	s := c.measure(t, func() time.Time {
		must(call(t.ctx, http.MethodPut, url+"/config", settings))
		go c.watchForFailure(t, tb.namespace)
		deadline := time.Now().Add(limit)
		t.poll(50*time.Millisecond, func() bool { return tb.complete() || time.Now().After(deadline) })
		return time.Now()
	})
	must(call(t.ctx, http.MethodDelete, url, nil))
	// Its tasks must have ended, or the next pass would pay for them.
	t.poll(200*time.Millisecond, func() bool {
		groups, _ := t.admin.DescribeGroups(t.ctx, "connect-"+tb.namespace) // a short pass may end before it exists
		return len(groups["connect-"+tb.namespace].Members) == 0
	})
	return s
}

// fetchIcebergSink resolves the jars once for each version of their list.
func (b *bench) fetchIcebergSink(ctx context.Context) string {
	const pom = "bench/connect/iceberg-pom.xml"
	dir := filepath.Join(b.cache, fmt.Sprintf("iceberg-%x", xxh3.Hash(must(os.ReadFile(pom)))))
	if _, err := os.Stat(dir); err != nil {
		must(output(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom, "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
			"-DincludeScope=runtime", "-DoutputDirectory="+dir+".partial"))
		check(os.Rename(dir+".partial", dir))
	}
	return filepath.Join(dir, "*")
}
