package decode

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
)

var intSchema = sr.Schema{Schema: `"int"`}

// outcome decodes an Avro int with a new decoder, and says what the runtime would do.
func outcome(t *testing.T, registry *Registry, id int) (string, error) {
	_, _, err := newDecoder(t, "avro", registry).Decode(t.Context(), framed(id, "\x02"), nil, false)
	return classOf(err), err
}

func classOf(err error) string {
	switch {
	case err == nil:
		return "decoded"
	case IsOutage(err):
		return "outage"
	case IsFatal(err):
		return "fatal"
	}
	return "dead letter"
}

func expect(t *testing.T, registry *Registry, id int, want string) {
	t.Helper()
	if got, err := outcome(t, registry, id); got != want {
		t.Errorf("schema %d: %s (%v), want %s", id, got, err, want)
	}
}

func countRequests(fake *srfake.Registry) *atomic.Int64 {
	var count atomic.Int64
	fake.Intercept(func(http.ResponseWriter, *http.Request) bool { count.Add(1); return false })
	return &count
}

// stopClock returns a function that moves the registry's clock.
func stopClock(registry *Registry) func(time.Duration) {
	now := time.Now()
	registry.now = func() time.Time { return now }
	return func(d time.Duration) { now = now.Add(d) }
}

func TestOnlyTheRegistrysOwnWordMakesADeadLetter(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{404, `{"error_code":40403,"message":"Schema not found"}`, "dead letter"},
		{404, `{"error_code":40401,"message":"Subject not found"}`, "dead letter"},
		{404, `{"error_code":40402,"message":"Version not found"}`, "dead letter"},
		{404, `{"error_code":404,"message":"HTTP 404 Not Found"}`, "outage"},
		{404, `<html>hunter2</html>`, "outage"},
		{200, `<html>hunter2</html>`, "outage"},
		{200, `{}`, "outage"},
		{400, ``, "outage"},
		{429, ``, "outage"},
		{500, `{"error_code":40403}`, "outage"},
		{401, `hunter2`, "fatal"},
		{403, ``, "fatal"},
	} {
		for _, path := range []string{"/schemas/", "/subjects/"} {
			t.Run(fmt.Sprint(c.status, c.body, path), func(t *testing.T) {
				fake, registry := newRegistry(t)
				advance := stopClock(registry)
				fake.SeedSchema("part", 1, 1, sr.Schema{Schema: `{"type":"fixed","name":"F","size":1}`})
				fake.SeedSchema("whole", 1, 2, sr.Schema{Schema: `"F"`, References: []sr.SchemaReference{{Name: "F", Subject: "part", Version: 1}}})
				fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
					if !strings.HasPrefix(r.URL.Path, path) {
						return false
					}
					w.WriteHeader(c.status)
					_, _ = io.WriteString(w, c.body)
					return true
				})
				_, _ = outcome(t, registry, 2)
				advance(lagGrace)
				want := c.want
				if want == "dead letter" && path == "/subjects/" {
					want = "outage" // the record's own schema is there
				}
				if got, err := outcome(t, registry, 2); got != want || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("%s (%v), want %s", got, err, want)
				}
				fake.ClearInterceptors()
				advance(recheckMissing)
				expect(t, registry, 2, "decoded")
			})
		}
	}
}

func TestCachedSchemasOutliveTheRegistry(t *testing.T) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("s", 1, 1, intSchema)
	requests := countRequests(fake)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { expect(t, registry, 1, "decoded") })
	}
	group.Wait()
	if n := requests.Load(); n != 1 {
		t.Errorf("%d requests for one schema", n)
	}
	fake.Close()
	expect(t, registry, 1, "decoded")
	expect(t, registry, 2, "outage")
}

