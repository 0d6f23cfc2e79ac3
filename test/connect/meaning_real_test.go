//go:build real

package connect

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

type settings = map[string]string

// importCluster imports connectors as a cluster, and returns a command that runs them.
func importCluster(t *testing.T, kafka *testenv.Cluster, plugin string, connectors ...settings) func() *exec.Cmd {
	testenv.Binary(t, "./cmd/holdfast-sink-"+plugin)
	answer := map[string]any{}
	for _, connector := range connectors {
		answer[kafka.Name("sink")] = map[string]any{"info": map[string]any{"config": connector, "type": "sink"}}
	}
	text, err := json.Marshal(answer)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	// With static membership, a restart does not wait for a killed worker's session.
	worker := write(t, filepath.Join(dir, "worker.properties"), "bootstrap.servers="+strings.Join(kafka.Brokers, ","),
		"consumer.group.instance.id=only", "key.converter=StringConverter", "value.converter=JsonConverter")
	printed := outputOf(t, holdfast(t, "import", write(t, filepath.Join(dir, "cluster.json"), string(text)), "--worker", worker, "--out", dir), 0)
	if got := strings.Count(printed, "note: consumer.auto.offset.reset"); got != len(connectors) {
		t.Errorf("a note was printed for %d of %d connectors:\n%s", got, len(connectors), printed)
	}
	// As a user would who is content with the window of Camel's idempotency.
	for _, edit := range regexp.MustCompile(`needs an edit before it runs: (.*)`).FindAllStringSubmatch(printed, -1) {
		text, err := os.ReadFile(edit[1])
		if err != nil {
			t.Fatal(err)
		}
		write(t, edit[1], regexp.MustCompile(`.*not_imported: 'camel.idempotency.memory.dimension.*`).ReplaceAllString(string(text), ""))
	}
	t.Setenv("HOLDFAST_ADMIN_LISTEN", testenv.FreeAddr(t))
	return func() *exec.Cmd { return holdfast(t, "run", "-c", filepath.Join(dir, "holdfast.yaml")) }
}

