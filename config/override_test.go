package config

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const overridden = `connectors:
  - name: orders
    topics: [orders]
    transforms: [{filter: {where: a}}]
    sink:
      plugin: http
      config:
        auth: {user_name: u}
        headers: {X-Api.Key: k}
        statuses: [400]
  - name: orders-sink
    topics: [orders]
    sink: {plugin: file}
`

func TestOverrides(t *testing.T) {
	config := mustParse(t, overridden, env{
		"HOLDFAST_MEMORY_LIMIT":                                    "1GiB",
		"HOLDFAST_KAFKA_SESSION_TIMEOUT":                           "10s",
		"HOLDFAST_KAFKA__CLIENT_ID":                                "${not: expanded",
		"HOLDFAST_KAFKA_BROKERS":                                   "a:1, b:2",
		"HOLDFAST_KAFKA_TLS":                                       "{insecure_skip_verify: true}",
		"HOLDFAST_KAFKA_TLS_SERVER_NAME":                           "s",
		"HOLDFAST_CONNECTORS_1_AGGREGATION_GROUP_BY":               "[key, {time: 1h}]",
		"HOLDFAST_CONNECTORS_ORDERS_SINK_DLQ_TOPIC":                "d",
		"HOLDFAST_CONNECTORS_ORDERS_SINK_SINK_CONFIG_DIR":          "out",
		"HOLDFAST_CONNECTORS_ORDERS_TRANSFORMS_0_FILTER_WHERE":     "b",
		"HOLDFAST_CONNECTORS_ORDERS_SINK_CONFIG_AUTH_USER_NAME":    "007",
		"HOLDFAST_CONNECTORS_ORDERS_SINK_CONFIG_AUTH_PASSWORD":     "[a,b",
		"HOLDFAST_CONNECTORS_ORDERS_SINK_CONFIG_HEADERS_X_API_KEY": "new",
		"HOLDFAST_CONNECTORS_ORDERS_SINK_CONFIG_STATUSES":          "401,402",
		"HOLDFAST_CONNECTORS__0__SINK__CONFIG__TLS__CA_FILE":       "ca",
	})
	equal(t, config.MemoryLimit, 1<<30)
	equal(t, config.Kafka.SessionTimeout, 10*time.Second)
	equal(t, config.Kafka.ClientID, "${not: expanded")
	equal(t, config.Kafka.Brokers, []string{"a:1", "b:2"})
	equal(t, config.Kafka.TLS, &TLS{ServerName: "s", InsecureSkipVerify: true})
	first, second := config.Connectors[0], config.Connectors[1]
	equal(t, first.Transforms, []map[string]any{{"filter": map[string]any{"where": "b"}}})
	equal(t, first.Sink.Config, map[string]any{
		"auth":     map[string]any{"user_name": "007", "password": "[a,b"},
		"headers":  map[string]any{"X-Api.Key": "new"},
		"statuses": []any{json.Number("401"), json.Number("402")},
		"tls":      map[string]any{"ca_file": "ca"},
	})
	equal(t, second.Aggregation.GroupBy, []GroupBy{{Key: true}, {Time: time.Hour}})
	equal(t, second.DLQ.Topic, "d")
	equal(t, second.Sink.Config, map[string]any{"dir": "out"})
	equal(t, config.errorAt([]string{"connectors", "0", "sink", "config", "statuses", "0"}, "bad").Error(),
		"HOLDFAST_CONNECTORS_ORDERS_SINK_CONFIG_STATUSES: connectors[0].sink.config.statuses[0]: bad")
}

func TestOverrideErrors(t *testing.T) {
	for variable, want := range map[string]string{
		"HOLDFAST_KAFKA_SESION_TIMEOUT":     "names no setting; did you mean HOLDFAST_KAFKA_SESSION_TIMEOUT?",
		"HOLDFAST_MEMORY_LIMT":              "names no setting; did you mean HOLDFAST_MEMORY_LIMIT?",
		"HOLDFAST_CONNECTORS_ORDRES_TOPICS": "names no setting; did you mean HOLDFAST_CONNECTORS_ORDERS_TOPICS?",
		"HOLDFAST_CONNECTORS_2_TOPICS":      "names no setting",
		"HOLDFAST_ADMIN_PORT":               "names no setting",
		"HOLDFAST_SHUTDOWN_TIMEOUT":         "shutdown_timeout: needs a unit",
		"HOLDFAST_KAFKA_TLS":                "kafka.tls: must be a mapping",
		"HOLDFAST_KAFKA_SASL_PASSWORD":      "kafka.sasl.mechanism: is required",
	} {
		wantErrors(t, overridden, env{variable: "30"}, variable+": "+want)
	}
	wantErrors(t, overridden, env{"HOLDFAST_CONNECTORS_0_GROUP": "a", "HOLDFAST_CONNECTORS_ORDERS_GROUP": "b"},
		"HOLDFAST_CONNECTORS_ORDERS_GROUP: connectors[0].group: is also set by HOLDFAST_CONNECTORS_0_GROUP")
	wantErrors(t, overridden+"  - {name: orders.sink, topics: t, sink: {plugin: p}}\n", env{"HOLDFAST_CONNECTORS_ORDERS_SINK_GROUP": "g"},
		"HOLDFAST_CONNECTORS_ORDERS_SINK_GROUP: could mean connectors[1].group or connectors[2].group")
}

func TestUnrelatedVariablesChangeNothing(t *testing.T) {
	config := mustParse(t, minimal+"kafka:\n  client_id: ${HOLDFAST_KAFKA_WHO}\n", env{
		"HOLDFAST_KAFKA_WHO": "holdfast", "HOLDFAST_LOG_LEVEL": "",
		"HOLDFAST_TEST_KAFKA": "a", "HOLDFAST_CACHE": "a", "HOLDFAST_SOURCE": "a", "HOLDFAST_CONFIG": "a", "HOLDFAST_PLUGIN": "a",
		"HOLDFAST_SERVICE_HOST": "a", "HOLDFAST_PORT": "tcp://a:1", "HOLDFAST_PORT_8083_TCP_ADDR": "a",
		"HOLDFAST_ADMIN_SERVICE_HOST": "a", "HOLDFAST_ADMIN_SERVICE_PORT_HTTP": "1",
		"HOLDFAST_ADMIN_PORT": "tcp://a:1", "HOLDFAST_KAFKA_PORT_9092_TCP_PROTO": "tcp",
	})
	equal(t, options.Tree(config), options.Tree(mustParse(t, minimal, nil)))
}
