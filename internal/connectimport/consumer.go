package connectimport

import (
	"cmp"
	"regexp"
	"strings"
)

// consumerKey finds a consumer's setting, in the connector's own settings or
// in a worker's that were put in the same file.
func (c *converter) consumerKey(name string) string {
	return c.first("consumer.override."+name, "consumer."+name)
}

// clusterKey also falls back on how the worker itself reaches the cluster.
func (c *converter) clusterKey(name string) string { return c.first(c.consumerKey(name), name) }

func (c *converter) convertConsumer() {
	brokers := c.list(c.clusterKey("bootstrap.servers"))
	for i, broker := range brokers {
		if _, address, found := strings.Cut(broker, "://"); found {
			brokers[i] = address
		}
	}
	if brokers == nil {
		brokers = []string{reference("KAFKA_BROKERS:-localhost:9092")}
		c.note("bootstrap.servers", "is in the Connect worker's file; set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl")
	}
	c.kafka.set("brokers", brokers)
	c.kafka.set("client_id", c.text(c.consumerKey("client.id")))
	c.kafka.set("instance_id", c.text(c.consumerKey("group.instance.id")))
	c.kafka.set("session_timeout", c.millis(c.consumerKey("session.timeout.ms")))
	c.kafka.set("request_timeout", c.millis(c.consumerKey("request.timeout.ms")))
	c.kafka.set("metadata_refresh", c.millis(c.consumerKey("metadata.max.age.ms")))

	c.connector.set("group", c.text(c.consumerKey("group.id")))
	c.connector.set("aggregation.max_records", c.number(c.consumerKey("max.poll.records")))
	if key := c.consumerKey("isolation.level"); c.has(key) {
		c.connector.set("isolation", c.choice(key, "read_committed", "read_uncommitted"))
	}
	switch key := c.consumerKey("auto.offset.reset"); {
	case c.accept(key, "earliest", "latest"):
		c.connector.set("start_from", strings.ToLower(c.text(key)))
		c.connector.set("offset_out_of_range", strings.ToLower(c.text(key)))
	case c.has(key):
		c.note(key, "a partition with no commit starts from its earliest offset, and an offset out of range fails the connector")
	}

	protocol := c.choice(c.clusterKey("security.protocol"), "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	if strings.HasSuffix(protocol, "ssl") {
		c.kafka.set("tls", c.convertTLS(c.clusterKey))
	}
	if strings.HasPrefix(protocol, "sasl") || c.has(c.clusterKey("sasl.jaas.config")) && !c.has(c.clusterKey("security.protocol")) {
		c.convertSASL()
	}
}

// convertTLS imports PEM stores. Other stores stay unread, so the notes list them.
func (c *converter) convertTLS(keyOf func(name string) string) tree {
	tls := tree{}
	if c.accept(keyOf("ssl.truststore.type"), "PEM") {
		tls.set("ca_file", c.text(keyOf("ssl.truststore.location")))
	}
	if c.accept(keyOf("ssl.keystore.type"), "PEM") {
		tls.set("cert_file", c.text(keyOf("ssl.keystore.location")))
		tls.set("key_file", tls["cert_file"])
	}
	c.accept(keyOf("ssl.endpoint.identification.algorithm"), "https")
	return tls
}

var jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)

var jaasEscape = regexp.MustCompile(`\\(.)`)

func (c *converter) convertSASL() {
	mechanismKey, jaasKey := c.clusterKey("sasl.mechanism"), c.clusterKey("sasl.jaas.config")
	jaas := map[string]string{}
	for _, option := range jaasOption.FindAllStringSubmatch(c.peek(jaasKey), -1) {
		jaas[option[1]] = jaasEscape.ReplaceAllString(option[2]+option[3]+option[4], "$1")
	}
	take := func(name string) string {
		defer delete(jaas, name)
		return jaas[name]
	}
	// The JAAS line may come from a config provider, so a missing option becomes a variable.
	public := func(name string) string {
		if value := take(name); value != "" {
			return c.resolveProviders(jaasKey, value)
		}
		return c.variable("kafka_"+name, "the "+name+" in "+jaasKey)
	}
	secret := func(name string) string {
		return c.hide(jaasKey, cmp.Or(take(name), "unknown"), "kafka_"+name, "the "+name+" in "+jaasKey)
	}

	sasl := tree{"mechanism": strings.ToUpper(c.text(mechanismKey))}
	switch sasl["mechanism"] {
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
		sasl.set("username", public("username"))
		sasl.set("password", secret("password"))
	case "OAUTHBEARER":
		urlKey := c.clusterKey("sasl.oauthbearer.token.endpoint.url")
		if file, ok := strings.CutPrefix(c.peek(urlKey), "file:"); ok {
			c.read[urlKey] = true
			sasl.set("token_file", strings.TrimPrefix(file, "//"))
		} else {
			sasl.set("token_url", c.orVariable(c.url(urlKey), "kafka_token_url", "the OAuth2 token endpoint"))
			sasl.set("client_id", public("clientId"))
			sasl.set("client_secret", secret("clientSecret"))
			sasl.set("scopes", strings.Fields(c.resolveProviders(jaasKey, take("scope"))))
		}
		for _, option := range sortedKeys(jaas) {
			if name, ok := strings.CutPrefix(option, "extension_"); ok && !strings.Contains(name, ".") {
				sasl.set("extensions."+name, public(option))
			}
		}
	default:
		c.note(mechanismKey, "left out: only PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER are supported; fill in kafka.sasl")
		return
	}
	c.read[jaasKey] = true
	if len(jaas) > 0 {
		c.note(jaasKey, "only its credentials, scope and extensions are carried over")
	}
	c.kafka.set("sasl", sasl)
}

func (c *converter) orVariable(value, word, source string) string {
	if value != "" {
		return value
	}
	return c.variable(word, source)
}
