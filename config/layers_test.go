package config

import "testing"

func TestAnOverrideReplacesASectionOrAListWhole(t *testing.T) {
	config := mustParse(t, `kafka: {brokers: [a:1, b:2], tls: {server_name: s}}
connectors:
  - name: orders
    topics: [orders]
    sink: {plugin: http, config: {by_status: {0: a, 1: b}, none: [], nested: [[a], {}]}}
`, env{
		"HOLDFAST_KAFKA_TLS": "{}", "HOLDFAST_KAFKA_BROKERS": "c:3",
		"HOLDFAST_CONNECTORS_0_TOPICS": "x,y", "HOLDFAST_CONNECTORS_ORDERS_TOPICS_0": "z",
	})
	equal(t, config.Kafka.TLS, &TLS{})
	equal(t, config.Kafka.Brokers, []string{"c:3"})
	equal(t, config.Connectors[0].Topics, []string{"z", "y"})
	equal(t, config.Connectors[0].Sink.Config, map[string]any{
		"by_status": map[string]any{"0": "a", "1": "b"}, "none": []any{}, "nested": []any{[]any{"a"}, map[string]any{}},
	})
}

func TestAnOverrideHidesNoMistake(t *testing.T) {
	wantErrors(t, minimal+"log: debug\n", env{"HOLDFAST_LOG_FORMAT": "json"}, "h.yaml:5: log: must be a mapping")
	wantErrors(t, minimal+"log: [debug]\n", env{"HOLDFAST_LOG_FORMAT": "json"}, "h.yaml:5: log: must be a mapping")
	wantErrors(t, overridden, env{"HOLDFAST_CONNECTORS": "[{name: a}]", "HOLDFAST_CONNECTORS_1_GROUP": "g"},
		"HOLDFAST_CONNECTORS_1_GROUP: connectors[1].group: is in a list item that another override removes")
}
