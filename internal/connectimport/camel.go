package connectimport

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	camelURL          = "camel.sink.url"
	headersDoNotSteer = "a record's headers, such as CamelHeader.*, never steer the sink, and are not sent"
)

var camelKeys = []keyGroup{
	keys(retriesForEver, `camel\.error\.handler(\.max\.redeliveries)?`),
	keys(headersDoNotSteer, `camel\.(map\.(headers|properties)|remove\.headers\.pattern)`),
	keys("the bucket must exist, and folders are made as needed", `camel\..*\.(?i:auto-?Create(-?Bucket)?)`),
	keys(tunesJava, `camel\.sink\.contentLogLevel camel\..*\.(?i:lazy-?Start-?Producer|override-?Endpoint|use-?Default-?Credentials-?Provider|authentication-?Preemptive|bridge-?Endpoint)`),
	keys(notApplicable, `camel\.(beans\.)?aggregation\.(size|timeout) camel\.idempotency\..*`),
}

// convertCamel takes the class's simple name, in lower case.
func (c *converter) convertCamel(kind string) {
	c.harmless = append(c.harmless, camelKeys...)
	scheme, _, _ := strings.Cut(c.peek(camelURL), ":")
	component := cmp.Or(scheme, c.text("camel.sink.component"), strings.TrimPrefix(kind, "camel"))
	c.assumed = "bytes"
	switch strings.ReplaceAll(component, "sink", "") {
	case "file":
		c.connector.set("sink.plugin", "file")
		c.sink.set("dir", c.camelTarget("directoryName"))
		c.convertCamelFile()
	case "http", "https", "httpsecured":
		c.convertCamelHTTP(strings.HasPrefix(component, "https") && !strings.HasPrefix(component, "httpsink"))
	case "aws2s3", "awss3", "aws2-s3", "aws-s3":
		c.convertCamelS3()
	default:
		c.unknownSink()
	}
	if c.isStructured("value") {
		c.block("value.converter", "Camel was given Java's own structs, and this sink writes JSON; check that the destination takes it")
	}
	for _, key := range []string{"camel.sink.marshal", "camel.sink.unmarshal"} {
		c.only(key, "Camel's data formats are not run; choose the sink's format and compression")
	}
	c.connector.set("delivery.retry.initial", c.millis("camel.error.handler.redelivery.delay"))
	c.note("connector.class", headersDoNotSteer)
	c.convertCamelAggregation()
	c.convertCamelIdempotency()
}

// camelTarget returns the endpoint's path. A URL names that before its ?, and the options after it become settings.
func (c *converter) camelTarget(option string) string {
	if !c.has(camelURL) {
		return c.required(c.camelKey(option))
	}
	_, rest, _ := strings.Cut(c.peek(camelURL), ":")
	place, query, _ := strings.Cut(rest, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); name != "" {
			if unescaped, err := url.PathUnescape(value); err == nil {
				value = unescaped
			}
			c.settings[camelURL+"."+name] = value
		}
	}
	c.read[camelURL] = true
	return c.resolveProviders(camelURL, strings.TrimPrefix(place, "//"))
}

// camelKey finds an option under the path, the endpoint, a component or a
// kamelet, in camelCase or with dashes.
func (c *converter) camelKey(option string) string {
	for _, key := range c.keysUnder("camel.") {
		if strings.EqualFold(strings.ReplaceAll(simpleName(key), "-", ""), option) && c.has(key) {
			return key
		}
	}
	return "camel.sink.endpoint." + option
}

func (c *converter) convertCamelFile() {
	c.sink.set("format", "raw")
	key := c.camelKey("fileName")
	if !c.has(key) {
		c.sink.set("name", "{batch_id}")
	} else if name := c.peek(key); !strings.ContainsAny(name, "{}") && c.accept(c.camelKey("fileExist"), "Append") {
		c.sink.set("name", name+".d/{topic}-{partition}-{first_offset}-{batch_id}")
		c.note(key, "nothing is appended to it; each batch becomes a file in the folder beside it")
	} else {
		c.convertCamelName(key)
	}
}

func (c *converter) convertCamelS3() {
	c.connector.set("sink.plugin", "s3")
	c.sink.set("format", "raw")
	c.sink.set("bucket", c.camelTarget("bucketNameOrArn"))
	region := c.text(c.camelKey("region"))
	if !hasReference(region) {
		region = strings.ToLower(strings.ReplaceAll(region, "_", "-"))
	}
	c.sink.set("region", region)
	c.sink.set("endpoint", c.url(c.camelKey("uriEndpointOverride")))
	if key := c.camelKey("forcePathStyle"); c.has(key) {
		c.sink.set("path_style", c.flag(key))
	}
	c.sink.set("storage_class", c.text(c.camelKey("storageClass")))
	c.sink.set("access_key_id", c.secret(c.camelKey("accessKey")))
	c.sink.set("secret_access_key", c.secret(c.camelKey("secretKey")))
	if key := c.camelKey("keyName"); c.has(key) || c.keysUnder("camel.kamelet.") == nil {
		c.convertCamelName(key)
	} else {
		c.sink.set("name", "{batch_id}")
		c.note(key, "unset, so an object is named by its batch's id, whatever the record's headers say")
	}
}

