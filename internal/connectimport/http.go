package connectimport

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

var httpKeys = []keyGroup{
	keys(retriesForEver, `retry\.on\.status\.codes retry\.backoff\.policy kafka\.retry\.backoff\.ms`),
	keys("responses are not written to a topic; only records at fault are reported, in dlq.topic", `reporter\..* report\.errors\.as`),
	keys(tunesJava, `http\.connect\.timeout\.ms`),
	keys(notApplicable, `connection\.(user|password) http\.headers\.authorization batch\.(prefix|suffix|separator|max\.size|json\.as\.array)
		regex\.(separator|replacements) http\.proxy\.(port|user|password)`),
}

func (c *converter) startHTTP() {
	c.connector.set("sink.plugin", "http")
	c.harmless = append(c.harmless, httpKeys...)
	// A task sends one request at a time, and the receiver may be sized for that.
	c.connector.set("delivery.max_in_flight", 1)
	c.connector.set("delivery.max_in_flight", c.number("tasks.max"))
	c.only("http.proxy.host", "has no key here; set HTTPS_PROXY or HTTP_PROXY for the worker")
}

var urlPlaceholders = strings.NewReplacer("${topic}", "{topic}", "${key}", "{key}")

func (c *converter) convertConfluentHTTP() {
	const urlKey = "http.api.url"
	c.startHTTP()
	c.required(urlKey)
	url := urlPlaceholders.Replace(c.url(urlKey))
	if strings.Contains(url, "${") {
		c.block(urlKey, "only ${topic} and ${key} are carried over; for a field, write {field:PATH} in url")
	}
	if strings.Contains(url, "{key}") && c.has("key.converter") {
		c.need("key")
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
		c.convertOAuth2("oauth2.token.url", "oauth2.client.auth.mode", "oauth2.token.property")
	}
	c.convertHTTPFailures()
	c.setBatchSize("batch.max.size", 1)
	var groups []string
	for _, part := range []string{"topic", "key"} {
		if strings.Contains(c.text("batch.key.pattern")+c.peek(urlKey), "${"+part+"}") && !c.singleRecords() {
			groups = append(groups, part)
		}
	}
	c.connector.set("aggregation.group_by", groups)
	c.convertConfluentBody()
}

func (c *converter) convertConfluentBody() {
	const key = "request.body.format"
	frame := framing{separator: ","}
	if c.choice(key, "string", "json") == "json" {
		c.useConnectJSON("value", false)
		if c.sink.get("headers.Content-Type") == nil {
			c.sink.set("headers.Content-Type", "application/json")
		}
		if c.choice("batch.json.as.array", "true", "false") == "true" || !c.singleRecords() {
			c.only("regex.patterns", "a batch's values are not rewritten; change them with the transform set")
			c.sink.set("format", "json_array")
			return
		}
	} else if c.assumed = "bytes"; c.isStructured("value") {
		c.block(key, "is string, its default, so Connect sent Java's own text of each struct; check that the receiver takes JSON")
	}
	frame.read(c)
	c.convertReplacements(&frame)
	c.useFraming(frame)
}

