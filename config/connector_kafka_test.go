package config

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const workersKafka = `kafka:
  brokers: [main:9092]
  client_id: worker
  client_rack: east
  session_timeout: 10s
  fetch: {max_wait: 2s}
  tls: {server_name: main}
  sasl: {mechanism: PLAIN, username: w, password: hush}
  schema_registry: {url: "http://main", username: w, password: hush}
`

func TestAConnectorsKafkaLiesOverTheWorkers(t *testing.T) {
	for own, change := range map[string]func(*Kafka){
		"{}":                                     func(*Kafka) {},
		"{session_timeout: 45s}":                 func(k *Kafka) { k.SessionTimeout = 45 * time.Second },
		"{fetch: {min_bytes: 1KiB}}":             func(k *Kafka) { k.Fetch.MinBytes = 1024 },
		"{tls: {}}":                              func(k *Kafka) { k.TLS = &TLS{} },
		"{schema_registry: {url: 'http://own'}}": func(k *Kafka) { k.SchemaRegistry = &SchemaRegistry{URL: "http://own"} },
		"{sasl: {mechanism: OAUTHBEARER, token_file: /t}}": func(k *Kafka) { k.SASL = &SASL{Mechanism: "OAUTHBEARER", TokenFile: "/t"} },
		"{brokers: 'a:1,b:2'}":                             func(k *Kafka) { k.Brokers, k.TLS, k.SASL, k.SchemaRegistry = []string{"a:1", "b:2"}, nil, nil, nil },
	} {
		cfg := mustParse(t, workersKafka+list(item("a", "kafka: "+own)), nil)
		want := mustParse(t, workersKafka+minimal, nil).Kafka
		change(&want)
		if diff := cmp.Diff(want, cfg.KafkaOf(cfg.Connectors[0])); diff != "" {
			t.Errorf("%s: %s", own, diff)
		}
	}
}

func TestAConnectorShowsOnlyItsOwnKafkaKeys(t *testing.T) {
	cfg := mustParse(t, workersKafka+list(item("a", "kafka: {client_id: own, fetch: {max_wait: 1s}}")), nil)
	want := map[string]any{"client_id": "own", "fetch": map[string]any{"max_wait": "1s"}}
	if diff := cmp.Diff(want, options.Tree(cfg.Connectors[0])["kafka"]); diff != "" {
		t.Error(diff)
	}
}

func TestAConnectorsKafkaIsChecked(t *testing.T) {
	for own, want := range map[string]string{
		"kafka: {sasl: {mechanism: PLAIN, username: a}}": "kafka.sasl.password: is required",
		"kafka: {brokers: ['http://a:1']}":               "kafka.brokers[0]: must be host:port",
		"kafka: {brokers: []}":                           "kafka.brokers: needs at least one broker",
		"kafka: {client_rack: ''}":                       "kafka.client_rack: cannot unset",
		"kafka: {brokers: [a:1]}, key: {format: avro}":   "key.format: avro needs a registry, and a connector with its own brokers",
	} {
		wantErrors(t, workersKafka+list(item("a", own)), nil, "h.yaml:11: connectors[0]."+want)
	}
	mustParse(t, list(item("a", "kafka: {schema_registry: {url: 'http://own'}}, key: {format: avro}")), nil)
}

func TestMemoryShares(t *testing.T) {
	cfg := mustParse(t, list(item("a"), item("b", "memory_limit: 156MiB"), item("c")), nil)
	for i, want := range []string{"50MiB", "156MiB", "50MiB"} {
		if got := cfg.MemoryOf(cfg.Connectors[i]).String(); got != want {
			t.Errorf("connector %d has %s, want %s", i, got, want)
		}
	}
	mustParse(t, list(item("a", "memory_limit: 256MiB")), nil)
	wantErrors(t, list(item("a", "memory_limit: 256MiB"), item("b")), nil, "h.yaml:2: connectors[0].memory_limit: 256MiB is more than the 255MiB")
}

func TestTheTwoTokensDiffer(t *testing.T) {
	wantErrors(t, "admin: {token: hush, read_token: 'hush '}\n"+minimal, nil, "h.yaml:1: admin.read_token: is the same as admin.token")
}
