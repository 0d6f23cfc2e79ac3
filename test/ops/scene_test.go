// Package ops tests what an operator uses: the commands, the REST API, the
// metrics and the status page, on real workers.
package ops

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const httpSink = "./cmd/holdfast-sink-http"

// scene is one topic and one destination.
type scene struct {
	*testing.T
	kafka      *testenv.Cluster
	topic, dlq string
	http       *harness.Destination
}

func newScene(t *testing.T, partitions int) *scene {
	t.Parallel()
	return sceneOn(t, testenv.Kafka(t), partitions)
}

func sceneOn(t *testing.T, kafka *testenv.Cluster, partitions int) *scene {
	return &scene{T: t, kafka: kafka, topic: kafka.Topic(partitions), dlq: kafka.Name("dlq"), http: harness.NewDestination(t)}
}

func (s *scene) group(connector string) string { return s.topic + "-" + connector }

// connector is an item of connectors:, with these keys in place of the usual ones.
func (s *scene) connector(name string, keys ...string) string {
	for _, usual := range []string{
		"group: " + s.group(name), "topics: [" + s.topic + "]", "commit_interval: 20ms", "aggregation: {max_wait: 10ms}",
		"delivery: {retry: {initial: 10ms, max: 100ms}}", "dlq: {topic: " + s.dlq + "}",
		"sink: {plugin: http, config: {url: '" + s.http.URL + "', format: lines}}",
	} {
		key, _, _ := strings.Cut(usual, " ")
		if !slices.ContainsFunc(keys, func(given string) bool { return strings.HasPrefix(given, key) }) {
			keys = append(keys, usual)
		}
	}
	return "  - name: " + name + "\n    " + strings.Join(keys, "\n    ") + "\n"
}

func file(connectors ...string) string { return "connectors:\n" + strings.Join(connectors, "") }

func (s *scene) worker(connectors ...string) *harness.Worker {
	return harness.NewWorker(s.T, s.kafka, file(connectors...), httpSink)
}

func (s *scene) start(connectors ...string) *harness.Worker {
	w := s.worker(connectors...)
	w.Start()
	return w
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

func (s *scene) awaitCommit(connector string, partition int32, want int64) {
	s.Helper()
	testenv.Eventually(s, fmt.Sprintf("%s to commit %d", connector, want), func() bool {
		offset, _ := s.kafka.Committed(s.group(connector), s.topic, partition)
		return offset == want
	})
}

func (s *scene) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func (s *scene) wantList(what string, got []string, want ...string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// run checks a command's exit code and parts of its output, and returns it with single spaces.
func (s *scene) run(w *harness.Worker, line string, wantCode int, parts ...string) string {
	s.Helper()
	output, code := w.Command(strings.Fields(line)...)
	if code != wantCode {
		s.Fatalf("holdfast %s exited with %d, want %d:\n%s", line, code, wantCode, output)
	}
	output = strings.Join(strings.FieldsFunc(output, func(r rune) bool { return r == ' ' }), " ")
	s.wantText(output, parts...)
	return output
}

func decode[T any](s *scene, text string) (value T) {
	s.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		s.Fatalf("%v in: %s", err, text)
	}
	return value
}

// request sends "METHOD /path [body]". The code is 0 if nothing answers.
func request(address, line string) (code int, body string) {
	method, rest, _ := strings.Cut(line, " ")
	path, sent, _ := strings.Cut(rest, " ")
	r, err := http.NewRequest(method, "http://"+address+path, strings.NewReader(sent))
	if err != nil {
		return 0, err.Error()
	}
	r.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: time.Minute}).Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s *scene) call(w *harness.Worker, line string, wantCode int, parts ...string) string {
	s.Helper()
	code, body := request(w.Admin, line)
	if code != wantCode {
		s.Fatalf("%.200s answered %d, want %d: %s", line, code, wantCode, body)
	}
	s.wantText(body, parts...)
	return body
}

// offsetOf is an item of a PATCH of offsets.
func (s *scene) offsetOf(partition, offset any) string {
	value := "null"
	if offset != nil {
		value = fmt.Sprintf(`{"kafka_offset":%v}`, offset)
	}
	return fmt.Sprintf(`{"partition":{"kafka_topic":%q,"kafka_partition":%v},"offset":%s}`, s.topic, partition, value)
}

func patch(items ...string) string {
	return `PATCH /connectors/c/offsets {"offsets":[` + strings.Join(items, ",") + "]}"
}

func owns(partitions int) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.Ready && len(c.Partitions) == partitions }
}

func hasRead(records int64) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.Totals.Read >= records }
}

func isStalled(c status.Connector) bool { return c.Stalled }
func hasFailed(c status.Connector) bool { return c.State == status.Failed }
