package testenv

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaTool runs one of Kafka's classes, or a Java source file that uses them,
// and returns its standard output.
func (c *Cluster) KafkaTool(class string, args ...string) []byte {
	c.t.Helper()
	Require(c.t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	ctx, cancel := patiently()
	defer cancel()
	script := filepath.Join(root, "test", "servers", "kafka.sh")
	command := exec.CommandContext(ctx, script, append([]string{"tool", class}, args...)...)
	var stderr bytes.Buffer
	command.Env, command.Stderr = startEnv, &stderr
	output, err := command.Output()
	if err != nil {
		c.t.Fatalf("running %s: %v\n%s%s", class, err, output, &stderr)
	}
	return output
}

// JavaRead returns what Kafka's own consumer reads from a topic, by partition
// and then offset. A record without a timestamp has the zero time.
func (c *Cluster) JavaRead(topic string, readCommitted bool) []*kgo.Record {
	c.t.Helper()
	return c.JavaReadTopics(readCommitted, topic)[topic]
}

// JavaReadTopics is JavaRead for several topics, at the cost of one JVM.
func (c *Cluster) JavaReadTopics(readCommitted bool, topics ...string) map[string][]*kgo.Record {
	c.t.Helper()
	isolation := "read_uncommitted"
	if readCommitted {
		isolation = "read_committed"
	}
	source := filepath.Join(root, "internal", "testenv", "ReadTopics.java")
	output := c.KafkaTool(source, append([]string{strings.Join(c.Brokers, ","), isolation}, topics...)...)

	read := make(map[string][]*kgo.Record)
	for line := range bytes.Lines(output) {
		var got struct {
			Topic          string
			Partition      int32
			Offset, Millis int64
			Key, Value     []byte
			Headers        [][2][]byte
		}
		c.must(json.Unmarshal(line, &got), "parsing the Java consumer's output")
		record := &kgo.Record{Topic: got.Topic, Partition: got.Partition, Offset: got.Offset, Key: got.Key, Value: got.Value}
		if got.Millis != -1 {
			record.Timestamp = time.UnixMilli(got.Millis).UTC()
		}
		for _, header := range got.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(header[0]), Value: header[1]})
		}
		read[got.Topic] = append(read[got.Topic], record)
	}
	for _, records := range read {
		sortRecords(records)
	}
	return read
}