var (
	camelExpression = regexp.MustCompile(`\$\{([^}]*)\}|[{}]`)
	secondsAtTheEnd = regexp.MustCompile(`[sS]*$`)
)

// convertCamelName takes a name that is new for each exchange, with or without the time.
func (c *converter) convertCamelName(key string) {
	c.read[key] = true
	known, usesClock := true, false
	name := camelExpression.ReplaceAllStringFunc(c.peek(key), func(expression string) string {
		body := camelExpression.FindStringSubmatch(expression)[1]
		if body == "exchangeId" || body == "id" {
			return "{batch_id}"
		}
		pattern, isTime := strings.CutPrefix(body, "date:now:")
		seconds := secondsAtTheEnd.FindString(pattern)
		template, ok := timeTemplate(strings.TrimSuffix(pattern, seconds))
		known, usesClock = known && isTime && ok, true
		return template + strings.Repeat("0", len(seconds))
	})
	if !known || !strings.Contains(name, "{batch_id}") {
		c.block(key, "only ${exchangeId}, with any ${date:now:...}, is carried over, as no file is replaced; write name")
		return
	}
	c.sink.set("name", name)
	if usesClock {
		c.setTimestamp("now()")
		c.note(key, "its time is in UTC unless time_zone is set, and its seconds are zeros")
	}
}

func (c *converter) convertCamelHTTP(secure bool) {
	c.startHTTP()
	key := c.first(c.camelKey("httpUri"), c.camelKey("url"))
	c.required(key)
	url := c.url(key)
	switch {
	case strings.Contains(url, "://") || strings.HasPrefix(url, referenceStart):
	case secure:
		url = "https://" + url
	default:
		url = "http://" + url
	}
	if key == camelURL && strings.Contains(url, "?") || strings.Contains(url, "{") {
		c.block(key, "its query and its expressions would be sent as they are; remove Camel's own from url")
	}
	c.sink.set("url", url)
	c.sink.set("format", "text")
	c.sink.set("method", strings.ToUpper(c.text(c.first(c.camelKey("httpMethod"), c.camelKey("method")))))
	c.accept(c.camelKey("authMethod"), "Basic")
	if user := c.text(c.camelKey("authUsername")); user != "" {
		c.sink.set("auth.basic.username", user)
		c.sink.set("auth.basic.password", c.secret(c.camelKey("authPassword")))
	}
}

const camelStrategy = "camel.beans.aggregate"

func (c *converter) convertCamelAggregation() {
	if !c.has(camelStrategy) {
		c.connector.set("aggregation.max_records", 1)
		return
	}
	c.setBatchSize(c.first("camel.aggregation.size", "camel.beans.aggregation.size"), 10)
	// Camel's time-out counts from the latest record.
	c.connector.set("aggregation.max_idle", 500*time.Millisecond)
	c.connector.set("aggregation.max_idle", c.millis(c.first("camel.aggregation.timeout", "camel.beans.aggregation.timeout")))
	if c.accept(camelStrategy, "#class:org.apache.camel.kafkaconnector.aggregator.StringAggregator") {
		c.joinValues(framing{separator: "\n"}, true)
	} else {
		c.block(camelStrategy, "its code is not run, and only StringAggregator has an equivalent; write aggregation.merge, or choose the sink's format and compression")
	}
}

func (c *converter) convertCamelIdempotency() {
	const prefix = "camel.idempotency."
	if !c.flag(prefix + "enabled") {
		return
	}
	by := "value"
	if c.choice(prefix+"expression.type", "body", "header") == "header" {
		// Camel sees the key as a header, and of the record's own only those with this prefix.
		if header := c.required(prefix + "expression.header"); header == "camel.kafka.connector.record.key" {
			by = "key"
		} else {
			by = "headers[" + quoted("CamelHeader."+header) + "]"
		}
	}
	c.connector.set("aggregation.dedupe.by", by)
	c.connector.set("aggregation.dedupe.window", time.Hour)
	// No window is the same as a count. A longer one would drop records that Camel sent.
	c.block(prefix+"memory.dimension", "Camel remembered the latest ids, 100 by default, and dedupe remembers all for a time; choose aggregation.dedupe.window")
	c.only(prefix+"repository.type", "ids do not outlive a restart; check that the destination can take a repeat then", "memory")
	if c.has(camelStrategy) {
		c.block(prefix+"enabled", "Camel compared whole aggregates, and dedupe compares records; check that each repeated record should be dropped")
	}
	if by == "key" && c.keyReplaced {
		c.block(prefix+"expression.header", "a step replaces the key; copy it into a header first, and use that in aggregation.dedupe.by")
	}
}
