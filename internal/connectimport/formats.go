package connectimport

import (
	"strings"

	"github.com/holdfast-sink/holdfast/internal/options"
)

var converterFormats = map[string]string{
	"ByteArray": "bytes", "String": "string", "Json": "connect_json",
	"Avro": "avro", "Protobuf": "protobuf", "JsonSchema": "json_schema",
	"Short": "int16", "Integer": "int32", "Long": "int64",
}

func (c *converter) need(side string) {
	if side != "key" || !c.keyReplaced {
		c.needsFields[side] = true
	}
}

func (c *converter) convertFormat(side string) {
	key := side + ".converter"
	class := c.text(key)
	format := converterFormats[strings.TrimSuffix(simpleName(class), "Converter")]
	switch {
	case class == "" && c.needsFields[side]:
		format = "connect_json"
		c.note(key, "is in the Connect worker's file; JsonConverter is assumed, so check "+side+".format")
	case class == "":
		if side == "value" {
			c.note(key, "is in the Connect worker's file; values are passed on as bytes unless value.format is set")
		}
		return
	case format == "":
		c.note(key, "has no equivalent, so the bytes are passed on; check "+side+".format")
		return
	case strings.HasPrefix(class, "io.apicurio."), strings.Contains(class, "amazonaws"):
		c.note(key, "only Confluent's framing and registry API are read; check that the topic and the registry have them")
	}
	switch format {
	case "connect_json":
		if c.choice(key+".schemas.enable", "true", "false") == "false" {
			format = "json"
		}
	case "avro", "protobuf", "json_schema":
		c.convertRegistry(key + ".")
	}
	c.accept(key+".replace.null.with.default", "false")
	c.connector.set(side+".format", format)
}

func (c *converter) convertRegistry(prefix string) {
	urlKey := prefix + "schema.registry.url"
	registry, _ := c.kafka["schema_registry"].(tree)
	if registry == nil {
		registry = tree{}
		c.kafka["schema_registry"] = registry
	}
	// The value's converter comes second, and wins.
	if urls := options.SplitList(c.url(urlKey)); len(urls) > 0 {
		if len(urls) > 1 || c.has("key.converter.schema.registry.url") && c.peek("key.converter.schema.registry.url") != c.peek(urlKey) {
			c.note(urlKey, "a worker has one registry, so only the first URL here is used, for keys and values")
		}
		registry["url"] = urls[0]
	} else if registry["url"] == nil {
		registry["url"] = reference("SCHEMA_REGISTRY_URL:-http://localhost:8081")
		c.note(urlKey, "missing; set kafka.schema_registry.url or SCHEMA_REGISTRY_URL")
	}

	if key := c.first(prefix+"basic.auth.user.info", prefix+"schema.registry.basic.auth.user.info"); c.has(key) {
		c.accept(prefix+"basic.auth.credentials.source", "USER_INFO")
		c.read[key] = true
		user, _, _ := strings.Cut(c.peek(key), ":")
		if strings.Contains(user, "${") || user == c.peek(key) {
			user = c.variable("registry_user", "the registry's user, before the colon in basic.auth.user.info")
		}
		registry.set("username", user)
		registry.set("password", c.variable("registry_password", "the registry's password, after the colon in basic.auth.user.info"))
	} else if key := prefix + "bearer.auth.token"; c.has(key) {
		c.accept(prefix+"bearer.auth.credentials.source", "STATIC_TOKEN")
		registry.set("bearer_token", c.secret(key))
	}
	if tls := c.convertTLS(func(name string) string { return prefix + "schema.registry." + name }); len(tls) > 0 {
		registry.set("tls", tls)
	}
}
