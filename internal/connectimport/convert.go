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

// Result is one connector's config, and what it could not take over.
type Result struct {
	// Name is the connector's, which is safe as a file's name.
	Name string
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
	// Blocks says that the config does not run until a person has dealt with this.
	Blocks bool `json:"blocks"`
}

// converter holds one conversion. Reading a setting marks it as carried over. One that no code
// read blocks the config, unless it is known to have no effect.
type converter struct {
	*names
	settings   map[string]string
	read       map[string]bool
	fromWorker map[string]bool
	// harmless lists the sink's own keys that change nothing that is written.
	harmless []keyGroup
	name     string
	// brokersNoted says that a cluster's main file already asks for the brokers.
	brokersNoted bool

	kafka, connector, sink tree
	steps                  []any
	// needsFields holds "key" or "value" if that side must be decoded.
	needsFields map[string]bool
	// keyReplaced says that a transform has made a new key, so the original need not be decoded.
	keyReplaced bool
	// assumed is the format of values if no converter is named.
	assumed string

	notes []Note
	// variables maps each one to where its value comes from.
	variables map[string]string
	problems  []error
}

// names holds those that a cluster's connectors have taken, so that no two share a file or a variable.
type names struct {
	connectors map[string]bool
	// owners maps each variable to its connector and its source.
	owners map[string]string
}

func newNames() *names { return &names{map[string]bool{}, map[string]string{}} }

func newConverter(taken *names) *converter {
	return &converter{
		names: taken, settings: map[string]string{}, read: map[string]bool{}, fromWorker: map[string]bool{},
		needsFields: map[string]bool{}, variables: map[string]string{}, assumed: "connect_json",
		kafka: tree{}, connector: tree{}, sink: tree{},
	}
}

var errUnknownSink = errors.New("only file, JDBC, S3, HTTP, Elasticsearch, OpenSearch and Iceberg sinks are imported")

func (c *converter) convert(d definition) error {
	if d.problem != nil {
		return d.problem
	}
	c.takeSettings(d)
	class := c.text("connector.class")
	switch {
	case class == "":
		return errors.New("there is no connector.class; give a sink connector's .properties, JSON or KafkaConnector")
	case strings.ContainsAny(class, `"'`):
		return errors.New("connector.class is in quotes, which .properties keeps as part of a value; remove the quotes around the values")
	case d.isSource || strings.Contains(simpleName(class), "Source") || strings.HasPrefix(class, "io.debezium.") && !strings.Contains(class, "Sink"):
		return fmt.Errorf("%.100q is a source connector, and Holdfast runs only sinks", class)
	}
	c.convertName(d.file)
	if d.paused {
		c.connector.set("paused", true)
	}
	c.convertTopics()
	c.convertCluster()
	c.convertConsumer()
	c.convertTransforms()
	c.convertSink(class)
	c.convertStandIns()
	c.convertErrors()
	c.convertFormat("key")
	c.convertFormat("value")
	c.noteDefaults()
	c.fitLimits()
	c.listUnread()
	return errors.Join(c.problems...)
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
	// Some file systems do not tell names apart by their case.
	stem := c.name[:min(len(c.name), 190)]
	c.name = stem
	for n := 2; c.connectors[strings.ToLower(c.name)]; n++ {
		c.name = fmt.Sprintf("%s-%d", stem, n)
	}
	if c.connectors[strings.ToLower(c.name)] = true; c.name != original {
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
		c.block("topics.regex", "is not in RE2 syntax, which has no look-around or back-references; rewrite topics_regex")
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
	isAiven := strings.HasPrefix(class, "io.aiven.")
	switch kind := strings.TrimSuffix(simpleName(class), "Connector"); {
	case strings.Contains(class, ".camel.") || strings.HasPrefix(kind, "Camel"):
		c.convertCamel(strings.ToLower(kind))
	case strings.Contains(class, ".") && !knownMaker.MatchString(class) && kind != "FileStreamSink":
		c.unknownSink()
	case kind == "FileStreamSink":
		c.convertFileStream()
	case kind == "JdbcSink" && (strings.HasPrefix(class, "io.debezium.") || !strings.Contains(class, ".") && c.has("connection.username")):
		c.convertDebeziumJDBC()
	case kind == "JdbcSink":
		c.convertJDBC(isAiven)
	case kind == "S3Sink" && !isAiven && c.has("s3.bucket.name"):
		c.convertConfluentS3()
	case kind == "S3Sink" || kind == "AivenKafkaConnectS3Sink":
		c.convertAivenS3()
	case kind == "HttpSink" && c.has("http.url"):
		c.convertAivenHTTP()
	case kind == "HttpSink":
		c.convertConfluentHTTP()
	case kind == "ElasticsearchSink" && isAiven:
		c.convertSearch(aivenElasticsearch)
	case kind == "ElasticsearchSink":
		c.convertSearch(confluentElasticsearch)
	case strings.EqualFold(kind, "OpenSearchSink"):
		c.convertSearch(aivenOpenSearch)
	case kind == "IcebergSink":
		c.convertIceberg()
	default:
		c.unknownSink()
	}
}

// Other makers reuse these classes' simple names for connectors with other settings.
var knownMaker = regexp.MustCompile(`^(io\.(confluent|aiven|debezium|tabular)|org\.apache)\.`)

const unknownPlugin = "not-imported"

func (c *converter) unknownSink() {
	c.connector.set("sink.plugin", unknownPlugin)
	c.block("connector.class", errUnknownSink.Error()+"; fill in sink.plugin and sink.config")
	c.harmless = append(c.harmless, keys("the sink is not imported", ".*"))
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
