//go:build real

package ops

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// startConnect runs a distributed Kafka Connect worker that has the sink Discard.
func (s *scene) startConnect(classpath string) (address string) {
	dir, address := s.TempDir(), testenv.FreeAddr(s)
	if output, err := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", dir, "testdata/connect/Discard.java").CombinedOutput(); err != nil {
		s.Fatalf("javac: %v\n%s", err, output)
	}
	settings := []string{
		"bootstrap.servers=" + strings.Join(s.kafka.Brokers, ","), "listeners=http://" + address, "group.id=" + s.kafka.Name("connect"),
		"key.converter=org.apache.kafka.connect.storage.StringConverter", "value.converter=org.apache.kafka.connect.storage.StringConverter",
		"plugin.discovery=service_load", "offset.flush.interval.ms=100", "topic.tracking.allow.reset=false",
	}
	for _, store := range []string{"config", "offset", "status"} {
		settings = append(settings, store+".storage.topic="+s.kafka.Topic(1, "cleanup.policy=compact"))
	}
	properties := filepath.Join(dir, "worker.properties")
	if err := os.WriteFile(properties, []byte(strings.Join(settings, "\n")), 0o600); err != nil {
		s.Fatal(err)
	}

	var log strings.Builder
	java := exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.configurationFile=../servers/kafka-log4j2.properties",
		"-cp", dir+":testdata/connect:"+classpath, "org.apache.kafka.connect.cli.ConnectDistributed", properties)
	java.Stdout, java.Stderr = &log, &log
	if err := java.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() {
		_ = java.Process.Kill()
		if _ = java.Wait(); s.Failed() {
			s.Logf("Connect's log:\n%s", log.String()[max(log.Len()-8<<10, 0):])
		}
	})
	testenv.Eventually(s, "Connect to take a connector", func() bool {
		code, _ := request(address, fmt.Sprintf(`PUT /connectors/c/config {"connector.class":"Discard","topics":%q,"consumer.override.group.id":%q}`, s.topic, s.group("connect")))
		return code == 200 || code == 201
	})
	return address
}

// shapeOf keeps every key and value, but for those in which two products must
// differ: of these it keeps the type.
func shapeOf(key string, node any) any {
	switch node := node.(type) {
	case map[string]any:
		_, isConfig := node["connector.class"]
		for name, value := range node {
			if _, text := value.(string); isConfig && text && !slices.Contains([]string{"name", "topics", "connector.class"}, name) {
				delete(node, name)
			} else {
				node[name] = shapeOf(name, value)
			}
		}
	case []any:
		for i := range node {
			node[i] = shapeOf(key, node[i])
		}
		return slices.CompactFunc(node, func(a, b any) bool { return cmp.Equal(a, b) }) // the plugins
	default:
		if slices.Contains([]string{"version", "commit", "worker_id", "message", "trace", "class", "connector.class"}, key) {
			return fmt.Sprintf("a %T", node)
		}
	}
	return node
}

// skeletonOf keeps the keys and the types, for answers whose values are each product's own. A list
// gives the keys of its first item.
func skeletonOf(node any) any {
	switch node := node.(type) {
	case map[string]any:
		delete(node, "order") // only AKHQ still wants it
		for name, value := range node {
			if name == "last_modified" && value == nil {
				value = 0.0 // Connect does not always note when the root logger was set
			}
			node[name] = skeletonOf(value)
		}
		return node
	case []any:
		if len(node) > 0 {
			if item, isObject := node[0].(map[string]any); isObject {
				return []any{skeletonOf(item)}
			}
		}
		return "a list"
	case nil:
		return "a string" // any text may be null
	}
	return fmt.Sprintf("a %T", node)
}

// compareToolRoutes takes CLASS for each side's plugin.
func (s *scene) compareToolRoutes(connect, holdfast string) {
	s.Helper()
	const validate = "PUT /connector-plugins/CLASS/config/validate "
	for _, line := range []string{
		"GET /health", "GET /admin/loggers/root", "GET /admin/loggers/missing", "PUT /admin/loggers/root {}",
		`PUT /admin/loggers/root {"level":"loud"}`, `PUT /admin/loggers/root {"level":"warn"}`, `PUT /admin/loggers/org.example {"level":"OFF"}`,
		`PUT /admin/loggers/root?scope=other {"level":"WARN"}`, `PUT /admin/loggers/root?scope=cluster {"level":"INFO"}`, "GET /admin/loggers/ROOT",
		"GET /connector-plugins/CLASS/config", "GET /connector-plugins/missing/config",
		validate + `{"connector.class":"CLASS","topics":"t"}`, validate + `{"connector.class":"CLASS","name":"v","topics":"t","tasks.max":1}`,
		validate + `{"connector.class":"Other"}`,
	} {
		ask := func(address, class string) []any {
			code, body := request(address, strings.ReplaceAll(line, "CLASS", class))
			var tree any
			_ = json.Unmarshal([]byte(body), &tree) // a 204 has none
			return []any{code, skeletonOf(tree)}
		}
		if difference := cmp.Diff(ask(connect, "Discard"), ask(holdfast, "http")); difference != "" {
			s.Errorf("%s (-Connect +Holdfast):\n%s", line, difference)
		}
	}
}

