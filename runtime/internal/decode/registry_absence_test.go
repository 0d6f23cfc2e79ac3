package decode

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
)

// notAvro starts as a record with a GUID does.
var notAvro = []byte("\x01this is not avro at all")

// lastingOutcome says what becomes of an Avro record once the wait for a lagging replica is over.
func lastingOutcome(t *testing.T, registry *Registry, data []byte, headers ...connectors.Header) (string, error) {
	advance := stopClock(registry)
	d := newDecoder(t, "avro", registry)
	_, _, _ = d.Decode(t.Context(), data, headers, false)
	advance(lagGrace)
	_, _, err := d.Decode(t.Context(), data, headers, false)
	return classOf(err), err
}

func TestARegistryWithoutGUIDs(t *testing.T) {
	inHeader := connectors.Header{Key: "__value_schema_id", Value: notAvro[:17]}
	for name, c := range map[string]struct {
		path       string
		status     int
		body, want string
	}{
		"Apicurio":           {"/schemas/guids/", 404, ``, "dead letter"},
		"an older Confluent": {"/schemas/guids/", 404, `{"error_code":404,"message":"HTTP 404 Not Found"}`, "dead letter"},
		"a gateway's 405":    {"/schemas/guids/", 405, ``, "dead letter"},
		"a gateway's 501":    {"/schemas/guids/", 501, ``, "dead letter"},
		"a failing registry": {"/schemas/guids/", 503, ``, "outage"},
		"a wrong URL":        {"/", 404, ``, "outage"},
	} {
		t.Run(name, func(t *testing.T) {
			fake, registry := newRegistry(t)
			fake.SeedSchema("s", 1, 1, intSchema)
			fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if !strings.HasPrefix(r.URL.Path, c.path) {
					return false
				}
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
				return true
			})
			if got, err := lastingOutcome(t, registry, notAvro); got != c.want {
				t.Errorf("in the value: %s (%v), want %s", got, err, c.want)
			}
			registry = connect(t, config.SchemaRegistry{URL: fake.URL()})
			if got, err := lastingOutcome(t, registry, []byte{2}, inHeader); got != "outage" {
				t.Errorf("in a header: %s (%v), want an outage", got, err)
			}
		})
	}
}

// karapace answers as Karapace's source does, to a user who may read schema 1 and not schema 2.
func karapace(t *testing.T, failing string) *Registry {
	routes := http.NewServeMux()
	answer := func(pattern string, status int, body string) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if pattern == failing {
				status = http.StatusBadGateway
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	answer("/subjects", 200, `["open"]`)
	answer("/subjects/open/versions/latest", 200, `{"subject":"open","version":1,"id":1,"schema":"\"int\""}`)
	answer("/schemas/ids/{id}", 404, `{"error_code":40403,"message":"Schema not found"}`)
	answer("/schemas/ids/{id}/versions", 200, `[]`)
	routes.HandleFunc("/schemas/ids/1", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("fetchMaxId") == "true" {
			_, _ = io.WriteString(w, `{"schema":"\"int\"","maxId":2}`)
		} else {
			_, _ = io.WriteString(w, `{"schema":"\"int\""}`)
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return connect(t, config.SchemaRegistry{URL: server.URL, Username: "user", Password: "hunter2"})
}

func TestASchemaThatTheRegistryHidesIsNotMissing(t *testing.T) {
	for id, want := range map[int]string{0: "dead letter", 1: "decoded", 2: "outage", 3: "dead letter"} {
		got, err := lastingOutcome(t, karapace(t, ""), framed(id, "\x02"))
		if got != want || want == "outage" && !strings.Contains(err.Error(), "right to read") {
			t.Errorf("schema %d: %s (%v), want %s", id, got, err, want)
		}
	}
	for _, failing := range []string{"/schemas/ids/{id}/versions", "/subjects/open/versions/latest"} {
		if got, err := lastingOutcome(t, karapace(t, failing), framed(2, "\x02")); got != "outage" {
			t.Errorf("while %s fails: %s (%v)", failing, got, err)
		}
	}

	// Other registries hide nothing, and may have gaps among their ids.
	fake, _ := newRegistry(t)
	fake.SeedSchema("s", 1, 100001, intSchema)
	registry := connect(t, config.SchemaRegistry{URL: fake.URL(), BearerToken: "hunter2"})
	if got, err := lastingOutcome(t, registry, framed(2, "\x02")); got != "dead letter" {
		t.Errorf("a gap: %s (%v)", got, err)
	}
}
