//go:build real

package connect

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const partitions = 3

// connector is one Connect sink of the topic, and its files.
type connector struct {
	name, dlq, file, properties, yaml string
}

func newConnector(t *testing.T, kafka *testenv.Cluster, topic string, contextHeaders bool) connector {
	dir := t.TempDir()
	c := connector{name: kafka.Name("sink"), dlq: kafka.Name("dlq"), file: filepath.Join(dir, "out.txt"), yaml: filepath.Join(dir, "holdfast.yaml")}
	c.properties = write(t, filepath.Join(dir, "sink.properties"),
		"name="+c.name, "connector.class=standin.FileStreamSinkConnector", "topics="+topic, "file="+c.file,
		"errors.tolerance=all", "errors.deadletterqueue.topic.name="+c.dlq, "errors.deadletterqueue.topic.replication.factor=1",
		fmt.Sprint("errors.deadletterqueue.context.headers.enable=", contextHeaders))
	return c
}

// importWith joins the worker's file and the connector's, as the docs say to.
func (c connector) importWith(t *testing.T, worker []string) {
	own, err := os.ReadFile(c.properties)
	if err != nil {
		t.Fatal(err)
	}
	both := write(t, filepath.Join(t.TempDir(), "both.properties"), append(slices.Clone(worker), string(own))...)
	write(t, c.yaml, outputOf(t, holdfast(t, "import", both), 0), fmt.Sprintf("admin: {listen: %q}", testenv.FreeAddr(t)))
}

// keepProducing writes 0, 1, 2 and so on, so that every stop is mid-topic.
func keepProducing(t *testing.T, kafka *testenv.Cluster, topic string) (stop func() (values []string)) {
	client := kafka.Client()
	producing, cancel := context.WithCancel(t.Context())
	var values []string
	var producer sync.WaitGroup
	producer.Go(func() {
		for n := 0; producing.Err() == nil; n++ {
			record := &kgo.Record{Topic: topic, Partition: int32(n % partitions), Value: []byte(strconv.Itoa(n))}
			if err := client.ProduceSync(context.Background(), record).FirstErr(); err != nil {
				t.Error(err)
				return
			}
			values = append(values, string(record.Value))
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.Cleanup(producer.Wait)
	return func() []string {
		cancel()
		producer.Wait()
		return values
	}
}

func TestRealMoveFromConnectAndBack(t *testing.T) {
	brokers := testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	classpath, kafka := compileStandIn(t), testenv.Kafka(t)
	topic, dir, rest := kafka.Topic(partitions), t.TempDir(), "http://"+testenv.FreeAddr(t)
	worker := []string{
		"bootstrap.servers=" + brokers, "listeners=" + rest, "plugin.discovery=service_load",
		"offset.storage.file.filename=" + filepath.Join(dir, "offsets"),
		"key.converter=org.apache.kafka.connect.storage.StringConverter",
		"value.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable=false",
	}
	workerFile := write(t, filepath.Join(dir, "worker.properties"), worker...)
	moved, bare := newConnector(t, kafka, topic, true), newConnector(t, kafka, topic, false)

	bad := []string{"oops1", "oops22", "oops333"}
	for partition, value := range bad {
		kafka.Produce(&kgo.Record{Topic: topic, Partition: int32(partition), Value: []byte(value)})
	}
	stopProducing := keepProducing(t, kafka, topic)
	byConnect := func() []string { return linesOf(t, moved.file) }
	byHoldfast := func() []string { return linesOf(t, moved.file+".d") }

	stop := serveConnect(t, connectStandalone(classpath, workerFile, moved.properties, bare.properties), rest, moved.name)
	testenv.Eventually(t, "Connect's lines and letters", func() bool {
		return len(byConnect()) >= 30 && len(kafka.ReadAll(moved.dlq)) == len(bad) && len(kafka.ReadAll(bare.dlq)) == len(bad)
	})
	stop()
	beforeTheMove := len(byConnect())

	moved.importWith(t, worker)
	stop = serve(t, holdfast(t, "run", "-c", moved.yaml))
	testenv.Eventually(t, "Holdfast's lines", func() bool { return len(byHoldfast()) >= 30 })
	stop()

	stop = serveConnect(t, connectStandalone(classpath, workerFile, moved.properties), rest, moved.name)
	testenv.Eventually(t, "Connect to go on", func() bool { return len(byConnect()) >= beforeTheMove+30 })
	produced := stopProducing()
	testenv.Eventually(t, "every record", func() bool { return len(byConnect())+len(byHoldfast()) >= len(produced) })
	stop()

	// After clean stops each goes on from the other's commits, and repeats nothing.
	written := slices.Sorted(slices.Values(append(byConnect(), byHoldfast()...)))
	if slices.Sort(produced); !slices.Equal(written, produced) {
		t.Fatalf("%d records were produced, and %d lines written, %d of them by Holdfast", len(produced), len(written), len(byHoldfast()))
	}

	t.Run("letters with context headers", func(t *testing.T) {
		replayConnectsLetters(t, moved, bad, "org.apache.kafka.connect.errors.DataException")
		shown := outputOf(t, holdfast(t, "dlq", "show", "-c", moved.yaml, "--partition", "1", "--cause", "VALUE_CONVERTER"), 0)
		if !strings.Contains(shown, topic+"/1@0") || !strings.Contains(shown, "oops22") || strings.Contains(shown, "__connect") {
			t.Fatalf("dlq show printed:\n%s", shown)
		}
	})
	t.Run("letters without", func(t *testing.T) {
		bare.importWith(t, worker)
		replayConnectsLetters(t, bare, bad, "")
	})
}

func replayConnectsLetters(t *testing.T, c connector, values []string, kind string) {
	wantListed := func(replayed int) {
		t.Helper()
		var listed struct {
			Causes []struct {
				Kind              string
				Letters, Replayed int
			}
		}
		text := outputOf(t, holdfast(t, "dlq", "list", "--json", "-c", c.yaml), 0)
		if err := json.Unmarshal([]byte(text), &listed); err != nil || fmt.Sprint(listed.Causes) != fmt.Sprintf("[{%s %d %d}]", kind, len(values), replayed) {
			t.Fatalf("%v: dlq list printed %s", err, text)
		}
	}
	before := linesOf(t, c.file+".d")
	outputOf(t, holdfast(t, "dlq", "replay", "-c", c.yaml), 4) // they are still not JSON
	wantListed(0)

	config, err := os.ReadFile(c.yaml)
	if err != nil {
		t.Fatal(err)
	}
	write(t, c.yaml, strings.Replace(string(config), "format: json", "format: bytes", 1))
	outputOf(t, holdfast(t, "dlq", "replay", "-c", c.yaml), 0)
	wantListed(len(values))
	got, want := slices.Sorted(slices.Values(linesOf(t, c.file+".d"))), slices.Sorted(slices.Values(append(before, values...)))
	if !slices.Equal(got, want) {
		t.Fatalf("the replay added %d lines, want %v", len(got)-len(before), values)
	}
}
