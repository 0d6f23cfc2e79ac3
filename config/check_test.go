package config

import (
	"strings"
	"testing"
)

func TestCrossChecks(t *testing.T) {
	const second = "  - {topics: [t], sink: {plugin: p}, "
	for tail, want := range map[string]string{
		second + "name: orders}":                                                                   "connectors[1].name: connectors[0] is also named",
		second + "name: b, group: holdfast-orders}":                                                "connectors[1].group: connectors[0] is also in the group",
		second + "name: ../b}":                                                                     "connectors[1].name: must be up to 200 letters",
		"    topics_regex: a.*":                                                                    "connectors[0].topics_regex: cannot be used with topics",
		"  - {name: b, sink: {plugin: p}}":                                                         "connectors[1].topics: is required, unless",
		"  - {name: b, sink: {plugin: p}, topics_regex: '('}":                                      "connectors[1].topics_regex: is not a regular expression",
		"  - {name: b, sink: {plugin: p}, topics: [a*]}":                                           "connectors[1].topics[0]: a topic's name must be",
		"  - {name: b, sink: {plugin: p}, topics: [a, a]}":                                         `connectors[1].topics[1]: "a" is listed twice`,
		"  - {name: b, topics: t, sink: {plugin: ../p}}":                                           "connectors[1].sink.plugin: must be up to 200",
		"  - {name: b, topics: t, sink: {plugin: p, sha256: abc}}":                                 "connectors[1].sink.sha256: must be 64 hex digits",
		"  - {name: b, topics: t, sink: {plugin: p, env: [A=hush]}}":                               "connectors[1].sink.env[0]: must be a variable's name",
		"    dlq: {topic: orders}":                                                                 "connectors[0].dlq.topic: is also one of the connector's topics",
		"    delivery: {retry: {give_up_after: 1m}}":                                               "connectors[0].delivery.retry.give_up_after: needs somewhere",
		"    delivery: {retry: {initial: 1m}}":                                                     "connectors[0].delivery.retry.initial: is 1m, which is longer than max (30s)",
		"    delivery: {retry: {max: 5}}":                                                          "connectors[0].delivery.retry.max: needs a unit",
		"    restart: false":                                                                       "connectors[0].restart: must be a mapping, not a single value; write {enabled: false}",
		"    key: {format: avro}":                                                                  "connectors[0].key.format: avro needs a registry",
		"    aggregation: {strategy: merge}":                                                       "connectors[0].aggregation.merge: is required with strategy: merge",
		"    aggregation: {strategy: merge, merg: x}":                                              "connectors[0].aggregation.merg: unknown key",
		"    aggregation: {strategy: keep_all, merge: x}":                                          "connectors[0].aggregation.merge: has no effect with the strategy keep_all",
		"    aggregation: {strategy: merg, merge: x}":                                              `connectors[0].aggregation.strategy: is "merg", which does not take the key merge; did you mean`,
		"    aggregation: {merge: }":                                                               "connectors[0].aggregation.merge: has no value",
		"    aggregation: {close_when: }":                                                          "connectors[0].aggregation.close_when: has no value",
		"    aggregation: {batch: {max_wait: 100ms}}":                                              "connectors[0].aggregation.batch: gathers merged records",
		"    aggregation: {max_idle: 500ms, max_wait: 500ms}":                                      "connectors[0].aggregation.max_idle: is 500ms, but max_wait closes",
		"    aggregation: {max_idle: 7d}":                                                          "connectors[0].aggregation.max_idle: is 168h, but max_wait closes",
		"    aggregation: {max_idle: 1s, max_wait: 5}":                                             "connectors[0].aggregation.max_wait: needs a unit",
		`    aggregation: {strategy: ""}`:                                                          "connectors[0].aggregation.strategy: must be one of",
		second + "name: b, aggregation: {dedupe: {by: key}}, delivery: {guarantee: exactly_once}}": "connectors[1].aggregation.dedupe: cannot be used with exactly_once",
		"  - {name: b, topics: t, aggregation: {strategy: latest_per_key}, sink: {plugin: postgres, config: {mode: mirror}}}": "connectors[1].aggregation.strategy: cannot be latest_per_key in a mirror",
		second + "name: b, dlq: {topic: d}, delivery: {guarantee: exactly_once, retry: {give_up_after: 1m}}}":                 "connectors[1].delivery.retry.give_up_after: cannot be used with exactly_once",

		"kafka: {brokers: [localhost]}":                                          "kafka.brokers[0]: must be host:port",
		"kafka: {brokers: [SSL://a:1]}":                                          "kafka.brokers[0]: must be host:port with no scheme",
		"kafka: {brokers: []}":                                                   "kafka.brokers: needs at least one",
		"kafka: {tls: {cert_file: c}}":                                           "kafka.tls.key_file: is required with cert_file",
		"kafka: {sasl: {mechanism: PLAIN, username: u}}":                         "kafka.sasl.password: is required with PLAIN",
		"kafka: {sasl: {mechanism: PLAIN, username: u, pasword: hush}}":          "kafka.sasl.pasword: unknown key",
		"kafka: {sasl: {mechanism: OAUTHBEARER}}":                                "kafka.sasl.token_url: is required with OAUTHBEARER",
		"kafka: {sasl: {mechanism: OAUTHBEARER, token_file: f, password: hush}}": "kafka.sasl.password: is not used with",
		"kafka: {schema_registry: {url: 'u:hush@registry'}}":                     "kafka.schema_registry.url: must be one URL",
		"kafka: {schema_registry: {url: 'http://r', tls: {}}}":                   "kafka.schema_registry.tls: has no effect",
		"spool: {limit: 1GiB}":                                                   "spool.dir: is required",
		"spool: {dir: ''}":                                                       "spool.dir: ",
		"spool: {dir: d, limit: 20}":                                             "spool.limit: must be at least 1MiB",
		"    aggregation: {max_bytes: 2GiB}":                                     "connectors[0].aggregation.max_bytes: must be at most 1GiB without a spool",
		"    aggregation: {file_size: 128}":                                      "connectors[0].aggregation.file_size: must be at least 1KiB",
		"admin: {listen: 8083}":                                                  "admin.listen: must be host:port, :port or off",
	} {
		wantErrors(t, minimal+tail+"\n", nil, "h.yaml:5: "+want)
	}
}

