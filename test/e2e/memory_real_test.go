//go:build real

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// The terms of "A container's memory" in docs/performance.md, for the default memory_limit.
const (
	mib          = 1 << 20
	memoryLimit  = 256 * mib
	workerMemory = memoryLimit*5/4 + 60*mib
	pluginMemory = 30 * mib
)

// load is a backlog that meets a failing sink, which later recovers.
type load struct {
	partitions, perPartition, connectors int
	value                                func() []byte
	codec                                kgo.CompressionCodec
	keys                                 string // of each connector
	// batch is the bytes of the largest batch, where that is more than a fifth of the connector's share.
	batch int
	// decoded is the size of a record once decoded, where that is above a tenth of the share.
	decoded int
	// letters says that the sink never gets the records, as they cannot be decoded.
	letters bool
	// split says that the sink rejects a batch of over half the memory_limit.
	split bool
}

func (l load) formula() int {
	return workerMemory + l.connectors*(pluginMemory+2*max(memoryLimit/l.connectors/5, l.batch))
}

func text(size int) func() []byte {
	return func() []byte { return bytes.Repeat([]byte("x"), size) }
}

func noise(size int) func() []byte {
	return func() []byte {
		value := make([]byte, size)
		_, _ = rand.Read(value)
		return value
	}
}

// document returns JSON with spaces, which decoding has to copy.
func document(size int) func() []byte {
	return func() []byte {
		item := `{"name": "` + strings.Repeat("x", 986) + `"}, `
		return []byte("[" + strings.Repeat(item, size/len(item)) + "0]")
	}
}

// swellingSchema makes 45 bytes of JSON from each byte of Avro.
const swellingSchema = `{"type":"array","items":{"type":"record","name":"r","fields":[{"name":"a_field_whose_name_is_37_letters_long","type":"boolean"}]}}`

func swellingAvro(size int) func() []byte {
	return func() []byte {
		head := binary.AppendVarint([]byte{0, 0, 0, 0, 1}, int64(size))
		return append(append(head, bytes.Repeat([]byte{1}, size)...), 0)
	}
}

// deepObject has 170 KB, and 15 MB once it is flattened.
func deepObject() []byte {
	fields := values(`"`, 0, 15_000)
	return []byte(`{"` + strings.Repeat("n", 1000) + `":{` + strings.Join(fields, `":1,`) + `":1}}`)
}

func TestRealMemoryFormula(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	const asJSON, asAvro = "value: {format: json}", "value: {format: avro}"
	for name, l := range map[string]load{
		"the largest batch":        {partitions: 1, perPartition: 4000, value: text(100_000), keys: "aggregation: {max_bytes: 256MiB, max_records: 100000, max_wait: 5s}", batch: memoryLimit * 3 / 4},
		"the largest batch, split": {partitions: 1, perPartition: 2000, value: text(100_000), keys: "aggregation: {max_bytes: 256MiB, max_records: 100000, max_wait: 5s}", batch: memoryLimit * 3 / 4, split: true},
		"ordinary records":         {partitions: 32, perPartition: 2000, value: text(8000), keys: "delivery: {ordering: none, max_in_flight: 64}", codec: kgo.ZstdCompression()},
		"large JSON":               {partitions: 12, perPartition: 2, value: document(20e6), keys: asJSON},
		"large JSON in zstd":       {partitions: 12, perPartition: 2, value: document(20e6), keys: asJSON, codec: kgo.ZstdCompression()},
		"Avro that swells":         {partitions: 12, perPartition: 1, value: swellingAvro(900_000), keys: asAvro, decoded: 40 * mib},
		"a transform that swells":  {partitions: 12, perPartition: 2, value: deepObject, keys: asJSON + ", transforms: [{flatten: {}}]"},
		"large dead letters":       {partitions: 12, perPartition: 2, value: noise(20e6), keys: asJSON, letters: true},
		"four connectors":          {connectors: 4, partitions: 8, perPartition: 4, value: document(3e6), keys: asJSON, codec: kgo.GzipCompression()},
	} {
		t.Run(name, func(t *testing.T) {
			l.connectors = cmp.Or(l.connectors, 1)
			capped := capMemory(t, l.formula())
			w, sink := l.start(t, capped)
			if !l.letters {
				awaitRest(t, w, 4)
			}
			sink.mended.Store(true)
			worker, plugins := l.finish(t, w)
			twice := memoryOf(t, w.PID(), "RssShmem") // a plugin's peak has these pages too
			t.Logf("the worker peaked at %d MiB and the plugins at %d, of which they share %d; the formula gives %d%s",
				worker/mib, plugins/mib, twice/mib, l.formula()/mib, capped.peak())
			// The peaks need not coincide, and each has its binary's pages, which a cap would only evict.
			if worker+plugins-twice-memoryOf(t, w.PID(), "RssFile") > l.formula()+l.decoded {
				t.Error("that is more than the formula allows")
			}
			sink.mu.Lock()
			defer sink.mu.Unlock()
			if t.Logf("the largest batch had %d MiB", sink.largest/mib); int(sink.largest) < l.batch*3/4 && !l.split {
				t.Error("that is too small")
			}
			if want := l.connectors * l.partitions * l.perPartition; !l.letters && int(sink.lines.Load()) != want {
				t.Errorf("%d of %d records arrived", sink.lines.Load(), want)
			}
		})
	}
}

