// Package fleet tests real workers that share a fleet's topic.
package fleet

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const partitions = 6

// scene is a fleet whose connector c reads one topic into one destination.
type scene struct {
	*testing.T
	kafka                   *testenv.Cluster
	name, topic, group, dlq string
	http                    *harness.Destination
	produced                int
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	return sceneOn(t, testenv.Kafka(t))
}

func sceneOn(t *testing.T, kafka *testenv.Cluster) *scene {
	return &scene{T: t, kafka: kafka, name: kafka.Name("f"), topic: kafka.Topic(partitions), group: kafka.Name("group"), dlq: kafka.Name("dlq"), http: harness.NewDestination(t)}
}

func (s *scene) fleetTopic() string { return "_holdfast-fleet." + s.name }

// connectors is the end of a config, with these keys added to the connector's.
func (s *scene) connectors(keys ...string) string {
	return fmt.Sprintf(`connectors:
  - name: c
    topics: [%s]
    group: %s
    commit_interval: 20ms
    stall_after: 1s
    aggregation: {max_wait: 10ms}
    delivery: {retry: {initial: 50ms, max: 200ms}}
    dlq: {topic: %s}
    sink: {plugin: http, config: {url: '%s/{partition}', format: lines}}
    %s
`, s.topic, s.group, s.dlq, s.http.URL, strings.Join(keys, "\n    "))
}

func (s *scene) config(worker string, keys ...string) string {
	return fmt.Sprintf("fleet: {name: %s, worker: %s, report_interval: 200ms}\n", s.name, worker) + s.connectors(keys...)
}

func (s *scene) start(worker string, keys ...string) *harness.Worker {
	return harness.Start(s.T, s.kafka, s.config(worker, keys...), "./cmd/holdfast-sink-http")
}

// three returns workers a, b and c, once each sees that all have their share.
func (s *scene) three() (a, b, c *harness.Worker) {
	a, b, c = s.start("a"), s.start("b"), s.start("c")
	for _, w := range []*harness.Worker{a, b, c} {
		w.Await("c", "an even share", sharedBy(3))
	}
	return a, b, c
}

func sharedBy(workers int) func(status.Connector) bool {
	return func(c status.Connector) bool {
		live := slices.DeleteFunc(slices.Clone(c.Tasks), func(t status.Task) bool { return t.Silent })
		return len(c.Partitions) == partitions && len(live) == workers &&
			!slices.ContainsFunc(live, func(t status.Task) bool { return len(t.Partitions) != partitions/workers })
	}
}

func everywhere(state status.State, workers int) func(status.Connector) bool {
	return func(c status.Connector) bool {
		return len(c.Tasks) == workers && !slices.ContainsFunc(c.Tasks, func(t status.Task) bool { return t.State != state || t.Silent })
	}
}

// runsAlone implies that the fleet's topic has been read, which owning partitions does not.
func runsAlone(c status.Connector) bool { return sharedBy(1)(c) && everywhere(status.Running, 1)(c) }

// produceToAll adds a new value to each partition.
func (s *scene) produceToAll() {
	for p := range int32(partitions) {
		s.produced++
		s.produce(p, fmt.Sprint("record-", s.produced))
	}
}

func (s *scene) produce(partition int32, value string) {
	s.kafka.Produce(&kgo.Record{Topic: s.topic, Partition: partition, Value: []byte(value)})
}

func (s *scene) awaitAllDelivered() {
	s.Helper()
	testenv.Eventually(s, "every record at the destination", func() bool {
		return len(slices.Compact(slices.Sorted(slices.Values(s.http.Lines())))) == s.produced
	})
}

func (s *scene) awaitFleet(w *harness.Worker, what string, holds func(status.Fleet) bool) status.Fleet {
	s.Helper()
	var worker status.Worker
	testenv.Eventually(s, what, func() bool {
		worker = status.Worker{}
		return w.GetJSON("/v1/status", &worker) && holds(*worker.Fleet)
	})
	return *worker.Fleet
}

func (s *scene) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func (s *scene) run(w *harness.Worker, line string, wantCode int, parts ...string) string {
	s.Helper()
	output, code := w.Command(strings.Fields(line)...)
	if code != wantCode {
		s.Fatalf("holdfast %s exited with %d, want %d:\n%s", line, code, wantCode, output)
	}
	s.wantText(output, parts...)
	return output
}

func (s *scene) call(w *harness.Worker, method, path string, wantCode int, parts ...string) string {
	s.Helper()
	request, _ := http.NewRequest(method, "http://"+w.Admin+path, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != wantCode {
		s.Fatalf("%s %s answered %d, want %d: %s", method, path, response.StatusCode, wantCode, body)
	}
	s.wantText(string(body), parts...)
	return string(body)
}

// wantTasks checks the tasks that Connect's API lists, each as "worker STATE".
func (s *scene) wantTasks(w *harness.Worker, want ...string) {
	s.Helper()
	var answer struct {
		Tasks []struct {
			State  string
			Worker string `json:"worker_id"`
		}
	}
	_ = json.Unmarshal([]byte(s.call(w, "GET", "/connectors/c/status", 200)), &answer)
	var got []string
	for _, task := range answer.Tasks {
		got = append(got, task.Worker+" "+task.State)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the tasks are %q, want %q", got, want)
	}
}

func partitionOn(c status.Connector, worker string) status.Partition {
	return c.Partitions[slices.IndexFunc(c.Partitions, func(p status.Partition) bool { return p.Worker == worker })]
}

// pluginPIDs has each worker's plugin process, which a restart replaces.
func pluginPIDs(w *harness.Worker, workers int) map[string]int {
	pids := map[string]int{}
	w.Await("c", "every plugin to be up", func(c status.Connector) bool {
		clear(pids)
		for _, i := range c.Instances {
			if i.Up {
				pids[i.Worker] = i.PID
			}
		}
		return len(pids) == workers
	})
	return pids
}
