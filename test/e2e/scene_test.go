// Package e2e tests the holdfast binary, with real plugin processes, against
// the embedded broker or, under make test-real, against Apache Kafka.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// scene is one topic, one group and one destination.
type scene struct {
	*testing.T
	kafka             *testenv.Cluster
	topic, group, dlq string
	http              *harness.Destination
	dir               string
}

func newScene(t *testing.T, partitions int, settings ...string) *scene {
	t.Parallel()
	return sceneOn(t, testenv.Kafka(t), partitions, settings...)
}

// sceneOn leaves the topic unmade if it has no partitions.
func sceneOn(t *testing.T, kafka *testenv.Cluster, partitions int, settings ...string) *scene {
	s := &scene{T: t, kafka: kafka, topic: kafka.Name("topic"), group: kafka.Name("group"), dlq: kafka.Name("dlq"), http: harness.NewDestination(t), dir: t.TempDir()}
	if partitions > 0 {
		kafka.CreateTopic(s.topic, partitions, settings...)
	}
	return s
}

const (
	toHTTP  = `sink: {plugin: http, config: {url: "$URL", format: lines}}`
	toFiles = `sink: {plugin: file, config: {dir: "$DIR"}}`
	withDLQ = `dlq: {topic: $DLQ}`
)

// config gives the connector "c" these keys, a line each. A line that starts
// with ^ goes at the top of the file instead.
func (s *scene) config(keys ...string) string {
	top, connector := "", "connectors:\n  - name: c\n    group: $GROUP\n"
	for _, key := range []string{"topics: [$TOPIC]", "commit_interval: 20ms", toHTTP} {
		name, _, _ := strings.Cut(key, ":")
		if !slices.ContainsFunc(keys, func(given string) bool { return strings.HasPrefix(given, name) }) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		if line, atTop := strings.CutPrefix(key, "^"); atTop {
			top += line + "\n"
		} else {
			connector += "    " + key + "\n"
		}
	}
	return s.expand(top + connector)
}

func (s *scene) expand(text string) string {
	return strings.NewReplacer("$TOPIC", s.topic, "$GROUP", s.group, "$DLQ", s.dlq, "$URL", s.http.URL, "$DIR", s.dir).Replace(text)
}

func (s *scene) start(keys ...string) *harness.Worker {
	return harness.Start(s.T, s.kafka, s.config(keys...))
}

// values returns "<prefix><n>" for n from first up to, but without, end.
func values(prefix string, first, end int) (all []string) {
	for n := first; n < end; n++ {
		all = append(all, fmt.Sprint(prefix, n))
	}
	return all
}

// produce keys each value with what stands before its first colon, if any does.
func (s *scene) produce(partition int32, values ...string) {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: s.topic, Partition: partition, Value: []byte(value)}
		if key, _, keyed := strings.Cut(value, ":"); keyed {
			records[i].Key = []byte(key)
		}
	}
	s.kafka.Produce(records...)
}

func (s *scene) committed(partition int32) int64 {
	offset, _ := s.kafka.Committed(s.group, s.topic, partition)
	return offset
}

func (s *scene) awaitCommit(partition int32, want int64) {
	s.Helper()
	testenv.Eventually(s, fmt.Sprintf("partition %d to commit %d", partition, want), func() bool { return s.committed(partition) == want })
}

func (s *scene) wantCommit(partition int32, want int64) {
	s.Helper()
	if got := s.committed(partition); got != want {
		s.Fatalf("partition %d has committed %d, want %d", partition, got, want)
	}
}

func (s *scene) deadLetters() (values []string) {
	for _, letter := range s.kafka.ReadAll(s.dlq) {
		values = append(values, string(letter.Value))
	}
	return values
}

// fileLines returns the lines of the finished files under the scene's folder.
func (s *scene) fileLines() (lines []string) {
	err := filepath.WalkDir(s.dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		text, err := os.ReadFile(path)
		lines = append(lines, strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")...)
		return err
	})
	if err != nil {
		s.Fatal(err)
	}
	return lines
}

func (s *scene) want(what string, got, want []string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("%s: got %d: %.600s\nwant %d: %.600s", what, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func (s *scene) wantInAnyOrder(what string, got, want []string) {
	s.Helper()
	s.want(what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (s *scene) wantText(what, text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%s lacks %q: %s", what, part, text)
		}
	}
}

func (s *scene) stopCleanly(w *harness.Worker) {
	s.Helper()
	if code := w.Stop(); code != 0 {
		s.Fatalf("the worker exited with %d", code)
	}
}

func hasRead(records int64) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.Totals.Read >= records }
}

func owns(partitions int) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.Ready && len(c.Partitions) == partitions }
}

func hasFailed(c status.Connector) bool { return c.State == status.Failed }

func header(record *kgo.Record, key string) (value string) {
	for _, h := range record.Headers {
		if h.Key == key {
			value = string(h.Value)
		}
	}
	return value
}