func TestSettingsThatFitTogether(t *testing.T) {
	config := mustParse(t, minimal+`    isolation: read_uncommitted
    delivery: {guarantee: exactly_once}
    value: {format: avro}
  - {name: b, topics_regex: '.*', dlq: {topic: b.dlq}, sink: {plugin: p, sha256: `+strings.Repeat("AB", 32)+`}}
admin: {listen: OFF}
kafka:
  brokers: "[::1]:9092, b:9092"
  schema_registry: {url: "https://r", tls: {}}
  sasl: {mechanism: OAUTHBEARER, token_url: "https://t", client_id: c, client_secret: s, extensions: {logicalCluster: l}}
`, nil)
	equal(t, config.Admin.Listen, "off")
	equal(t, config.Kafka.Brokers, []string{"[::1]:9092", "b:9092"})
	equal(t, config.Connectors[1].Sink.SHA256, strings.Repeat("ab", 32))
}

func TestDefaultsMakeWayForClosingByContentAndMerging(t *testing.T) {
	for keys, want := range map[string]string{
		"":                               "keep_all 500ms",
		"close_when: x":                  "keep_all 1h0m0s",
		"close_when: x, max_wait: 500ms": "keep_all 500ms",
		"max_idle: 30s, merge: x":        "merge 1h0m0s",
		"max_idle: 2h, strategy: MERGE, merge: x": "merge 20h0m0s",
		"max_idle: 2d":                         "keep_all 168h0m0s",
		"strategy: own, batch: {max_wait: 1s}": "own 500ms",
	} {
		a := mustParse(t, minimal+"    aggregation: {"+keys+"}\n", nil).Connectors[0].Aggregation
		equal(t, a.Strategy+" "+a.MaxWait.String(), want)
	}
	overridden := mustParse(t, minimal+"    aggregation: {max_idle: 1s}\n", env{"HOLDFAST_CONNECTORS_0_AGGREGATION_MAX_WAIT": "2s"})
	equal(t, overridden.Connectors[0].Aggregation.MaxWait.String(), "2s")
}

func TestABrokersLoginIsNotQuoted(t *testing.T) {
	_, err := parse("holdfast.yaml", []byte(`kafka: {brokers: ["me:hush@localhost:9092"]}`), nil)
	if err == nil || strings.Contains(err.Error(), "hush") || !strings.Contains(err.Error(), "kafka.sasl") {
		t.Errorf("got %v", err)
	}
}

func TestDefaultsMakeWayForFileSize(t *testing.T) {
	const spool = "\nspool: {dir: scratch}"
	for keys, want := range map[string][2]int64{
		"{}" + spool:                  {1000, 4 << 20},
		"{file_size: 128MiB}":         {10_000_000, 1 << 30},
		"{file_size: 128MiB}" + spool: {10_000_000, 16 << 30},
		"{file_size: 128MiB, max_records: 1000, max_bytes: 2GiB}" + spool: {1000, 2 << 30},
	} {
		a := mustParse(t, minimal+"    aggregation: "+keys+"\n", nil).Connectors[0].Aggregation
		equal(t, [2]int64{int64(a.MaxRecords), int64(a.MaxBytes)}, want)
	}
	config, err := parse("/etc/holdfast/h.yaml", []byte(minimal+spool), env{"HOLDFAST_SPOOL_LIMIT": "3GiB"})
	equal(t, err, nil)
	equal(t, *config.Spool, Spool{Dir: "/etc/holdfast/scratch", Limit: 3 << 30})
}

func TestAGroupThatClosesByContentIsNotCutAtADefaultCount(t *testing.T) {
	for aggregation, want := range map[string]int{
		"{max_idle: 8s, merge: len(records)}":                 mostRecords,
		"{max_idle: 8s, merge: len(records), max_records: 5}": 5,
		"{merge: len(records)}":                               1000,
		"{max_idle: 8s}":                                      1000,
	} {
		config, err := Parse("test.yaml", []byte("connectors: [{name: c, topics: [t], sink: {plugin: file}, aggregation: "+aggregation+"}]"))
		equal(t, err, nil)
		equal(t, config.Connectors[0].Aggregation.MaxRecords, want)
	}
}