func TestCancellingIsNotTheRecordsFault(t *testing.T) {
	fake, registry := newRegistry(t)
	ctx, cancel := context.WithCancel(t.Context())
	fake.Intercept(func(_ http.ResponseWriter, r *http.Request) bool { cancel(); <-r.Context().Done(); return true })
	for range 2 {
		if _, _, err := newDecoder(t, "avro", registry).Decode(ctx, framed(1, ""), nil, false); !IsOutage(err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestALaggingReplicaIsWaitedFor(t *testing.T) {
	fake, registry := newRegistry(t)
	advance := stopClock(registry)
	expect(t, registry, 100001, "outage")
	advance(lagGrace / 2)
	expect(t, registry, 100001, "outage")
	fake.SeedSchema("s", 1, 100001, intSchema)
	advance(time.Hour)
	expect(t, registry, 100001, "decoded")
}

func TestAnEmptyRegistryIsAnOutage(t *testing.T) {
	fake, registry := newRegistry(t)
	advance := stopClock(registry)
	for range 3 {
		expect(t, registry, 7, "outage")
		advance(recheckMissing)
	}
	if _, err := outcome(t, registry, 7); !strings.Contains(fmt.Sprint(err), "no schemas at all") {
		t.Errorf("got %v", err)
	}
	fake.SeedSchema("s", 1, 1, intSchema)
	advance(recheckLagging)
	expect(t, registry, 7, "outage")
	advance(lagGrace)
	expect(t, registry, 7, "dead letter")
}

func TestAFloodOfUnknownIDs(t *testing.T) {
	fake, registry := newRegistry(t)
	advance := stopClock(registry)
	registry.missing.maxEntries = 8
	fake.SeedSchema("s", 1, 10, intSchema)
	expect(t, registry, 10, "decoded")
	requests := countRequests(fake)
	for id := range floodMisses {
		expect(t, registry, 1000+id, "outage")
		advance(lagGrace)
		for range 100 {
			expect(t, registry, 1000+id, "dead letter")
		}
	}
	if n := requests.Load(); n > 3*floodMisses { // two for each id, and at most one for the subjects
		t.Errorf("%d requests for %d ids", n, floodMisses)
	}

	const flood = 12
	start := time.Now()
	for id := range flood {
		expect(t, registry, 2000+id, "dead letter")
	}
	if time.Since(start) < (flood-1)*failurePause || len(registry.missing.entries) > 8 {
		t.Errorf("the flood took %v and left %d entries", time.Since(start), len(registry.missing.entries))
	}
	expect(t, registry, 11, "outage") // the next id to be given out still gets the grace
	advance(floodMemory + time.Second)
	expect(t, registry, 3000, "outage")
}

func TestCredentials(t *testing.T) {
	const basic = "Basic dXNlcjpodW50ZXIy"
	for _, c := range []struct {
		header, userinfo, want string
		cfg                    config.SchemaRegistry
	}{
		{basic, "", "decoded", config.SchemaRegistry{Username: "user", Password: "hunter2"}},
		{basic, "user:hunter2@", "decoded", config.SchemaRegistry{}},
		{"Bearer hunter2", "", "decoded", config.SchemaRegistry{BearerToken: "hunter2"}},
		{basic, "other:hunter2@", "fatal", config.SchemaRegistry{}},
	} {
		fake := srfake.New(srfake.WithAuth(c.header))
		defer fake.Close()
		fake.SeedSchema("s", 1, 1, intSchema)
		c.cfg.URL = strings.Replace(fake.URL(), "//", "//"+c.userinfo, 1) + "/"
		if got, err := outcome(t, connect(t, c.cfg), 1); got != c.want || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: %s (%v), want %s", c.header, got, err, c.want)
		}
	}
	if _, err := NewRegistry(&config.SchemaRegistry{URL: "user:hunter2@localhost"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a URL with no scheme gave %v", err)
	}
}

func TestTLS(t *testing.T) {
	fake, _ := newRegistry(t)
	fake.SeedSchema("s", 1, 1, intSchema)
	serve := func(clientAuth tls.ClientAuthType) (string, *config.TLS) {
		server := httptest.NewUnstartedServer(fake.Handler())
		server.TLS = &tls.Config{ClientAuth: clientAuth}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		ca := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		return server.URL, &config.TLS{CAFile: ca}
	}
	url, trusted := serve(tls.NoClientCert)
	expect(t, connect(t, config.SchemaRegistry{URL: url, TLS: trusted}), 1, "decoded")
	expect(t, connect(t, config.SchemaRegistry{URL: url}), 1, "fatal")

	// The server's alert races with its closing, so the first sign may be a reset.
	url, trusted = serve(tls.RequireAnyClientCert)
	registry := connect(t, config.SchemaRegistry{URL: url, TLS: trusted})
	got, err := "outage", error(nil)
	for try := 0; got == "outage" && try < 100; try++ {
		got, err = outcome(t, registry, 1)
	}
	if got != "fatal" {
		t.Errorf("with no client certificate: %s (%v)", got, err)
	}
}

func TestFraming(t *testing.T) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("s", 1, 1, intSchema)
	fake.SeedSchema("j", 1, 2, sr.Schema{Type: sr.TypeJSON, Schema: `{}`})
	header := func(key string, value []byte) []connectors.Header {
		return []connectors.Header{{Key: key, Value: value}}
	}
	d := newDecoder(t, "avro", registry)
	for name, c := range map[string]struct {
		data          []byte
		headers       []connectors.Header
		want, problem string
	}{
		"an id in a header": {[]byte{2}, header("__value_schema_id", framed(1, "")), "1", ""},
		"the key's header":  {framed(1, "\x02"), header("__key_schema_id", framed(2, "")), "1", ""},
		"a broken header":   {framed(1, "\x02"), header("__value_schema_id", []byte{1}), "", "neither a schema id nor a GUID"},
		"empty":             {[]byte{}, nil, "", "no schema id"},
		"plain JSON":        {[]byte(sampleJSON), nil, "", "no schema id"},
		"a negative id":     {framed(-1, ""), nil, "", "no schema id"},
		"another format":    {framed(2, "{}"), nil, "", "is for the format json_schema"},
	} {
		got, _, err := d.Decode(t.Context(), c.data, c.headers, false)
		check(t, name, got, err, c.want, c.problem)
	}
}