func answerShape(code int, body string) []any {
	var tree any = body
	_ = json.Unmarshal([]byte(body), &tree) // what is not JSON is compared as text
	return []any{code, shapeOf("", tree)}
}

func TestRealAnswersMatchKafkaConnect(t *testing.T) {
	classpath := testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	s := newScene(t, 1)
	s.produce(0, "a", "b", "c")
	s.http.Refuse("fatal", 401)
	w := s.start(s.connector("c"))
	connect := s.startConnect(classpath)

	// Both act in the background, so a read is repeated until they agree.
	same := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			var difference string
			func() {
				defer func() {
					if difference != "" {
						t.Errorf("%s (-Connect +Holdfast):\n%s", line, difference)
					}
				}()
				testenv.Eventually(t, "the same answer to "+line, func() bool {
					code, body := request(connect, line)
					if code == 409 || code == 500 {
						return false // Connect is rebalancing, or its task has yet to leave the group
					}
					difference = cmp.Diff(answerShape(code, body), answerShape(request(w.Admin, line)))
					return difference == "" || !strings.HasPrefix(line, "GET")
				})
			}()
		}
	}
	reads := []string{"GET /connectors/c/status", "GET /connectors/c", "GET /connectors/c/tasks", "GET /connectors/c/tasks/0/status", "GET /connectors/c/topics", "GET /connectors/c/offsets"}
	inState := func(state string) {
		t.Helper()
		testenv.Eventually(t, "the state "+state, func() bool {
			_, body := w.Get("/connectors/c/status")
			return strings.Contains(body, state)
		})
		same(reads...)
	}

	s.awaitCommit("c", 0, 3)
	inState("RUNNING")
	s.compareToolRoutes(connect, w.Admin)
	same("GET /", "GET /connectors", "GET /connectors/", "GET /connectors?expand=status&expand=info", "GET /connectors?expand=other",
		"GET /connectors/c/config", "GET /connector-plugins", "GET /connectors/c/tasks/1/status", "GET /connectors/c/tasks/x/status",
		"GET /nowhere", "POST /", "POST /connectors/c/tasks/1/restart", "PUT /connectors/c/topics/reset")
	for _, route := range []string{"GET ", "GET /config", "GET /status", "GET /tasks", "GET /topics", "GET /offsets", "DELETE /offsets", "PUT /pause", "PUT /resume", "PUT /stop", "POST /restart"} {
		same(strings.Replace(route, " ", " /connectors/missing", 1))
	}
	same(patch(s.offsetOf(0, 1)), "DELETE /connectors/c/offsets", "POST /connectors/c/restart?onlyFailed=true")
	for _, restart := range []string{"restart", "tasks/0/restart", "restart?includeTasks=true"} {
		same("POST /connectors/c/" + restart)
		inState("RUNNING")
	}
	same("PUT /connectors/c/pause")
	inState("PAUSED")
	same("PUT /connectors/c/stop")
	inState("STOPPED")
	same(patch(), patch(`{"partition":{"kafka_topic":"t"},"offset":null}`))
	for _, change := range []string{patch(s.offsetOf(0, 1)), patch(s.offsetOf(0, nil)), patch(s.offsetOf(`"0"`, `"2"`)), "DELETE /connectors/c/offsets"} {
		same(change, "GET /connectors/c/offsets")
	}
	same("PUT /connectors/c/resume")
	s.awaitCommit("c", 0, 3)
	inState("RUNNING")

	s.produce(0, "fatal")
	w.Await("c", "the failure", hasFailed)
	same("GET /connectors/c/tasks/0/status")
}

func TestRealKafkaConnectPyDrivesAWorker(t *testing.T) {
	python := testenv.Require(t, "HOLDFAST_TEST_PYTHON")
	s := newScene(t, 1)
	w := s.worker(s.connector("c"))
	s.setToken(w, "s3cret")
	w.Start()
	w.AwaitLog("connector started")
	client := exec.Command(python, "testdata/drive_connect_api.py", "http://"+w.Admin, "s3cret", s.topic)
	client.Env = append(os.Environ(), "no_proxy=*")
	if output, err := client.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestRealAKHQsClientDrivesAFleet(t *testing.T) {
	classpath := testenv.Require(t, "HOLDFAST_TEST_CONNECT_CLIENT")
	s := newScene(t, 2)
	workers := s.fleetOfTwo(func(int) string { return "" })
	client := exec.Command("java", "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath, "testdata/connect/DriveLikeAKHQ.java", "http://"+workers[0].Admin)
	if output, err := client.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
