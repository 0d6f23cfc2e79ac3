//go:build real

package e2e

import (
	"encoding/binary"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// registryScene reads Avro through a gateway to Apicurio.
type registryScene struct {
	*scene
	api     *sr.Client
	gateway string
	// wrong makes the gateway ask for ids that were never given out, as if it led to another registry.
	wrong atomic.Bool
}

func newRegistryScene(t *testing.T) *registryScene {
	address := testenv.Require(t, "HOLDFAST_TEST_REGISTRY")
	s := &registryScene{scene: newScene(t, 1)}
	target, err := url.Parse(address)
	if err == nil {
		s.api, err = sr.NewClient(sr.URLs(address))
	}
	if err != nil {
		t.Fatal(err)
	}
	gateway := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(target); s.wrong.Load() {
			r.Out.URL.Path = strings.Replace(r.Out.URL.Path, "/ids/", "/ids/9000", 1)
		}
	}})
	t.Cleanup(gateway.Close)
	s.gateway = gateway.URL
	return s
}

func (s *registryScene) run() *harness.Worker {
	return s.start("^  schema_registry: {url: "+s.gateway+"}", withDLQ, "value: {format: avro}", "aggregation: {max_wait: 10ms}")
}

func (s *registryScene) register(name string) int {
	schema := fmt.Sprintf(`{"type":"record","name":%q,"doc":%q,"fields":[{"name":"id","type":"int"}]}`, name, s.topic)
	id, err := s.api.RegisterSchema(s.Context(), s.topic+name, sr.Schema{Schema: schema}, -1, -1)
	if err != nil {
		s.Fatal(err)
	}
	return id
}

// avro encodes what ids returns.
func avro(schema, first, end int) (all []string) {
	for id := first; id < end; id++ {
		all = append(all, string(binary.AppendVarint(binary.BigEndian.AppendUint32([]byte{0}, uint32(schema)), int64(id))))
	}
	return all
}

func TestRealAWrongRegistryIsAnOutage(t *testing.T) {
	s := newRegistryScene(t)
	s.produce(0, avro(s.register("Old"), 0, 10)...)
	w := s.run()
	s.awaitCommit(0, 10)

	s.wrong.Store(true)
	newer := s.register("New")
	s.produce(0, avro(newer, 10, 2000)...)
	w.Await("c", "a proven outage", func(c status.Connector) bool { return isHolding(c) && c.Outages[0].SecondsLeft == nil })
	s.awaitCommit(0, 42)
	why, _ := w.Command("why", "c")
	s.wantText("why", why, "is not in the schema registry", "holdfast skip c --held")

	s.wrong.Store(false)
	s.awaitCommit(0, 2000)
	s.wantInAnyOrder("dead letters", s.deadLetters(), avro(newer, 10, 42))
	s.want("lines", s.http.Lines(), slices.Concat(ids(0, 10), ids(42, 2000)))
}

func TestRealRecordsOfAnUnknownSchemaAreLetters(t *testing.T) {
	s := newRegistryScene(t)
	known, unknown := s.register("Known"), avro(1<<30, 0, 1000)
	s.produce(0, unknown[:100]...)
	w := s.run()
	// No schema has been found yet, so there is no witness.
	w.Await("c", "the hold", isHolding)
	if output, code := w.Command("skip", "c", "--held"); code != 0 {
		t.Fatal(output)
	}
	s.awaitCommit(0, 100)

	s.produce(0, slices.Concat(avro(known, 0, 5), unknown[100:], avro(known, 5, 10))...)
	s.awaitCommit(0, 1010)
	s.wantInAnyOrder("dead letters", s.deadLetters(), unknown)
	s.want("lines", s.http.Lines(), ids(0, 10))
}
