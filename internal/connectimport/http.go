package connectimport

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

var urlPlaceholders = strings.NewReplacer("${topic}", "{topic}", "${key}", "{key}")

func (c *converter) convertConfluentHTTP() {
	c.connector.set("sink.plugin", "http")
	c.required("http.api.url")
	url := urlPlaceholders.Replace(c.url("http.api.url"))
	if strings.Contains(url, "${") {
		c.note("http.api.url", "only ${topic} and ${key} have an equivalent; for a field, use {field:PATH} in url")
	}
	c.sink.set("url", url)
	c.sink.set("method", strings.ToUpper(c.choice("request.method", "post", "put", "patch")))
	c.addHeaders("headers", strings.Split(c.text("headers"), cmp.Or(c.text("header.separator"), "|")))
	c.connector.set("delivery.timeout", c.millis("http.request.timeout.ms"))
	c.connector.set("delivery.retry.initial", c.millis("retry.backoff.ms"))
	if tls := c.convertTLS(func(name string) string { return "https." + name }); len(tls) > 0 {
		c.sink.set("tls", tls)
	}

	switch c.choice("auth.type", "none", "basic", "oauth2") {
	case "basic":
		c.sink.set("auth.basic.username", c.required("connection.user"))
		c.sink.set("auth.basic.password", c.secret("connection.password"))
	case "oauth2":
		c.convertOAuth2("oauth2.token.url", "oauth2.client.auth.mode")
		c.accept("oauth2.token.property", "access_token")
	}

	c.setBatchSize("batch.max.size", 1)
	switch isJSON := c.choice("request.body.format", "string", "json") == "json"; {
	case isJSON && (c.choice("batch.json.as.array", "true", "false") == "true" || !c.singleRecords()):
		c.sink.set("format", "json_array")
	default:
		c.convertFraming("", ",", "")
		if isJSON && c.sink.get("headers.Content-Type") == nil {
			c.sink.set("headers.Content-Type", "application/json")
		}
	}
	c.convertHTTPFailures()
}

func (c *converter) convertHTTPFailures() {
	switch key := "behavior.on.null.values"; c.choice(key, "ignore", "log", "fail", "delete") {
	case "ignore", "log":
		c.sink.set("null_values", "skip")
	case "delete":
		c.note(key, "no DELETE is sent; a null value is rejected")
		fallthrough
	default:
		c.sink.set("null_values", "reject")
	}
	if key := "behavior.on.error"; c.choice(key, "fail", "log", "ignore") != "fail" {
		c.deadLetters(key)
	}
}

func (c *converter) convertAivenHTTP() {
	c.connector.set("sink.plugin", "http")
	c.sink.set("url", c.url("http.url"))
	c.addHeaders("http.headers.additional", c.list("http.headers.additional"))
	c.sink.set("headers.Content-Type", c.text("http.headers.content.type"))
	c.connector.set("delivery.timeout", c.duration("http.timeout", time.Second, "s"))
	c.connector.set("delivery.retry.initial", c.millis(c.first("retry.backoff.ms", "kafka.retry.backoff.ms")))

	switch key := "http.authorization.type"; c.choice(key, "none", "static", "oauth2", "apikey") {
	case "static":
		c.sink.set("headers.Authorization", c.secret("http.headers.authorization"))
	case "oauth2":
		c.convertOAuth2("oauth2.access.token.url", "oauth2.client.authorization.mode")
		c.accept("oauth2.response.token.property", "access_token")
	case "apikey":
		c.note(key, "apikey has no equivalent; fill in auth")
	}

	if !c.flag("batching.enabled") {
		// A record is then the whole body, with no prefix, suffix or newline.
		c.connector.set("aggregation.max_records", 1)
		c.sink.set("format", "text")
		return
	}
	c.setBatchSize("batch.max.size", 500)
	c.convertFraming("", "\n", "\n")
}

func (c *converter) setBatchSize(key string, fallback int) {
	c.connector.set("aggregation.max_records", fallback)
	c.connector.set("aggregation.max_records", c.number(key))
}

func (c *converter) singleRecords() bool {
	size := plain(c.connector.get("aggregation.max_records"))
	return size == 1 || size == int64(1)
}

// convertFraming picks a format from what goes before, between and after
// records, given the connector's defaults for those.
func (c *converter) convertFraming(prefix, separator, suffix string) {
	for key, value := range map[string]*string{"batch.prefix": &prefix, "batch.separator": &separator, "batch.suffix": &suffix} {
		if written, given := c.settings[key]; given {
			c.read[key], *value = true, written
		}
	}
	prefix, suffix = strings.TrimSpace(prefix), strings.TrimSpace(suffix)
	c.sink.set("format", "lines")
	switch {
	case prefix == "[" && strings.TrimSpace(separator) == "," && suffix == "]":
		c.sink.set("format", "json_array")
	case prefix != "" || suffix != "":
		c.note(c.first("batch.prefix", "batch.suffix"), "a body has no prefix or suffix but a JSON array's; it is each value and a newline")
	case separator != "\n" && !c.singleRecords():
		c.note("batch.separator", "each value is followed by a newline")
	}
}

func (c *converter) addHeaders(key string, items []string) {
	headers := tree{}
	for _, pair := range c.pairs(key, items) {
		name, value := http.CanonicalHeaderKey(pair[0]), pair[1]
		if looksSecret.MatchString(name) {
			value = c.hide(key, value, name, "the whole value of the header "+name+" in "+key)
		}
		if earlier, repeated := headers[name].(string); repeated && earlier != value {
			value = earlier + ", " + value
		}
		headers[name] = value
	}
	if len(headers) > 0 {
		c.sink.set("headers", headers)
	}
}

func (c *converter) convertOAuth2(urlKey, modeKey string) {
	c.required(urlKey)
	oauth2 := tree{"token_url": c.url(urlKey), "client_id": c.required("oauth2.client.id")}
	oauth2.set("client_secret", c.secret("oauth2.client.secret"))
	oauth2.set("scopes", strings.Fields(c.text("oauth2.client.scope")))
	if c.choice(modeKey, "header", "url") == "url" {
		oauth2.set("client_auth", "body")
	}
	c.sink.set("auth.oauth2", oauth2)
}
