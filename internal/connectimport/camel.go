package connectimport

import (
	"cmp"
	"strings"
	"time"
)

// convertCamel takes the class's simple name, in lower case.
func (c *converter) convertCamel(kind string) {
	const urlKey = "camel.sink.url"
	scheme, rest, _ := strings.Cut(c.peek(urlKey), ":")
	component := cmp.Or(scheme, strings.TrimPrefix(kind, "camel"))
	// A Camel URL names the endpoint before the ?, and its options after it.
	target := func(option string) string {
		if scheme == "" {
			return c.required(c.camelKey(option))
		}
		place, _, hasOptions := strings.Cut(rest, "?")
		if c.read[urlKey] = true; hasOptions {
			c.note(urlKey, "the options after its ? are left out")
		}
		return c.resolveProviders(urlKey, strings.TrimPrefix(place, "//"))
	}

	switch strings.ReplaceAll(component, "sink", "") {
	case "file":
		c.connector.set("sink.plugin", "file")
		c.sink.set("dir", target("directoryName"))
	case "http", "https", "httpsecured":
		c.convertCamelHTTP(strings.HasPrefix(component, "https") && !strings.HasPrefix(component, "httpsink"))
	case "aws2s3", "awss3", "aws2-s3", "aws-s3":
		c.connector.set("sink.plugin", "s3")
		c.sink.set("bucket", target("bucketNameOrArn"))
		c.sink.set("region", strings.ToLower(strings.ReplaceAll(c.text(c.camelKey("region")), "_", "-")))
		c.sink.set("endpoint", c.url(c.camelKey("uriEndpointOverride")))
		c.sink.set("access_key_id", c.secret(c.camelKey("accessKey")))
		c.sink.set("secret_access_key", c.secret(c.camelKey("secretKey")))
	default:
		c.unknownSink()
	}
	c.connector.set("delivery.retry.initial", c.millis("camel.error.handler.redelivery.delay"))
	c.convertCamelAggregation()
}

// camelKey finds an option under the path, the endpoint, a component or a
// kamelet, in camelCase or with dashes.
func (c *converter) camelKey(option string) string {
	for _, key := range sortedKeys(c.settings) {
		name := strings.ReplaceAll(simpleName(key), "-", "")
		if strings.HasPrefix(key, "camel.") && strings.EqualFold(name, option) && c.has(key) {
			return key
		}
	}
	return "camel.sink.path." + option
}

func (c *converter) convertCamelHTTP(secure bool) {
	c.connector.set("sink.plugin", "http")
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
	if key == "camel.sink.url" && strings.Contains(url, "?") {
		c.note(key, "its whole query is sent to the server; remove Camel's own options from url")
	}
	c.sink.set("url", url)
	c.sink.set("method", strings.ToUpper(c.text(c.first(c.camelKey("httpMethod"), c.camelKey("method")))))
	if user := c.text(c.camelKey("authUsername")); user != "" {
		c.sink.set("auth.basic.username", user)
		c.sink.set("auth.basic.password", c.secret(c.camelKey("authPassword")))
	}
}

func (c *converter) convertCamelAggregation() {
	const beanKey = "camel.beans.aggregate"
	sizeKey := c.first("camel.aggregation.size", "camel.beans.aggregation.size")
	timeoutKey := c.first("camel.aggregation.timeout", "camel.beans.aggregation.timeout")
	bean := simpleName(c.text(beanKey))
	switch {
	case bean == "" && !c.has(sizeKey) && !c.has(timeoutKey):
		c.connector.set("aggregation.max_records", 1)
		if c.connector.get("sink.plugin") == "http" {
			c.sink.set("format", "text")
		}
		return
	case bean == "":
		c.note(beanKey, "missing, so Camel sent records one at a time; they are now batched by the size and the timeout")
	case bean != "StringAggregator":
		c.note(beanKey, "its code is not run; a batch holds every record, written in the sink's format")
	}
	c.setBatchSize(sizeKey, 10)
	c.connector.set("aggregation.max_wait", 500*time.Millisecond)
	if c.has(timeoutKey) {
		c.connector.set("aggregation.max_wait", c.millis(timeoutKey))
		c.note(timeoutKey, "became max_wait, which counts from a buffer's first record, not from its latest")
	}
}
