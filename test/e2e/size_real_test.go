//go:build real

package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// These move too many bytes for the race detector, which also spoils any
// measure of memory.

func TestRealBatchOf256MiBInRecordsOf64MiB(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	s := newScene(t, 1)
	want := sha256.New()
	for n := range 4 {
		value := bytes.Repeat([]byte{'a' + byte(n)}, 64<<20)
		s.kafka.Produce(&kgo.Record{Topic: s.topic, Value: value})
		want.Write(append(value, '\n'))
	}
	s.start("^memory_limit: 1GiB", toFiles, "aggregation: {max_bytes: 256MiB, max_wait: 1h}")
	s.awaitCommit(0, 4)

	files, _ := filepath.Glob(filepath.Join(s.dir, "[^.]*"))
	if len(files) != 1 {
		t.Fatalf("the batch became %d files", len(files))
	}
	written, err := os.ReadFile(files[0])
	if got := sha256.Sum256(written); err != nil || !bytes.Equal(got[:], want.Sum(nil)) {
		t.Fatalf("the file's %d bytes differ from the records: %v", len(written), err)
	}
}

func peakMemory(t *testing.T, pid int) int { return memoryOf(t, pid, "VmHWM") }

func memoryOf(t *testing.T, pid int, kind string) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Skip("this system has no /proc to measure memory with")
	}
	kibibytes, _ := strconv.Atoi(string(regexp.MustCompile(kind + `:\s*(\d+)`).FindSubmatch(text)[1]))
	return kibibytes << 10
}

func TestRealBacklogWithADeadSinkStaysWithinMemory(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	const partitions, perPartition, size = 32, 1024, 32 << 10 // 1 GiB
	s := newScene(t, partitions)
	// Each partition is one record batch, which expands more than a thousandfold.
	producer := s.kafka.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(48<<20),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing())
	value := []byte(strings.Repeat("x", size))
	for partition := range int32(partitions) {
		for range perPartition {
			producer.Produce(t.Context(), &kgo.Record{Topic: s.topic, Partition: partition, Value: value}, nil)
		}
		if err := producer.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	s.http.Refuse("", 503)
	w := s.start("^memory_limit: 64MiB", quickRetries)
	c := w.Await("c", "every partition to pause, and many retries", func(c status.Connector) bool {
		paused := 0
		for _, p := range c.Partitions {
			if p.Paused != "" {
				paused++
			}
		}
		return paused == partitions && c.Totals.Retries > 200
	})
	if c.Lag != partitions*perPartition || c.BufferedBytes > 64<<20 {
		t.Errorf("the lag is %d, and %d bytes are buffered", c.Lag, c.BufferedBytes)
	}
	worker, plugin := peakMemory(t, w.PID()), peakMemory(t, c.Instances[0].PID)
	if t.Logf("the worker peaked at %d MiB and its plugin at %d", worker>>20, plugin>>20); worker+plugin > 200<<20 {
		t.Fail()
	}
}

func TestRealThousandPartitions(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	s := sceneOn(t, testenv.FakeKafka(t), 1000)
	var (
		records []*kgo.Record
		all     = values("", 0, 10_000)
	)
	for n, value := range all {
		records = append(records, &kgo.Record{Topic: s.topic, Partition: int32(n % 1000), Key: []byte(value), Value: []byte(value)})
	}
	s.kafka.Produce(records...)
	w := s.start("aggregation: {group_by: [key], max_wait: 1h}")
	if c := w.Await("c", "10,000 open groups", hasRead(10_000)); len(c.Partitions) != 1000 || c.Totals.Delivered != 0 {
		t.Fatalf("it has %d partitions, and delivered %d early", len(c.Partitions), c.Totals.Delivered)
	}
	s.stopCleanly(w)
	s.wantInAnyOrder("delivered", s.http.Lines(), all)
	s.wantCommit(999, 10)
}
