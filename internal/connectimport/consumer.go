package connectimport

import "strings"

// consumerKey finds a consumer's setting, in the connector's own settings or in its worker's.
func (c *converter) consumerKey(name string) string {
	return c.first("consumer.override."+name, "consumer."+name)
}

// clusterKey also falls back on how the worker itself reaches the cluster.
func (c *converter) clusterKey(name string) string { return c.first(c.consumerKey(name), name) }

func (c *converter) convertCluster() {
	brokers := c.list(c.clusterKey("bootstrap.servers"))
	for i, broker := range brokers {
		if _, address, found := strings.Cut(broker, "://"); found {
			brokers[i] = address
		}
	}
	if brokers == nil {
		brokers = []string{reference("KAFKA_BROKERS:-localhost:9092")}
	}
	if !c.has(c.clusterKey("bootstrap.servers")) && !c.brokersNoted {
		c.note("bootstrap.servers", "is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl")
	}
	c.kafka.set("brokers", brokers)
	c.kafka.set("client_id", c.text(c.consumerKey("client.id")))
	c.kafka.set("instance_id", c.text(c.consumerKey("group.instance.id")))
	c.kafka.set("session_timeout", c.millis(c.consumerKey("session.timeout.ms")))
	c.kafka.set("request_timeout", c.millis(c.consumerKey("request.timeout.ms")))
	c.kafka.set("metadata_refresh", c.millis(c.consumerKey("metadata.max.age.ms")))
	c.kafka.set("client_rack", c.text(c.consumerKey("client.rack")))
	c.kafka.set("fetch.max_wait", c.millis(c.consumerKey("fetch.max.wait.ms")))
	c.kafka.set("fetch.min_bytes", c.number(c.consumerKey("fetch.min.bytes")))
	c.kafka.set("fetch.max_bytes", c.number(c.consumerKey("fetch.max.bytes")))
	c.kafka.set("fetch.partition_max_bytes", c.number(c.consumerKey("max.partition.fetch.bytes")))

	protocol := c.choice(c.clusterKey("security.protocol"), "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	if strings.HasSuffix(protocol, "ssl") {
		c.kafka.set("tls", c.convertTLS(c.clusterKey))
	}
	if strings.HasPrefix(protocol, "sasl") || c.has(c.clusterKey("sasl.jaas.config")) && !c.has(c.clusterKey("security.protocol")) {
		c.convertSASL()
	}
}

func (c *converter) convertConsumer() {
	c.connector.set("group", c.text(c.consumerKey("group.id")))
	c.connector.set("aggregation.max_records", c.number(c.consumerKey("max.poll.records")))
	key := c.consumerKey("isolation.level")
	if c.connector.set("isolation", c.choice(key, "read_uncommitted", "read_committed")); !c.has(key) {
		c.note("consumer.isolation.level", "unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out")
	}
	switch key := c.consumerKey("auto.offset.reset"); {
	case c.accept(key, "earliest", "latest"):
		c.connector.set("start_from", strings.ToLower(c.text(key)))
		c.connector.set("offset_out_of_range", strings.ToLower(c.text(key)))
	case c.has(key):
		c.block(key, "a partition with no commit starts at its earliest or its latest offset; choose with start_from")
	}
	if key := c.consumerKey("interceptor.classes"); strings.HasSuffix(c.peek(key), "MonitoringConsumerInterceptor") && len(c.list(key)) == 1 {
		c.note(key, "left out: progress is in the worker's own metrics")
	} else {
		c.only(key, "an interceptor's code is not run; do with transforms what it did to records")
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
