// Package upgrade tests that today's worker takes over from a release: from its
// commits, seals, dead letters and receipts, with its plugins, and in its group.
// The release is built from git's history.
package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const releaseCommit = "a9e263bda9e447f5546bd3f989be69344651ebee"

// version is a worker's binary, and the folders of its plugins.
type version struct {
	holdfast string
	plugins  []string
}

func release(t *testing.T) version {
	dir := testenv.Release(t, releaseCommit)
	return version{filepath.Join(dir, "holdfast"), []string{dir}}
}

func today(t *testing.T, sinks ...string) version {
	v := version{holdfast: testenv.Binary(t, "./cmd/holdfast")}
	for _, sink := range sinks {
		v.plugins = append(v.plugins, filepath.Dir(testenv.Binary(t, "./cmd/holdfast-sink-"+sink)))
	}
	return v
}

func (v version) install(w *harness.Worker) { w.Install(v.holdfast, v.plugins...) }

// upgrades runs a test for today's worker with today's plugins, and again with the release's.
func upgrades(t *testing.T, sinks []string, test func(s *scene, next version)) {
	t.Parallel()
	t.Run("today's plugins", func(t *testing.T) { test(newScene(t), today(t, sinks...)) })
	t.Run("the release's plugins", func(t *testing.T) {
		test(newScene(t), version{today(t).holdfast, release(t).plugins})
	})
}

// scene is a cluster, and a DLQ that its connectors share.
type scene struct {
	*testing.T
	kafka *testenv.Cluster
	dlq   string
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	release(t) // A test that cannot have the release ends before it starts anything.
	kafka := testenv.Kafka(t)
	return &scene{T: t, kafka: kafka, dlq: kafka.Topic(1, "retention.ms=-1")}
}

// connector has a topic and a group of its own.
type connector struct {
	*scene
	name, topic, group string
	// keys are the rest of its config, a line each.
	keys []string
	// encode makes the value of the record with that id.
	encode func(id string) []byte
	// ends has each partition's next offset, and produced the ids so far.
	ends     []int64
	produced []string
}

func (s *scene) connector(name string, partitions int, keys ...string) *connector {
	return &connector{
		scene: s, name: name, topic: s.kafka.Topic(partitions), group: s.kafka.Name("group"),
		keys: keys, encode: asJSON, ends: make([]int64, partitions),
	}
}

func asJSON(id string) []byte { return fmt.Appendf(nil, `{"id": %q, "total": 12.50}`, id) }

// staticMember lets a worker that starts again have its partitions at once.
const staticMember = "  instance_id: one\n"

// worker writes a config. The text of top follows the harness's keys for kafka.
func (s *scene) worker(v version, top string, connectors ...*connector) *harness.Worker {
	config := top + "connectors:\n"
	for _, c := range connectors {
		config += fmt.Sprintf("  - name: %s\n    topics: [%s]\n    group: %s\n    dlq: {topic: %s}\n    commit_interval: 20ms\n    %s\n",
			c.name, c.topic, c.group, s.dlq, strings.Join(c.keys, "\n    "))
	}
	w := harness.NewWorker(s.T, s.kafka, config)
	w.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull}
	v.install(w)
	return w
}

// A record's id holds its kind, which tells a [receiver] how to answer.
const (
	good    = "good"
	bad     = "bad"     // refused
	down    = "down"    // not stored during an outage
	inDoubt = "indoubt" // stored during an outage, and yet answered with an error
)

var idPattern = regexp.MustCompile(`id-[a-z]+-\d+`)

func idsIn(texts ...string) []string { return idPattern.FindAllString(strings.Join(texts, "\n"), -1) }

func ofKind(kind string) func(id string) bool {
	return func(id string) bool { return strings.Contains(id, "id-"+kind+"-") }
}

// records makes one record of each kind, with a new id that is its key too.
func (c *connector) records(partition int32, kinds ...string) (records []*kgo.Record) {
	for _, kind := range kinds {
		n := len(c.produced)
		id := fmt.Sprintf("id-%s-%d", kind, n)
		c.produced = append(c.produced, id)
		records = append(records, &kgo.Record{
			Partition: partition, Key: []byte(id), Value: c.encode(id),
			Headers: []kgo.RecordHeader{{Key: "region", Value: []byte([]string{"east", "west"}[n%2])}},
		})
	}
	return records
}

func (c *connector) send(records ...*kgo.Record) {
	for _, record := range records {
		record.Topic = c.topic
		c.ends[record.Partition]++
	}
	c.kafka.Produce(records...)
}

func (c *connector) produce(partition int32, kinds ...string) {
	c.send(c.records(partition, kinds...)...)
}

func (c *connector) produceEverywhere(kinds ...string) {
	for partition := range c.ends {
		c.produce(int32(partition), kinds...)
	}
}

func (c *connector) committed(partition int) int64 {
	offset, _ := c.kafka.Committed(c.group, c.topic, int32(partition))
	return offset
}

// awaitTheEnd waits until everything is committed, and gives up on a failed connector.
func (c *connector) awaitTheEnd(w *harness.Worker) {
	c.Helper()
	for partition, end := range c.ends {
		testenv.Eventually(c, fmt.Sprintf("%s to commit %d on partition %d", c.name, end, partition), func() bool {
			if failure := w.Connector(c.name).Error; failure != "" {
				c.Fatalf("%s has failed: %s", c.name, failure)
			}
			return c.committed(partition) == end
		})
	}
}

// wantEachOnce checks what a destination holds against what was produced for it.
func (c *connector) wantEachOnce(stored []string) {
	c.Helper()
	c.want(c.name+" stored", stored, slices.DeleteFunc(slices.Clone(c.produced), ofKind(bad)))
}

// want ignores the order.
func (s *scene) want(what string, got, want []string) {
	s.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		s.Errorf("%s:\n got %d: %v\nwant %d: %v", what, len(got), got, len(want), want)
	}
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) stopCleanly(w *harness.Worker) {
	s.Helper()
	if code := w.Stop(); code != 0 {
		s.Fatalf("the worker exited with %d", code)
	}
}
