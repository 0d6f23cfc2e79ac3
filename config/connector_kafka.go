package config

import (
	"reflect"
	"strings"
)

// KafkaOf returns how a connector reaches Kafka: the worker's settings, with those that the connector
// sets over them. Its TLS, SASL or SchemaRegistry replaces the worker's whole, and with Brokers of its own it
// takes none of the three, so the worker's credentials go only where the worker's settings send them.
func (c *Config) KafkaOf(connector Connector) Kafka {
	merged := c.Kafka
	if own := connector.Kafka; own != nil {
		if len(own.Brokers) > 0 {
			merged.TLS, merged.SASL, merged.SchemaRegistry = nil, nil, nil
		}
		overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(*own))
	}
	return merged
}

func overlay(base, own reflect.Value) {
	for i := range own.NumField() {
		switch field := own.Field(i); {
		case field.Kind() == reflect.Struct:
			overlay(base.Field(i), field)
		case !field.IsZero():
			base.Field(i).Set(field)
		}
	}
}

// inherits reports whether a problem under the worker's kafka is in a setting that the connector takes from there.
func (c Connector) inherits(problem Error) bool {
	if c.Kafka == nil {
		return true
	}
	if len(c.Kafka.Brokers) > 0 && problem.under("kafka.tls", "kafka.sasl", "kafka.schema_registry") {
		return false
	}
	for field, value := range reflect.ValueOf(*c.Kafka).Fields() {
		if value.Kind() != reflect.Struct && !value.IsZero() && problem.under("kafka."+field.Tag.Get("yaml")) {
			return false
		}
	}
	return true
}

func (f *findings) checkOwnKafka(c *Config, i int, tree map[string]any) {
	own, path := c.Connectors[i].Kafka, []string{"connectors", index(i), "kafka"}
	if own == nil {
		return
	}
	typed := sectionAsTyped(tree, i, "kafka")
	if _, given := typed["brokers"]; given && len(own.Brokers) == 0 {
		f.missing(at(path, "brokers"), "needs at least one broker; remove it to use the worker's")
	}
	f.checkKafka(own, path)
	f.checkNotUndone(reflect.ValueOf(*own), reflect.ValueOf(c.Kafka), typed, path)
}

// checkNotUndone refuses a zero where the worker has a value, as a zero stands for a key that is not set.
func (f *findings) checkNotUndone(own, workers reflect.Value, typed map[string]any, path []string) {
	for field, value := range own.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		inner, given := typed[key]
		switch theirs := workers.FieldByIndex(field.Index); {
		case value.Kind() == reflect.Struct:
			section, _ := inner.(map[string]any)
			f.checkNotUndone(value, theirs, section, at(path, key))
		case given && value.IsZero() && !theirs.IsZero():
			f.missing(at(path, key), "cannot unset the worker's setting; give it a value, or remove it")
		}
	}
}
