// Package connectimport turns a Kafka Connect sink's settings into a config.
package connectimport

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Result is a config, and what it could not take over.
type Result struct {
	// YAML starts with the notes and the variables, as comments.
	YAML  []byte
	Notes []Note
	// Variables must be set in the environment before the config loads.
	Variables []string
}

// Note is a setting that was left out, or that behaves differently here. It
// never quotes the setting's value, which may be a secret.
type Note struct {
	Key    string `json:"key"`
	Reason string `json:"reason"`
}

// converter holds one conversion. Reading a setting marks it as carried over,
// so whatever no code read is listed in the end.
type converter struct {
	settings map[string]string
	read     map[string]bool
	name     string

	kafka, connector, sink tree
	steps                  []any
	// needsFields holds "key" or "value" if that side must be decoded.
	needsFields map[string]bool
	// keyReplaced says that a transform has made a new key, so the original need not be decoded.
	keyReplaced bool

	notes []Note
	// variables maps each one to where its value comes from.
	variables map[string]string
	problems  []error
}

// Convert reads a connector's .properties or JSON. The file's name is used in
// errors, and for a connector that has no name of its own.
func Convert(name string, data []byte) (Result, error) {
	settings, err := readSettings(data)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	c := &converter{
		settings: settings, read: map[string]bool{}, needsFields: map[string]bool{}, variables: map[string]string{},
		kafka: tree{}, connector: tree{}, sink: tree{},
	}
	class := c.text("connector.class")
	switch {
	case class == "":
		return Result{}, fmt.Errorf("%s: there is no connector.class; give one sink connector's .properties or JSON", name)
	case strings.ContainsAny(class, `"'`):
		return Result{}, fmt.Errorf("%s: connector.class is in quotes, which .properties keeps as part of a value; remove the quotes around the values", name)
	case strings.Contains(simpleName(class), "Source") || strings.HasPrefix(class, "io.debezium.") && !strings.Contains(class, "Sink"):
		return Result{}, fmt.Errorf("%s: %.100q is a source connector, and Holdfast runs only sinks", name, class)
	}

	c.convertName(name)
	c.convertTopics()
	c.convertConsumer()
	c.convertTransforms()
	c.convertSink(class)
	c.convertErrors()
	c.convertFormat("key")
	c.convertFormat("value")
	c.fitLimits()
	c.listUnread()
	if len(c.problems) > 0 {
		for i, problem := range c.problems {
			c.problems[i] = fmt.Errorf("%s: %w", name, problem)
		}
		return Result{}, errors.Join(c.problems...)
	}
	slices.SortStableFunc(c.notes, func(a, b Note) int { return strings.Compare(a.Key, b.Key) })
	text, err := c.render()
	return Result{YAML: text, Notes: c.notes, Variables: sortedKeys(c.variables)}, err
}

var unsafeInName = regexp.MustCompile(`^[.-]+|[^A-Za-z0-9._-]+`)

func (c *converter) convertName(file string) {
	original := c.text("name")
	if original == "" {
		original = strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
		c.note("name", "missing, so it is taken from the file's name; the group must be connect- and the connector's real name, or it starts over")
	}
	if strings.ContainsFunc(original, unicode.IsControl) {
		c.fail("name", "holds a control character, which no group's name may; remove it")
	}
	c.name = unsafeInName.ReplaceAllString(original, "_")
	if c.name == "" {
		c.name = "imported"
	}
	if c.name = c.name[:min(len(c.name), 200)]; c.name != original {
		c.note("name", "changed to fit a connector's name; the group keeps the original")
	}
	c.connector.set("name", c.name)
	c.connector.set("group", "connect-"+original)
}

func (c *converter) convertTopics() {
	topics, pattern := c.list("topics"), c.text("topics.regex")
	if (len(topics) == 0) == (pattern == "") {
		c.fail("topics", "a sink needs either topics or topics.regex")
	}
	if _, err := regexp.Compile(pattern); err != nil {
		c.note("topics.regex", "is not in RE2 syntax, which has no look-around or back-references; rewrite topics_regex")
	}
	seen := map[string]bool{}
	c.connector.set("topics", slices.DeleteFunc(topics, func(topic string) bool {
		repeated := seen[topic]
		seen[topic] = true
		return repeated
	}))
	c.connector.set("topics_regex", pattern)
}

func (c *converter) convertSink(class string) {
	switch kind := strings.TrimSuffix(simpleName(class), "Connector"); {
	case strings.Contains(class, ".camel.") || strings.HasPrefix(kind, "Camel"):
		c.convertCamel(strings.ToLower(kind))
	case kind == "FileStreamSink":
		c.convertFileStream()
	case kind == "JdbcSink":
		c.convertJDBC(strings.HasPrefix(class, "io.debezium.") || c.has("connection.username"))
	case kind == "S3Sink" && c.has("s3.bucket.name"):
		c.convertConfluentS3()
	case kind == "S3Sink" || kind == "AivenKafkaConnectS3Sink":
		c.convertAivenS3()
	case kind == "HttpSink" && c.has("http.url"):
		c.convertAivenHTTP()
	case kind == "HttpSink":
		c.convertConfluentHTTP()
	default:
		c.unknownSink()
	}
}

func (c *converter) unknownSink() {
	c.connector.set("sink.plugin", "not-imported")
	c.note("connector.class", "only file, JDBC, S3 and HTTP sinks are imported; fill in sink.plugin and sink.config")
}

func (c *converter) convertFileStream() {
	c.connector.set("sink.plugin", "file")
	c.sink.set("format", "lines")
	const differences = "; a null value is rejected unless null_values is set, and a struct is written as JSON"
	file := c.text("file")
	if file == "" {
		c.sink.set("dir", c.name)
		c.note("file", "missing; each batch becomes a file in dir, not lines on standard output"+differences)
		return
	}
	c.sink.set("dir", file+".d")
	c.note("file", "nothing is appended to it; each batch becomes a file in the folder beside it"+differences)
}

func (c *converter) convertErrors() {
	const topicKey = "errors.deadletterqueue.topic.name"
	tolerant := c.choice("errors.tolerance", "none", "all") == "all"
	switch topic := c.text(topicKey); {
	case tolerant && topic != "":
		c.connector.set("dlq.topic", topic)
	case tolerant:
		c.deadLetters("errors.tolerance")
	case topic != "":
		c.note(topicKey, "left out, since without errors.tolerance=all a bad record stops the connector; set dlq.topic to carry on past it")
	}
	c.accept("errors.deadletterqueue.context.headers.enable", "true")
	if c.accept("errors.retry.timeout", "-1"); c.has("errors.retry.delay.max.ms") {
		c.connector.set("delivery.retry.max", c.millis("errors.retry.delay.max.ms"))
	}
}

// deadLetters turns on a DLQ, in place of a setting that makes Connect discard records.
func (c *converter) deadLetters(key string) {
	if c.connector.get("dlq.topic") == nil {
		c.connector.set("dlq.topic", c.name+".dlq")
	}
	c.note(key, "a bad record is never discarded; it goes to dlq.topic")
}

func simpleName(class string) string { return class[strings.LastIndex(class, ".")+1:] }
