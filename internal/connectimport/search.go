package connectimport

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// searchSink is one of the connectors that began as Confluent's Elasticsearch sink.
type searchSink struct {
	// The keys that differ between them. An empty one is a feature that it lacks.
	methodKey, resourceKey, mappingKey string
	// nulls is behavior.on.null.values, the default first.
	nulls []string
}

var (
	confluentElasticsearch = &searchSink{"write.method", "external.resource.usage", "topic.to.external.resource.mapping", []string{"fail", "ignore", "delete"}}
	aivenOpenSearch        = &searchSink{"index.write.method", "existing.resource.type", "topic.to.existing.resource.mapping", []string{"ignore", "fail", "delete"}}
	aivenElasticsearch     = &searchSink{nulls: []string{"ignore", "fail", "delete"}}
)

var searchKeys = []keyGroup{
	keys(tunesJava, `max\.(buffered\.records|in\.flight\.requests|connection\.idle\.time\.ms|external\.resource\.mappings) (flush|connection|read)\.timeout\.ms flush\.synchronously`),
	keys("it belongs to another search connector, and this one names an index after the topic", `index\.name`),
	keys("indexes no longer have types", `type\.name`),
	keys("a record that is older than its document counts as delivered, and any other conflict rejects it", `behavior\.on\.version\.conflict`),
	keys("it has no effect here, or belongs to another search connector", `(index\.)?write\.method key\.ignore\.id\.strategy data\.streams?\..* routing\.type\.record\.value\.path
		topic\.to\.(external|existing)\.resource\.mapping proxy\.(port|username|password) elastic\.security\.protocol compact\.map\.entries
		aws\.(region|secret_access_key|service\.signing\.name|sts\.role\.(session\..*|external\.id))`),
}

func (c *converter) convertSearch(maker *searchSink) {
	c.connector.set("sink.plugin", "opensearch")
	c.harmless = append(c.harmless, searchKeys...)
	c.need("value")
	c.convertSearchConnection()
	c.setBatchSize("batch.size", 2000)
	c.connector.set("aggregation.max_wait", c.millis("linger.ms"))
	c.connector.set("delivery.retry.initial", c.millis("retry.backoff.ms"))
	if !c.accept("bulk.size.bytes", "-1") {
		c.sink.set("max_request_bytes", c.number("bulk.size.bytes"))
	}
	c.only("external.version.header", "a document's version comes from its offset; check that the topic is in the order of that header")
	c.only("routing.type", "documents are routed by their ids; set _routing in an ingest pipeline, and name it in pipeline", "none")
	if key := "behavior.on.malformed.documents"; c.choice(key, "fail", "ignore", "warn", "report") != "fail" {
		c.deadLetters(key)
	}
	if key := "drop.invalid.message"; c.flag(key) {
		c.deadLetters(key)
	}
	c.convertIndex(maker)
	c.convertDocuments()
	if c.sink["data_stream"] != nil {
		c.addStreamTimestamp(maker)
	}
	c.convertDocumentID(maker)
}

var loginInURL = regexp.MustCompile(`://([^/:@]*):?(.*)@`)

func (c *converter) convertSearchConnection() {
	const key = "connection.url"
	c.required(key)
	urls := c.list(key)
	for i, url := range urls {
		if login := loginInURL.FindStringSubmatch(url); login != nil {
			urls[i] = strings.Replace(url, login[0], "://", 1)
			c.sink.set("auth.basic.username", login[1])
			c.sink.set("auth.basic.password", c.hide(key, login[2], "password", "the password in "+key+", without percent-encoding"))
		}
	}
	c.sink.set("urls", urls)
	if c.has("connection.username") {
		c.sink.set("auth.basic.username", c.text("connection.username"))
		c.sink.set("auth.basic.password", c.secret("connection.password"))
	} else {
		c.harmless = append(c.harmless, keys(notApplicable, `connection\.(username|password)`))
	}
	if c.flag("connection.compression") {
		c.sink.set("compression", "gzip")
	}
	tls := c.convertTLS(func(name string) string { return c.first("elastic.https."+name, "connection."+name) })
	if c.flag(c.first("connection.trust.all.certificates", "trust.all.certificates")) {
		tls["insecure_skip_verify"] = true
	}
	if len(tls) > 0 {
		c.sink.set("tls", tls)
	}
	c.only("proxy.host", "has no key here; set HTTPS_PROXY or HTTP_PROXY for the worker")
	for _, key := range []string{"kerberos.user.principal", "kerberos.keytab.path", "aws.access_key_id", "aws.sts.role.arn"} {
		c.only(key, "only a password, an API key or a certificate authenticates; fill in auth or tls")
	}
}

// forEveryTopic reads a flag that another key sets for some topics, and blocks if only those differ.
func (c *converter) forEveryTopic(flagKey, topicsKey string) bool {
	some, topics := c.list(topicsKey), c.list("topics")
	if c.flag(flagKey) {
		return true
	}
	all := topics != nil && !slices.ContainsFunc(topics, func(topic string) bool { return !slices.Contains(some, topic) })
	if some != nil && (!all || c.hasStep("route_by_regex", "route_by_time")) {
		c.block(topicsKey, "a connector treats all its topics alike; give those topics a connector of their own")
	}
	return all
}