// lineCounter is a destination that keeps nothing, and answers 503 until it is mended.
type lineCounter struct {
	split  bool
	mended atomic.Bool
	lines  atomic.Int64

	mu      sync.Mutex
	largest int64
}

func (c *lineCounter) Write(data []byte) (int, error) {
	c.lines.Add(int64(bytes.Count(data, []byte("\n"))))
	return len(data), nil
}

func (c *lineCounter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer time.Sleep(200 * time.Millisecond) // so that writes overlap as far as they may
	if c.mended.Load() {
		size, _ := io.Copy(c, r.Body)
		c.mu.Lock()
		c.largest = max(c.largest, size)
		c.mu.Unlock()
		return
	}
	if size, _ := io.Copy(io.Discard, r.Body); c.split && size > memoryLimit/2 {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusServiceUnavailable)
}

func (l load) start(t *testing.T, capped cgroup, env ...string) (*harness.Worker, *lineCounter) {
	kafka, sink := testenv.Kafka(t), &lineCounter{split: l.split}
	topic, dlq, value := kafka.Topic(l.partitions), kafka.Topic(l.partitions), l.value()
	t.Cleanup(func() { _, _ = kafka.Admin().DeleteTopics(context.Background(), topic, dlq) })
	producer := kafka.Client(kgo.ProducerBatchCompression(l.codec), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(max(len(value)+1000, 1e6))), kgo.MaxBufferedBytes(64*mib))
	var records []*kgo.Record
	for n := range l.partitions * l.perPartition {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % l.partitions), Value: value})
	}
	if err := producer.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}

	destination := httptest.NewServer(sink)
	t.Cleanup(destination.Close)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": swellingSchema})
	}))
	t.Cleanup(registry.Close)
	config := fmt.Sprintf("  schema_registry: {url: %q}\nconnectors:\n", registry.URL)
	for n := range l.connectors {
		config += fmt.Sprintf("  - {name: c%d, group: %s, topics: [%s], dlq: {topic: %s}, sink: {plugin: http, config: {url: %q}}, %s}\n",
			n, kafka.Name("group"), topic, dlq, destination.URL, l.keys)
	}
	w := harness.NewWorker(t, kafka, config, "./cmd/holdfast-sink-http")
	w.Install(capped.wrap(t, testenv.Binary(t, "./cmd/holdfast")), filepath.Dir(testenv.Binary(t, "./cmd/holdfast-sink-http")))
	w.Env = append(env, "GOMAXPROCS=8")
	w.Start()
	return w, sink
}

// awaitRest waits until each connector has retried that often since it last read a record.
func awaitRest(t *testing.T, w *harness.Worker, retries int64) {
	lastRead := map[string]status.Totals{}
	awaitAll(t, w, "reading to stop", func(c status.Connector) bool {
		if c.Totals.Read != lastRead[c.Name].Read {
			lastRead[c.Name] = c.Totals
		}
		return c.Totals.Retries >= lastRead[c.Name].Retries+retries
	})
}