// convertReplacements carries over the patterns that only put text before and after a value.
func (c *converter) convertReplacements(frame *framing) {
	const key = "regex.patterns"
	if !c.has(key) {
		return
	}
	separator := cmp.Or(c.text("regex.separator"), "~")
	patterns, replacements := strings.Split(c.text(key), separator), strings.Split(c.text("regex.replacements"), separator)
	var before, after string
	for i, pattern := range patterns {
		switch {
		case !c.singleRecords() || len(patterns) != len(replacements) || strings.ContainsAny(replacements[i], `$\`) || pattern != "^" && pattern != "$":
			c.block(key, "only ^ and $ for single records are carried over; write the template body, or use the transform set")
			return
		case pattern == "^":
			before = replacements[i] + before
		default:
			after += replacements[i]
		}
	}
	frame.prefix, frame.suffix = frame.prefix+before, after+frame.suffix
}

func (c *converter) convertHTTPFailures() {
	switch key := "behavior.on.null.values"; c.choice(key, "ignore", "log", "fail", "delete") {
	case "ignore", "log":
		c.sink.set("null_values", "skip")
	case "delete":
		c.block(key, "a connector has one method; add a second with method: DELETE and keep_if: {tombstone: true}, and set null_values here")
	default:
		c.sink.set("null_values", "reject")
	}
	if key := "behavior.on.error"; c.choice(key, "fail", "log", "ignore") != "fail" {
		c.deadLetters(key)
	}
}

func (c *converter) convertAivenHTTP() {
	c.startHTTP()
	c.sink.set("url", c.url("http.url"))
	c.addHeaders("http.headers.additional", c.list("http.headers.additional"))
	c.sink.set("headers.Content-Type", c.text("http.headers.content.type"))
	c.connector.set("delivery.timeout", c.duration("http.timeout", time.Second, "s"))
	c.connector.set("delivery.retry.initial", c.millis(c.first("retry.backoff.ms", "kafka.retry.backoff.ms")))
	if c.flag("http.ssl.trust.all.certs") {
		c.sink.set("tls.insecure_skip_verify", true)
	}
	switch key := "http.authorization.type"; c.choice(key, "none", "static", "oauth2", "apikey") {
	case "static":
		c.sink.set("headers.Authorization", c.secret("http.headers.authorization"))
	case "oauth2":
		c.convertOAuth2("oauth2.access.token.url", "oauth2.client.authorization.mode", "oauth2.response.token.property")
		if key := "oauth2.token.renew.on.status.codes"; c.has(key) {
			c.sink.set("auth.oauth2.renew_statuses", c.list(key))
		}
	case "apikey":
		c.block(key, "apikey has no equivalent; fill in auth")
	}
	c.useConnectJSON("value", c.choice("decimal.format", "base64", "numeric") == "numeric")
	c.sink.set("null_values", "reject")

	var frame framing
	c.connector.set("aggregation.max_records", 1)
	if c.flag("batching.enabled") {
		c.setBatchSize("batch.max.size", 500)
		// A request holds records of one poll.
		if key := c.consumerKey("max.poll.records"); !hasReference(c.text("batch.max.size")+c.text(key)) && c.whole(key, 500) < c.whole("batch.max.size", 500) {
			c.setBatchSize(key, 500)
		}
		frame = framing{separator: "\n", suffix: "\n"}
		frame.read(c)
	}
	c.useFraming(frame)
}

func (c *converter) singleRecords() bool {
	size := plain(c.connector.get("aggregation.max_records"))
	return size == 1 || size == int64(1)
}

// framing is what goes before, between and after the values in a body.
type framing struct{ prefix, separator, suffix string }

func (f *framing) read(c *converter) {
	for key, value := range map[string]*string{"batch.prefix": &f.prefix, "batch.separator": &f.separator, "batch.suffix": &f.suffix} {
		if written, given := c.settings[key]; given {
			c.read[key], *value = true, written
		}
	}
}

func (c *converter) useFraming(f framing) {
	c.sink.set("format", "text")
	switch {
	case f == framing{"", "\n", "\n"}:
		c.sink.set("format", "lines")
	case f == framing{"[", ",", "]"} && c.formatOf("value") == "json":
		c.sink.set("format", "json_array")
	case !c.singleRecords():
		c.joinValues(f, c.sink["null_values"] == "skip")
	case f.prefix+f.suffix != "":
		// The template body would escape a value, which Connect does not.
		c.addStep(tree{"set": f.around(c.asText("value"))})
	}
}

func (f framing) around(expression string) string {
	if f.prefix != "" {
		expression = quoted(f.prefix) + " + " + expression
	}
	if f.suffix != "" {
		expression += " + " + quoted(f.suffix)
	}
	return expression
}

// asText returns an expression for a value's text: a string as it is, and anything else as JSON.
func (c *converter) asText(value string) string {
	if format := c.formatOf("value"); format == "string" || format == "bytes" {
		return value
	}
	return fmt.Sprintf(`(type(%s) == "string" ? %[1]s : toJSON(%[1]s))`, value)
}

// joinValues makes one record of each batch.
func (c *converter) joinValues(f framing, skipNulls bool) {
	if skipNulls {
		c.addStep(tree{"drop_if": tree{"tombstone": true}})
	}
	if f.prefix+f.suffix == "" {
		c.connector.set("aggregation.merge", tree{"form": "join", "separator": f.separator})
	} else {
		c.connector.set("aggregation.merge", f.around("join(map(records, "+c.asText(".value")+"), "+quoted(f.separator)+")"))
	}
	c.connector.set("aggregation.batch.max_records", 1)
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

func (c *converter) convertOAuth2(urlKey, modeKey, tokenKey string) {
	const standard = "only the standard client credentials grant is made; fill in auth"
	c.only(tokenKey, standard, "access_token")
	c.only("oauth2.grant.type", standard, "client_credentials")
	for key, name := range map[string]string{"grant.type": "grant_type", "client.id": "client_id", "client.secret": "client_secret"} {
		c.accept("oauth2.request."+key+".property", name)
	}
	c.required(urlKey)
	oauth2 := tree{"token_url": c.url(urlKey), "client_id": c.required("oauth2.client.id")}
	oauth2.set("client_secret", c.secret("oauth2.client.secret"))
	oauth2.set("scopes", strings.Fields(c.text("oauth2.client.scope")))
	if c.choice(modeKey, "header", "url") == "url" {
		oauth2.set("client_auth", "body")
	}
	c.sink.set("auth.oauth2", oauth2)
}