func (c *converter) convertDocuments() {
	const key = "schema.ignore"
	ignoresSchema := c.forEveryTopic(key, "topic.schema.ignore")
	c.useConnectJSON("value", !ignoresSchema)
	if ignoresSchema || !c.hasSchema("value") {
		return
	}
	c.only("compact.map.entries", "a map is always an object; reshape it with the transform set and toPairs", "true")
	if c.sink["data_stream"] != nil {
		c.note(key, "a new data stream gets its mapping from its index template alone")
		return
	}
	c.sink.set("create_mappings", true)
	if format := c.formatOf("value"); format == "protobuf" || format == "json_schema" {
		c.note(key, "in a new index, unsigned integers and strings with a date's format may get another type than in Connect; an index template overrides that")
	}
}

func (c *converter) convertDocumentID(maker *searchSink) {
	byKey := !c.forEveryTopic("key.ignore", "topic.key.ignore")
	const ownIDs = "the cluster makes no ids; each is the record's topic, partition and offset, so a repeat replaces its document"
	if key := "key.ignore.id.strategy"; !byKey && maker == aivenOpenSearch {
		strategy := c.choice(key, "topic.partition.offset", "none", "record.key")
		if byKey = strategy == "record.key"; strategy == "none" {
			c.note(key, ownIDs)
		}
	}
	if key := "use.autogenerated.ids"; maker == confluentElasticsearch && c.flag(key) {
		byKey = false
		c.note(key, ownIDs)
	}
	nulls := map[string]string{"fail": "reject", "ignore": "ignore", "delete": "delete"}[c.choice("behavior.on.null.values", maker.nulls...)]
	if !byKey {
		// No document has a tombstone's own coordinates, so it deletes nothing.
		c.sink.set("tombstones", strings.Replace(nulls, "delete", "ignore", 1))
		if c.hasStep("route_by_regex", "route_by_time") {
			c.note("key.ignore", "an id has the topic in Kafka, not the routed one, so what Connect wrote but did not commit is there twice")
		}
		return
	}
	c.need("key")
	c.sink.set("id", "key")
	c.sink.set("tombstones", nulls)
	switch {
	case c.sink["data_stream"] != nil:
		c.block("key.ignore", "a data stream's ids cannot be keys; remove id, and drop repeats with aggregation.dedupe")
	case maker.methodKey != "" && c.choice(maker.methodKey, "insert", "upsert") == "upsert":
		c.sink.set("mode", "update")
		c.sink.set("versioning", "none")
	default:
		c.note("key.ignore", "documents get higher versions than Connect's, so after a move back Connect cannot change them; reindex then")
	}
}

func (c *converter) convertIndex(maker *searchSink) {
	c.only("topic.index.map", "only some versions of the connector follow it; if yours did, route the topics with route_by_regex")
	var isStream bool
	switch {
	case maker.resourceKey != "" && !c.accept(maker.resourceKey, "", "disabled", "none"):
		isStream = strings.Contains(strings.ToLower(c.text(maker.resourceKey)), "stream")
		c.required(maker.mappingKey)
		c.routeByMapping(maker.mappingKey)
	case maker == confluentElasticsearch && !c.accept("data.stream.type", "", "none") && c.has("data.stream.dataset"):
		namespace := strings.ReplaceAll(c.textOr("data.stream.namespace", "${topic}"), "${topic}", "{topic}")
		c.sink.set("index", strings.ToLower(c.text("data.stream.type"))+"-"+c.text("data.stream.dataset")+"-"+namespace)
		isStream = true
	case maker == aivenOpenSearch && c.flag("data.stream.enabled"):
		c.sink.set("index", strings.TrimPrefix(c.text("data.stream.prefix")+"-{topic}", "-"))
		c.note("data.stream.enabled", "no index template is made; a new topic needs one that makes its data stream")
		isStream = true
	case c.has("topics.regex") || slices.ContainsFunc(c.list("topics"), func(topic string) bool { return strings.ContainsAny(topic[:1], "_-") }):
		// An index cannot start with these, so Connect leaves one out.
		c.addStep(tree{"route_by_regex": tree{"pattern": "[_-](.*)", "replacement": "{1}"}})
	}
	if isStream {
		c.sink.set("data_stream", true)
	}
}

func (c *converter) addStreamTimestamp(maker *searchSink) {
	const own = `value["@timestamp"]`
	var sources []string
	for _, field := range c.list("data.stream.timestamp.field") {
		sources = append(sources, "value["+quoted(field)+"]")
	}
	switch {
	case maker == aivenOpenSearch && sources != nil && sources[0] != own:
		c.block("data.stream.timestamp.field", "is the data stream's own time field; fill it with the transform set where a record lacks it")
	case maker == aivenOpenSearch:
		sources = []string{own, "timestamp.UnixMilli()"}
	case sources != nil:
		sources = append(sources, own)
	}
	c.addStep(tree{"set": tree{"@timestamp": cmp.Or(strings.Join(sources, " ?? "), "timestamp.UnixMilli()")}})
}