// awaitAll asks rarely, so as to add little to what is measured.
func awaitAll(t *testing.T, w *harness.Worker, what string, holds func(status.Connector) bool) (worker status.Worker) {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(500 * time.Millisecond) {
		worker = status.Worker{}
		all := w.GetJSON("/v1/status", &worker)
		for _, c := range worker.Connectors {
			all = holds(c) && all
		}
		if all {
			return worker
		}
	}
	t.Fatalf("timed out waiting for %s", what)
	return worker
}

// finish waits for every record to settle, and returns the peaks of resident memory.
func (l load) finish(t *testing.T, w *harness.Worker) (worker, plugins int) {
	done := awaitAll(t, w, "every record to settle", func(c status.Connector) bool {
		return c.Totals.Delivered+c.Totals.DeadLettered == int64(l.partitions*l.perPartition)
	})
	for _, c := range done.Connectors {
		if c.Instances[0].Restarts > 0 {
			t.Errorf("the plugin of %s was restarted", c.Name)
		}
		plugins += peakMemory(t, c.Instances[0].PID)
	}
	return peakMemory(t, w.PID()), plugins
}

// cgroup is the folder of a memory cgroup, or empty for none.
type cgroup string

// capMemory makes a cgroup under the one that HOLDFAST_TEST_CGROUP names, if that is set.
func capMemory(t *testing.T, limit int) cgroup {
	parent := os.Getenv("HOLDFAST_TEST_CGROUP")
	if parent == "" {
		return ""
	}
	dir, err := os.MkdirTemp(parent, "holdfast-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { testenv.Eventually(t, "the cgroup to empty", func() bool { return os.Remove(dir) == nil }) })
	if err := os.WriteFile(cgroup(dir).file("memory.max", "memory.limit_in_bytes"), []byte(strconv.Itoa(limit)), 0o600); err != nil {
		t.Fatal(err)
	}
	return cgroup(dir)
}

func (c cgroup) file(v2, v1 string) string {
	if _, err := os.Stat(filepath.Join(string(c), v2)); err == nil {
		return filepath.Join(string(c), v2)
	}
	return filepath.Join(string(c), v1)
}

// wrap returns a program that runs binary inside the cgroup.
func (c cgroup) wrap(t *testing.T, binary string) string {
	if c == "" {
		return binary
	}
	script := filepath.Join(t.TempDir(), "capped")
	if err := testenv.WriteExecutable(script, fmt.Sprintf("#!/bin/sh\necho $$ >'%s/cgroup.procs' && exec '%s' \"$@\"\n", c, binary)); err != nil {
		t.Fatal(err)
	}
	return script
}

func (c cgroup) peak() string {
	text, err := os.ReadFile(c.file("memory.peak", "memory.max_usage_in_bytes"))
	if err != nil {
		return ""
	}
	peak, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return fmt.Sprintf("; their cgroup peaked at %d", peak/mib)
}

func TestRealHundredStuckConnectorsRest(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	l := load{connectors: 100, partitions: 8, perPartition: 500, value: document(2000), keys: "value: {format: json}"}
	w, _ := l.start(t, "", "GODEBUG=gctrace=1", "HOLDFAST_KAFKA_METADATA_REFRESH=30s", "HOLDFAST_KAFKA_SESSION_TIMEOUT=45s")
	awaitRest(t, w, 6)
	time.Sleep(30 * time.Second) // for the retries to back off
	var buffered int64
	for _, c := range awaitAll(t, w, "a status", func(status.Connector) bool { return true }).Connectors {
		buffered += c.BufferedBytes
	}

	const window = 10 * time.Second
	collections, cpu := strings.Count(w.Log(), "\ngc "), cpuTime(t, w.PID())
	time.Sleep(window)
	collections, cpu = strings.Count(w.Log(), "\ngc ")-collections, cpuTime(t, w.PID())-cpu
	peak := peakMemory(t, w.PID())
	t.Logf("in %s the worker collected %d times and took %s of CPU; it buffers %d MiB and peaked at %d", window, collections, cpu, buffered/mib, peak/mib)
	if collections > 5 || peak > workerMemory+l.connectors*mib {
		t.Error("that is too often, or more than the formula allows")
	}
}

func cpuTime(t *testing.T, pid int) time.Duration {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		t.Skip("this system has no /proc to measure with")
	}
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}
