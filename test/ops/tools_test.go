package ops

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
)

func TestALogLevelTakesEffectAtOnce(t *testing.T) {
	s := newScene(t, 1)
	w := s.start(s.connector("c"), s.connector("d"))
	w.Await("c", "its partition", owns(1))
	w.Await("d", "its partition", owns(1))
	s.call(w, "GET /health", http.StatusOK, `"status":"healthy"`)
	s.call(w, "GET /admin/loggers/", http.StatusOK, `"root":{"level":"INFO","last_modified":null}`, `"connector.d"`)
	s.call(w, `PUT /admin/loggers/root {"level":"loud"}`, http.StatusNotFound, "DEBUG")
	s.call(w, `PUT /admin/loggers/connector.e {"level":"INFO"}`, http.StatusNotFound, "no such connector")
	s.call(w, `PUT /admin/loggers/org.reflections {"level":"ERROR"}`, http.StatusOK, "[]")

	s.call(w, `PUT /admin/loggers/ROOT {"level":"error"}`, http.StatusOK, `["connector.c","connector.d","root"]`)
	s.call(w, `PUT /admin/loggers/connector.d {"level":"INFO"}`, http.StatusOK, `["connector.d"]`)
	before := len(w.Log())
	for _, name := range []string{"c", "d"} {
		s.call(w, "PUT /connectors/"+name+"/stop", http.StatusNoContent)
	}
	if logged := w.Log()[before:]; !strings.Contains(logged, "connector=d") || strings.Contains(logged, "connector=c") || strings.Contains(logged, "admin request") {
		t.Fatalf("logged:\n%s", logged)
	}
}

// validate returns the errors by key, and the whole answer.
func (s *scene) validate(w *harness.Worker, class string, flat map[string]string) (problems map[string]string, body string) {
	s.Helper()
	sent, _ := json.Marshal(flat)
	body = s.call(w, "PUT /connector-plugins/"+class+"/config/validate "+string(sent), http.StatusOK)
	problems = map[string]string{}
	for _, entry := range decode[struct {
		Configs []struct {
			Value struct {
				Name   string
				Errors []string
			}
		}
	}](s, body).Configs {
		if len(entry.Value.Errors) > 0 {
			problems[entry.Value.Name] = entry.Value.Errors[0]
		}
	}
	return problems, body
}

func TestAFlatConfigIsValidated(t *testing.T) {
	s := newScene(t, 1)
	w := harness.NewWorker(t, s.kafka, file(s.connector("c", "value: {format: json}",
		"aggregation: {group_by: [key, {header: tenant}]}",
		"transforms: [{flatten: {}}, {drop_fields: [a, b]}, {cast: {order.id: int64}, when: 'value.a == 1'}, {rename: {a.b: c}}]",
		"sink: {plugin: http, config: {url: '"+s.http.URL+"', headers: {X.Key: k}}}")), httpSink, "./cmd/holdfast-sink-postgres")
	w.Env = []string{"WORKERS_OWN=" + s.dlq}
	w.Start()
	w.Await("c", "its partition", owns(1))
	s.call(w, "GET /connector-plugins/http/config", http.StatusOK, `"name":"sink.config.url","type":"PASSWORD","required":true`, `"name":"topics.regex"`)
	s.call(w, "GET /connector-plugins/absent/config", http.StatusNotFound, "http, postgres")
	s.call(w, `PUT /connector-plugins/http/config/validate {"connector.class":"s3"}`, http.StatusBadRequest)
	s.call(w, `PUT /connector-plugins/http/config/validate {"sink":{}}`, http.StatusBadRequest, "join nested keys")

	running := decode[map[string]string](s, s.call(w, "GET /connectors/c/config", http.StatusOK))
	if problems, _ := s.validate(w, "http", running); len(problems) > 0 {
		t.Fatalf("a running connector's config has the problems %q", problems)
	}

	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte(s.dlq), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ key, value, at, want string }{
		{"name", "", "name", "required"},
		{"aggregation.max_wait", "5", "aggregation.max_wait", "unit"},
		{"value.format", "avro", "value.format", "needs a registry"},
		{"transforms.2.when", "value.a ==", "transforms.2.when", ""},
		{"sink.config.url", "ftp://user:s3cret@host", "sink.config.url", "http"},
		{"sink.config.pasword", "s3cret", "sink.config.pasword", "unknown key"},
		{"topics.0.x", "y", "topics.0.x", "clashes"},
		{"topics", s.dlq, "dlq.topic", ""},
		// Expanded, these would be the last case.
		{"topics", "${WORKERS_OWN}", "", ""},
		{"topics", "${file:" + secret + "}", "", ""},
	} {
		flat := maps.Clone(running)
		flat["sink.config.url"] = s.http.URL
		flat[c.key] = c.value
		problems, body := s.validate(w, "http", flat)
		at := strings.Join(slices.Collect(maps.Keys(problems)), " ")
		if at != c.at || !strings.Contains(problems[at], c.want) || strings.Contains(body, "s3cret") {
			t.Errorf("%s=%s gave %q; the secret shows: %t", c.key, c.value, problems, strings.Contains(body, "s3cret"))
		}
	}

	// The driver would try to open this file, and say that it cannot.
	postgres := map[string]string{"name": "p", "topics": "t", "value.format": "json", "sink.config.table": "t", "sink.config.url": "postgres://db/x?sslmode=verify-full&sslrootcert=" + secret + ".missing"}
	if problems, _ := s.validate(w, "postgres", postgres); len(problems) > 0 {
		t.Errorf("got %q", problems)
	}
	postgres["sink.config.url"], postgres["sink.config.mode"] = "postgres://db/x?sslmode=require", "upsert"
	if problems, _ := s.validate(w, "postgres", postgres); !strings.Contains(problems["sink.config.mode"], "primary key") {
		t.Errorf("got %q", problems)
	}
}