func with(base, more settings) settings {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// event has a field of each type that Connect's sinks write in their own way.
func event(topic string, id int) *kgo.Record {
	return &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},
		{"field":"At","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},{"field":"born","type":"int32","name":"io.debezium.time.Date"},
		{"field":"doc","type":"string"},{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},
		"payload":{"id":%d,"At":1700000000000,"born":19000,"doc":"{\"a\":1}","price":"AgU="}}`, id)}
}

const eventJSON = `{"id":%d,"At":1700000000000,"born":19000,"doc":"{\"a\":1}","price":"AgU="}`

func TestRealImportsFillTheSameTables(t *testing.T) {
	kafka, url := testenv.Kafka(t), testenv.Require(t, "HOLDFAST_TEST_POSTGRES")
	db, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	schema := strings.ToLower(regexp.MustCompile(`\W`).ReplaceAllString(kafka.Name("s"), "_"))
	folded, quoted, changes := "db."+schema+".ORDERS", schema+".Quoted", kafka.Topic(1)
	kafka.CreateTopic(folded, 1)
	kafka.CreateTopic(quoted, 1)
	if _, err := db.Exec(t.Context(), fmt.Sprintf(`CREATE SCHEMA %s; SET search_path = %[1]s;
		CREATE TABLE orders (id int, at timestamp, born int, doc jsonb, price numeric); CREATE TABLE items (id int);
		CREATE TABLE %q (id int, "At" timestamp, born int, doc text, price numeric)`, schema, quoted)); err != nil {
		t.Fatal(err)
	}
	kafka.Produce(event(folded, 1), event(quoted, 2), &kgo.Record{Topic: changes,
		Value: []byte(`{"schema":null,"payload":{"before":null,"after":{"ID":3},"source":{"table":"ITEMS"},"op":"c"}}`)})

	server := db.Config()
	t.Setenv("DB_PASSWORD", server.Password)
	jdbc := settings{
		"connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "connection.user": server.User, "connection.password": "${env:DB_PASSWORD}",
		"connection.url": fmt.Sprintf("jdbc:postgresql://%s:%d/%s?currentSchema=%s", server.Host, server.Port, server.Database, schema),
	}
	defer serve(t, importCluster(t, kafka, "postgres",
		with(jdbc, settings{"topics": folded, "quote.sql.identifiers": "never", "db.timezone": "America/New_York"}),
		with(jdbc, settings{"topics": quoted, "table.name.format": `"${topic}"`}),
		with(jdbc, settings{"topics": changes, "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "table.name.format": "${source.table}"}),
	)())()
	for table, want := range map[string]string{
		"orders": `{"id":1,"at":"2023-11-14T17:13:20","born":19000,"doc":{"a": 1},"price":5.17}`,
		quoted:   `{"id":2,"At":"2023-11-14T22:13:20","born":19000,"doc":"{\"a\":1}","price":5.17}`,
		"items":  `{"id":3}`,
	} {
		var got string
		testenv.Eventually(t, "a row in "+table, func() bool {
			return db.QueryRow(t.Context(), fmt.Sprintf("SELECT row_to_json(t)::text FROM %q t", table)).Scan(&got) == nil
		})
		if got != want {
			t.Errorf("%s has %s, want %s", table, got, want)
		}
	}
}

func newStore(t *testing.T, endpoint string) *s3.Client {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	return s3.New(s3.Options{BaseEndpoint: aws.String(endpoint), Region: "us-east-1", UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(os.Getenv("HOLDFAST_TEST_S3_ACCESS_KEY"), os.Getenv("HOLDFAST_TEST_S3_SECRET_KEY"), "")})
}

func s3Sink(endpoint, bucket string) settings {
	return settings{
		"connector.class": "io.confluent.connect.s3.S3SinkConnector", "store.url": endpoint, "s3.bucket.name": bucket, "s3.region": "us-east-1",
		"aws.access.key.id": "${env:HOLDFAST_TEST_S3_ACCESS_KEY}", "aws.secret.access.key": "${env:HOLDFAST_TEST_S3_SECRET_KEY}",
		"format.class": "JsonFormat", "s3.compression.type": "gzip",
	}
}

// linesIn returns the lines of the compressed objects under prefix.
func linesIn(t *testing.T, store *s3.Client, bucket, prefix string) (lines []string) {
	listed, err := store.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix})
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range listed.Contents {
		object, err := store.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: entry.Key})
		if err != nil || !strings.HasSuffix(*entry.Key, ".json.gz") {
			t.Fatal(*entry.Key, err)
		}
		unpacked, err := gzip.NewReader(object.Body)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(unpacked)
		if object.Body.Close(); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, strings.Fields(string(text))...)
	}
	return lines
}

func TestRealAnImportWritesTheSameObjectsOnce(t *testing.T) {
	kafka, endpoint, bucket := testenv.Kafka(t), testenv.Require(t, "HOLDFAST_TEST_S3"), testenv.Require(t, "HOLDFAST_TEST_S3_BUCKET")
	store, topic := newStore(t, endpoint), kafka.Topic(1)
	run := importCluster(t, kafka, "s3", with(s3Sink(endpoint, bucket), settings{
		"topics": topic, "flush.size": "40", "rotate.interval.ms": "200", "timezone": "Asia/Seoul",
		"partitioner.class": "TimeBasedPartitioner", "path.format": "YYYY/MM/dd/HH/mm", "partition.duration.ms": "600000",
		"timestamp.extractor": "RecordField", "timestamp.field": "At",
	}))
	var want []string
	produce := func(count int) {
		var records []*kgo.Record
		for range count {
			records, want = append(records, event(topic, len(want))), append(want, fmt.Sprintf(eventJSON, len(want)))
		}
		kafka.Produce(records...)
	}
	stored := func() []string { return linesIn(t, store, bucket, "topics/"+topic+"/2023/11/15/07/10/") }

	produce(110)
	killed := run()
	if err := killed.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = killed.Process.Kill() })
	testenv.Eventually(t, "the first objects", func() bool { return len(stored()) >= len(want) })
	_, _ = killed.Process.Kill(), killed.Wait()
	produce(190)
	stop := serve(t, run())
	testenv.Eventually(t, "the last record", func() bool { return slices.Contains(stored(), want[len(want)-1]) })
	stop()
	if got := stored(); !slices.Equal(got, want) {
		t.Errorf("got %d lines, want %d; the first is %s", len(got), len(want), got[0])
	}
}

func TestRealAStringStaysJSONInAnObject(t *testing.T) {
	kafka, endpoint, bucket := testenv.Kafka(t), testenv.Require(t, "HOLDFAST_TEST_S3"), testenv.Require(t, "HOLDFAST_TEST_S3_BUCKET")
	store, typed, plain := newStore(t, endpoint), kafka.Topic(1), kafka.Topic(1)
	kafka.Produce(&kgo.Record{Topic: typed, Value: []byte(`{"schema":{"type":"string"},"payload":"a\nb"}`)},
		&kgo.Record{Topic: typed, Value: []byte(`{"schema":null,"payload":"c"}`)},
		&kgo.Record{Topic: plain, Value: []byte(`"d"`)}, &kgo.Record{Topic: plain, Value: []byte("7")})
	base := with(s3Sink(endpoint, bucket), settings{"flush.size": "2"})
	defer serve(t, importCluster(t, kafka, "s3", with(base, settings{"topics": typed}), with(base, settings{"topics": plain, "value.converter": "StringConverter"}))())()
	for topic, want := range map[string][]string{typed: {`"a\nb"`, `"c"`}, plain: {`"\"d\""`, `"7"`}} {
		var got []string
		testenv.Eventually(t, "both lines", func() bool {
			got = linesIn(t, store, bucket, "topics/"+topic+"/")
			return len(got) >= len(want)
		})
		if !slices.Equal(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRealAnImportRoutesToTheSameIcebergTables(t *testing.T) {
	dir := t.TempDir()
	input := write(t, filepath.Join(dir, "in.properties"), "name=lake", "topics=t", "connector.class=IcebergSinkConnector",
		"value.converter=JsonConverter", "value.converter.schemas.enable=false", "iceberg.catalog.type=rest", "iceberg.catalog.uri=http://127.0.0.1:1",
		"iceberg.tables=a.b,a.c,a.unused", "iceberg.tables.route-field=to.name", "iceberg.table.a.b.route-regex=b|both", `iceberg.table.a.c.route-regex=\\d|both|.*nil.*`)
	outputOf(t, holdfast(t, "import", input, "--out", dir), 0)
	cases := write(t, filepath.Join(dir, "cases.yaml"), `cases:
  - name: routes
    input:
      - value: {to: {name: b}}
      - value: {to: {name: 7}}
      - value: {to: {name: both}}
      - {value: {to: {name: bb}}, expect: dropped}
      - {value: {}, expect: dropped}
      - {value: null, expect: dropped}
    output:
      - {topic: b, value: {to: {name: b}}}
      - {topic: c, value: {to: {name: 7}}}
      - {topic: b+c, value: {to: {name: both}}}`)
	outputOf(t, holdfast(t, "test", "-c", filepath.Join(dir, "holdfast.yaml"), "--cases", cases), 0)
}

func TestRealImportsSendTheSameBodies(t *testing.T) {
	kafka, framed, joined := testenv.Kafka(t), harness.NewDestination(t), harness.NewDestination(t)
	events, words := kafka.Topic(1), kafka.Topic(1)
	kafka.Produce(event(events, 0), event(events, 1))
	for _, word := range []string{"a", "b", "a"} {
		kafka.Produce(&kgo.Record{Topic: words, Value: []byte(word)})
	}
	deduped := harness.NewDestination(t)
	camel := settings{"connector.class": "CamelHttpSinkConnector", "topics": words, "value.converter": "StringConverter"}
	stop := serve(t, importCluster(t, kafka, "http",
		settings{"connector.class": "io.aiven.kafka.connect.http.HttpSinkConnector", "topics": events, "http.url": framed.URL,
			"batching.enabled": "true", "batch.max.size": "2", "batch.prefix": `{"all":[`, "batch.separator": ",", "batch.suffix": "]}"},
		with(camel, settings{"camel.sink.url": joined.URL, "camel.aggregation.size": "3", "camel.aggregation.timeout": "60000",
			"camel.beans.aggregate": "#class:org.apache.camel.kafkaconnector.aggregator.StringAggregator"}),
		with(camel, settings{"camel.sink.url": deduped.URL, "camel.idempotency.enabled": "true"}),
	)())
	framed.AwaitLines(1)
	joined.AwaitLines(3)
	deduped.AwaitLines(2)
	stop()
	got := fmt.Sprint(framed.Batches(), joined.Batches(), deduped.Batches())
	if want := fmt.Sprintf(`[[{"all":[`+eventJSON+","+eventJSON+"]}]] [[a b a]] [[a] [b]]", 0, 1); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRealWhatIsNotCarriedOverStopsValidate(t *testing.T) {
	dir := t.TempDir()
	input := write(t, filepath.Join(t.TempDir(), "in.properties"), "name=zips", "topics=t", "connector.class=CamelFileSinkConnector",
		"camel.sink.path.directoryName="+dir, "camel.beans.aggregate=#class:org.example.ZipAggregationStrategy")
	own := write(t, filepath.Join(dir, "connectors.d", "zips.yaml"), "mine")
	outputOf(t, holdfast(t, "import", input, "--out", dir), 2)
	left, _ := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if text, _ := os.ReadFile(own); string(text) != "mine\n" || left != nil || os.Remove(own) != nil {
		t.Fatalf("the import left %q and %v", text, left)
	}
	outputOf(t, holdfast(t, "import", input, "--out", dir), 0)
	output, err := holdfast(t, "validate", "-c", filepath.Join(dir, "holdfast.yaml")).CombinedOutput()
	if err == nil || !regexp.MustCompile(`zips.yaml:\d+: .*camel.beans.aggregate: .*write aggregation.merge`).Match(output) {
		t.Errorf("%v: %s", err, output)
	}
}
