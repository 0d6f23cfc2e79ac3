package connectimport

import (
	"slices"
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

// formatOf returns "" for a converter that has no equivalent.
func (c *converter) formatOf(side string) string {
	key := side + ".converter"
	format := converterFormats[strings.TrimSuffix(simpleName(c.peek(key)), "Converter")]
	switch {
	case !c.has(key) && side == "value":
		return c.assumed
	case !c.has(key):
		return "connect_json"
	case format == "connect_json" && strings.EqualFold(c.peek(key+".schemas.enable"), "false"):
		return "json"
	}
	return format
}

// hasSchema says whether a side may hold structs with schemas.
func (c *converter) hasSchema(side string) bool {
	return slices.Contains([]string{"connect_json", "avro", "protobuf", "json_schema"}, c.formatOf(side))
}

func (c *converter) isStructured(side string) bool {
	return c.hasSchema(side) || c.formatOf(side) == "json"
}

// useBaseTypes has a side's logical types written as Connect's sinks write them. See the transform base_types.
func (c *converter) useBaseTypes(side string, groups ...string) {
	switch format := c.formatOf(side); {
	case format == "protobuf" && slices.Contains(groups, "times"):
		// Its decimals are mostly unsigned integers, which Connect writes as numbers too.
		groups = []string{"times"}
	case format != "connect_json" && format != "avro":
		return
	}
	if slices.Contains(groups, "debezium") {
		c.note("base_types", "an infinite date or timestamp of Debezium's is rejected, where Connect writes a huge count; without this step it is written as infinity")
	}
	step := tree{"base_types": groups}
	if side == "key" {
		step["in"] = side
	}
	c.need(side)
	c.addStep(step)
}

// useConnectJSON has a side written as Kafka's JsonConverter writes it.
func (c *converter) useConnectJSON(side string, numericDecimals bool) {
	if numericDecimals {
		c.useBaseTypes(side, "debezium", "times")
	} else {
		c.useBaseTypes(side, "debezium", "times", "decimals")
	}
}

func (c *converter) convertFormat(side string) {
	key := side + ".converter"
	class, format := c.text(key), c.formatOf(side)
	isUsed := side == "value" || c.needsFields[side]
	switch {
	case class == "" && !isUsed:
		return
	case class == "":
		c.note(key, "is in the Connect worker's file, so "+format+" is assumed; give that file with --worker, or check "+side+".format")
	case format == "" || strings.HasPrefix(class, "io.apicurio.") || strings.Contains(class, "amazonaws"):
		for _, own := range c.keysUnder(key + ".") {
			c.read[own] = true
		}
		if isUsed {
			c.block(key, "has no equivalent, and only Confluent's framing and registry API are read; set "+side+".format, and kafka.schema_registry if it needs one")
		} else {
			c.note(key, "left out: nothing reads the key")
		}
		return
	}
	switch format {
	case "connect_json", "json":
		if class != "" {
			c.choice(key+".schemas.enable", "true", "false")
		}
	case "avro", "protobuf", "json_schema":
		c.convertRegistry(key + ".")
		c.only(key+".use.latest.version", "each record is read with the schema that wrote it; check that its readers allow that", "false")
	case "string":
		c.only(key+".encoding", "only UTF-8 is decoded; set "+side+".format to bytes", "UTF-8", "UTF8")
	}
	c.convertNullDefaults(key + ".")
	if side == "value" && c.hasSchema(side) && !c.has(key+".replace.null.with.default") {
		c.note(key+".replace.null.with.default", nullStaysNull)
	}
	c.connector.set(side+".format", format)
}

func (c *converter) convertNullDefaults(prefix string) {
	c.only(prefix+"replace.null.with.default", "a null is never replaced by its schema's default; give such fields a value with the transform set and ??", "false")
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
			user = c.variable(key, "registry_user", "the registry's user, before the colon in basic.auth.user.info")
		}
		registry.set("username", user)
		registry.set("password", c.variable(key, "registry_password", "the registry's password, after the colon in basic.auth.user.info"))
	} else if key := prefix + "bearer.auth.token"; c.has(key) {
		c.accept(prefix+"bearer.auth.credentials.source", "STATIC_TOKEN")
		registry.set("bearer_token", c.secret(key))
	}
	if tls := c.convertTLS(func(name string) string { return prefix + "schema.registry." + name }); len(tls) > 0 {
		registry.set("tls", tls)
	}
}
