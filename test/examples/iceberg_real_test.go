//go:build real

package examples

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func startIceberg(t *testing.T, kafka *testenv.Cluster, lake *testenv.Lake, env ...string) *harness.Worker {
	w := newWorker(t, kafka, "json-to-iceberg.yaml", "./cmd/holdfast-sink-iceberg", append(env,
		"ICEBERG_URL="+lake.URL, "ICEBERG_TABLE="+lake.Namespace+".orders", "ICEBERG_TOKEN=", "SPOOL_DIR="+t.TempDir(),
		"S3_ENDPOINT="+lake.S3["s3.endpoint"], "S3_ACCESS_KEY="+lake.S3["s3.access-key-id"], "S3_SECRET_KEY="+lake.S3["s3.secret-access-key"],
		"AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)...)
	w.Start()
	return w
}

// withCommitsHeld puts the lake behind a gateway that passes on no commit until release is called.
func withCommitsHeld(t *testing.T, lake *testenv.Lake) (_ *testenv.Lake, release func()) {
	target, err := url.Parse(lake.URL)
	if err != nil {
		t.Fatal(err)
	}
	held, release := context.WithCancel(t.Context())
	proxy := httputil.NewSingleHostReverseProxy(target)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/tables/") {
			<-held.Done()
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(gateway.Close)
	behind := *lake
	behind.URL = gateway.URL
	return &behind, release
}

func TestRealJSONToIceberg(t *testing.T) {
	t.Parallel()
	const topic, undated = "orders", `{"id":3,"ordered_at":"soon"}`
	lake := testenv.S3Lake(t)
	records := []*kgo.Record{
		{Topic: topic, Value: []byte(`{"id":1,"ordered_at":"2024-02-29T23:59:59Z","total":12.5}`)},
		{Topic: topic, Value: []byte(`{"id":2,"ordered_at":"2024-03-01T00:00:00Z","coupon":"spring"}`)},
		{Topic: topic, Value: []byte(undated)},
		{Topic: topic, Key: []byte("a tombstone")},
	}
	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic(topic, 1)
	kafka.Produce(records...)

	w := startIceberg(t, kafka, lake, "MAX_WAIT=100ms")
	w.Await("orders-lake", "every record to be read", func(c status.Connector) bool {
		return len(c.Partitions) == 1 && int(c.Partitions[0].Position) == len(records)
	})
	stop(t, w)

	got := strings.TrimSpace(string(lake.Python(`
table = catalog.load_table((namespace, "orders"))
print(len(table.scan().plan_files()), *table.scan(row_filter="ordered_at >= '2024-03-01T00:00:00+00:00'", selected_fields=("id", "coupon", "_offset")).to_arrow().to_pylist())`)))
	if want := "2 {'id': 2, 'coupon': 'spring', '_offset': 1}"; got != want {
		t.Errorf("pyiceberg read %s, want %s", got, want)
	}
	if letters := deadLetters(kafka, "orders-lake.dlq"); !slices.Equal(letters, []string{undated}) {
		t.Errorf("the dead letters are %q", letters)
	}
}

func TestRealSpooledBatchesShareASnapshot(t *testing.T) {
	t.Parallel()
	const topic, partitions, each = "orders", 6, 100
	lake, kafka := testenv.S3Lake(t), testenv.FakeKafka(t)
	kafka.CreateTopic(topic, partitions)
	value := []byte(`{"ordered_at":"2024-02-29T23:59:59Z","note":"` + strings.Repeat("x", 90_000) + `"}`)
	for i := range int32(partitions * each) {
		kafka.Produce(&kgo.Record{Topic: topic, Partition: i % partitions, Value: value})
	}
	// Each batch has 9 MB, so under this limit only one is read at a time.
	slow, release := withCommitsHeld(t, lake)
	w := startIceberg(t, kafka, slow, "HOLDFAST_MEMORY_LIMIT=16MiB", "MAX_WAIT=1h", "HOLDFAST_CONNECTORS_0_AGGREGATION_MAX_RECORDS=100")
	w.Await("orders-lake", "every batch to start before any is committed", func(c status.Connector) bool { return c.InFlightBatches == partitions })
	release()
	w.Await("orders-lake", "every record to be delivered", func(c status.Connector) bool { return c.Totals.Delivered == partitions*each })
	stop(t, w)

	got := strings.TrimSpace(string(lake.Python(`
table = catalog.load_table((namespace, "orders"))
print(table.current_snapshot().summary["total-records"], len(table.scan().plan_files()), len(table.snapshots()) < 4)`)))
	if got != "600 6 True" {
		t.Errorf("records, files and whether snapshots are few: %s", got)
	}
}
