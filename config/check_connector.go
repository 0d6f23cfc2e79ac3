package config

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/holdfast-sink/holdfast/internal/options"
)

var (
	safeName  = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]{0,199}$`)
	topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	envGrant  = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_]*\*?|\*)$`)
	sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

const (
	safeNameRule   = "must be up to 200 letters, digits, dots, dashes and underscores, and not start with a dot or a dash"
	maxGroupLength = 1024
)

func (f *findings) checkConnectors(c *Config, tree map[string]any) {
	names, groups := map[string]int{}, map[string]int{}
	for i := range c.Connectors {
		connector, path := &c.Connectors[i], []string{"connectors", index(i)}
		sameName, nameTaken := names[connector.Name]
		sameGroup, groupTaken := groups[connector.Group]
		switch {
		case connector.Name == "":
		case !safeName.MatchString(connector.Name):
			f.report(at(path, "name"), "%s (got %.80q)", safeNameRule, connector.Name)
		case nameTaken:
			f.report(at(path, "name"), "connectors[%d] is also named %q; give each its own name", sameName, connector.Name)
		case groupTaken:
			f.report(at(path, "group"), "connectors[%d] is also in the group %q, so each would get only some partitions; give each its own group", sameGroup, connector.Group)
		case len(connector.Group) > maxGroupLength || strings.ContainsFunc(connector.Group, unicode.IsControl):
			f.report(at(path, "group"), "must be up to %d bytes, with no control characters", maxGroupLength)
		default:
			names[connector.Name], groups[connector.Group] = i, i
		}
		f.checkTopics(connector, path)
		f.checkOwnKafka(c, i, tree)
		f.checkFormats(connector, c.KafkaOf(*connector).SchemaRegistry, path)
		f.checkAggregation(connector, aggregationAsTyped(tree, i), at(path, "aggregation"))
		if c.Spool == nil && !f.doubtful([]string{"spool"}) {
			f.checkSizesInMemory(connector.Aggregation, at(path, "aggregation"))
		}
		f.checkDelivery(connector, path)
		f.checkRateLimit(connector, aggregationAsTyped(tree, i), path)
		if restart := connector.Restart; restart != nil {
			f.checkBackoff(restart.Initial, restart.Max, at(path, "restart"))
		}
		f.checkSink(connector.Sink, at(path, "sink"))
	}
}

func sectionAsTyped(tree map[string]any, connector int, key string) map[string]any {
	list, _ := tree["connectors"].([]any)
	settings, _ := list[connector].(map[string]any)
	typed, _ := settings[key].(map[string]any)
	return typed
}

func (f *findings) checkTopics(c *Connector, path []string) {
	switch {
	case len(c.Topics) > 0 && c.TopicsRegex != "":
		f.report(at(path, "topics_regex"), "cannot be used with topics; keep one")
	case c.TopicsRegex != "":
		if _, err := regexp.Compile(c.TopicsRegex); err != nil {
			f.report(at(path, "topics_regex"), "is not a regular expression in RE2 syntax: %v", err)
		}
	case len(c.Topics) == 0 && !f.doubtful(at(path, "topics_regex")):
		f.missing(at(path, "topics"), "is required, unless topics_regex is set")
	}
	sources := map[string]bool{}
	for i, topic := range c.Topics {
		f.checkTopicName(topic, at(path, "topics", index(i)))
		if sources[topic] {
			f.report(at(path, "topics", index(i)), "%q is listed twice; keep one", topic)
		}
		sources[topic] = true
	}
	if c.DLQ.Topic != "" {
		f.checkTopicName(c.DLQ.Topic, at(path, "dlq", "topic"))
		if sources[c.DLQ.Topic] {
			f.report(at(path, "dlq", "topic"), "is also one of the connector's topics, so dead letters would loop; choose another")
		}
	}
}

func (f *findings) checkTopicName(topic string, path []string) {
	if topicName.MatchString(topic) && topic != "." && topic != ".." {
		return
	}
	hint := ""
	if strings.ContainsAny(topic, "*|[") {
		hint = "; patterns go in topics_regex"
	}
	f.report(path, "a topic's name must be 1 to 249 letters, digits, dots, dashes and underscores (got %.80q)%s", topic, hint)
}

func (f *findings) checkFormats(c *Connector, registry *SchemaRegistry, path []string) {
	for _, side := range []struct{ key, format string }{{"key", c.Key.Format}, {"value", c.Value.Format}} {
		needsRegistry := slices.Contains([]string{"avro", "protobuf", "json_schema"}, side.format)
		switch {
		case !needsRegistry || registry != nil || f.doubtful(at(path, "kafka", "schema_registry")):
		case c.Kafka != nil && len(c.Kafka.Brokers) > 0:
			f.report(at(path, side.key, "format"), "%s needs a registry, and a connector with its own brokers does not take the worker's; set schema_registry.url beside them", side.format)
		case !f.doubtful([]string{"kafka", "schema_registry"}):
			f.report(at(path, side.key, "format"), "%s needs a registry; set kafka.schema_registry.url", side.format)
		}
	}
	// A transform can put an object in the value's place.
	hasNoFields := slices.Contains([]string{"bytes", "string", "int16", "int32", "int64"}, c.Value.Format) && len(c.Transforms) == 0
	for i, by := range c.Aggregation.GroupBy {
		if by.Field != "" && hasNoFields && !f.doubtful(at(path, "value")) {
			f.report(at(path, "aggregation", "group_by", index(i)), "a value in the format %s has no fields; set value.format to json, or to the format that the topic has", c.Value.Format)
		}
	}
}

func (f *findings) checkDelivery(c *Connector, path []string) {
	retry, retryPath := c.Delivery.Retry, at(path, "delivery", "retry")
	f.checkBackoff(retry.Initial, retry.Max, retryPath)
	switch giveUp := at(retryPath, "give_up_after"); {
	case retry.GiveUpAfter == 0:
	case c.Delivery.Guarantee == "exactly_once":
		f.report(giveUp, "cannot be used with exactly_once, since a batch that is given up may also have been written; remove one")
	case c.DLQ.Topic == "" && !f.doubtful(at(path, "dlq", "topic")):
		f.report(giveUp, "needs somewhere to put the batch; set dlq.topic")
	}
}

func (f *findings) checkBackoff(initial, longest time.Duration, path []string) {
	if initial > longest && !f.doubtful(at(path, "max")) {
		f.report(at(path, "initial"), "is %s, which is longer than max (%s); lower it, or raise max",
			options.FormatDuration(initial), options.FormatDuration(longest))
	}
}

func (f *findings) checkSink(s Sink, path []string) {
	switch name, prefixed := strings.CutPrefix(s.Plugin, "holdfast-sink-"); {
	case prefixed:
		f.report(at(path, "plugin"), "is the name without holdfast-sink-; write %.80q", name)
	case s.Plugin != "" && !safeName.MatchString(s.Plugin):
		f.report(at(path, "plugin"), "%s; a plugin's folder goes in plugins.dirs", safeNameRule)
	}
	if s.SHA256 != "" && !sha256Hex.MatchString(s.SHA256) {
		f.report(at(path, "sha256"), "must be 64 hex digits, as sha256sum prints them")
	}
	for i, grant := range s.Env {
		if !envGrant.MatchString(grant) {
			f.report(at(path, "env", index(i)), "must be a variable's name, or a prefix and *; its value comes from the worker's environment")
		}
	}
}
