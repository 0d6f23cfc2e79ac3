package connectimport

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var jdbcKeys = []keyGroup{
	keys(retriesForEver, `connection\.(attempts|backoff\.ms|restart\.on\.errors) flush\.max\.retries`),
	keys(tunesJava, `table\.types trim\.sensitive\.log mssql\..* dialect\.(sqlserver|starrocks)\..* dialect\.postgres\.(unnest\.insert\.enabled|postgis\.schema)
		connection\.pool\..* hibernate\.(c3p0\..*|show_sql|format_sql|dialect) use\.reduction\.buffer keyed\.message\.batch\.mode enable\.sces`),
	keys("it has no effect here, or belongs to another JDBC connector", `pk\.(mode|fields) primary\.key\.(mode|fields) auto\.(create|evolve) schema\.evolution
		connection\.user(name)? (sql\.)?quote\.(sql\.)?identifiers db\.timezone (use\.time\.|database\.time_)zone date\.timezone dialect\.name fields\.whitelist field\.(in|ex)clude\.list
		(table|collection)\.name\.format table\.name\.normalize retry\.backoff\.ms timestamp\.precision\.mode string\.output\.value\.column\.name`),
	keys("it belongs to a source connector, and a sink ignores it", `mode poll\.interval\.ms batch\.max\.rows topic\.prefix table\.(whitelist|blacklist|(in|ex)clude\.list)
		(incrementing|timestamp)\.column\.name numeric\.mapping validate\.non\.null (plugin|slot)\.name database\.(hostname|port|user|password|dbname|url|server\.(name|id))`),
}

func (c *converter) startJDBC(batchSize int) {
	c.connector.set("sink.plugin", "postgres")
	c.harmless = append(c.harmless, jdbcKeys...)
	c.need("value")
	c.convertJDBCURL()
	c.sink.set("password", c.secret("connection.password"))
	c.setBatchSize("batch.size", batchSize)
	// The Java sinks leave rounding to the server, and cast a string that goes into a JSON column.
	c.sink.set("allow_rounding", true)
	c.sink.set("json_strings", "parse")
	if mode := c.choice("insert.mode", "insert", "upsert", "multi", "update"); mode == "update" {
		c.block("insert.mode", "update, which skips a record whose row is missing, has no equivalent; set mode to upsert if such rows may be added")
	} else if mode != "multi" {
		c.sink.set("mode", mode)
	}
}

// convertJDBC imports Confluent's sink, or Aiven's, which began as a copy of it.
func (c *converter) convertJDBC(isAiven bool) {
	c.startJDBC(3000)
	c.connector.set("delivery.retry.initial", c.millis("retry.backoff.ms"))
	c.only("dialect.name", "only PostgreSQL's own dialect is written; check that the server takes it", "PostgreSqlDatabaseDialect")
	c.only("date.calendar.system", "dates before 1582 are always Gregorian; check whether there are any", "PROLEPTIC_GREGORIAN")
	c.convertDatabaseZone(isAiven)
	if key := "replace.null.with.default"; !c.has(key) && c.hasSchema("value") && c.has("value.converter."+key) {
		// The sink fills in defaults too, whatever its converter does.
		c.note(key, nullStaysNull)
	}
	c.convertNullDefaults("")
	if isAiven && c.choice("sql.quote.identifiers", "true", "false") == "false" || !isAiven && c.choice("quote.sql.identifiers", "always", "never") == "never" {
		c.sink.set("identifiers", "lower")
	}
	if c.flag("auto.create") {
		c.sink.set("create_tables", true)
	}
	if c.flag("auto.evolve") {
		c.sink.set("unknown_fields", "add_column")
	}
	if c.sink["create_tables"] != nil || c.sink["unknown_fields"] != nil {
		c.note(c.first("auto.create", "auto.evolve"), "a new column for an array is jsonb, where Connect makes an array; add such a column yourself to keep its type")
	}
	c.sink.set("tombstones", "reject")
	if c.flag("delete.enabled") {
		c.sink.set("tombstones", "delete")
	}
	if c.formatOf("value") == "string" && !c.hasStep("hoist") {
		c.addStep(tree{"hoist": c.textOr("string.output.value.column.name", "record_value"), "unless": tree{"tombstone": true}})
	}
	c.useBaseTypes("value", "debezium")
	for _, field := range c.list("timestamp.fields.list") {
		unit := c.choice("timestamp.precision.mode", "microseconds", "nanoseconds")
		c.addStep(tree{"convert_timestamp": tree{"field": fieldPath(field), "to": "timestamp", "unit": unit}})
	}
	if c.accept("pk.mode", "record_key") {
		c.useBaseTypes("key", "debezium")
	}
	c.keepColumns("fields.whitelist", c.convertPrimaryKey("pk.mode", "pk.fields"))
	if !isAiven || !c.convertAivenTables() {
		c.convertTable()
	}
}

// convertDatabaseZone follows the sink, which takes dates and times of day for instants too.
func (c *converter) convertDatabaseZone(isAiven bool) {
	zone := cmp.Or(c.zone("db.timezone", "timestamp_zone"), "UTC")
	switch c.sink.set("timestamp_zone", zone); {
	case zone == "UTC":
	case !isAiven && c.choice("date.timezone", "db_timezone", "utc") == "utc":
		c.sink.set("shift_to_zone", []string{"times"})
	default:
		c.sink.set("shift_to_zone", []string{"dates", "times"})
		c.note("db.timezone", "as in Connect, west of UTC a date is stored as the day before; for the date itself, remove dates from shift_to_zone")
	}
}

// convertPrimaryKey returns the key's fields if they come from the value.
func (c *converter) convertPrimaryKey(modeKey, fieldsKey string) []string {
	mode := c.choice(modeKey, "none", "kafka", "record_key", "record_value", "record_header")
	if mode == "none" {
		return nil
	}
	from, fields := strings.TrimPrefix(mode, "record_"), c.list(fieldsKey)
	switch {
	case from == "header":
		c.block(modeKey, "a key cannot come from headers; copy them into fields with the transform set, and name those in primary_key")
		return nil
	case from == "key":
		c.need("key")
	case from == "value" && fields == nil:
		// Every field is then part of the key.
		c.addStep(tree{"set": "value", "in": "key", "unless": tree{"tombstone": true}})
		c.keyReplaced, from = true, "key"
	case from == "kafka" && c.hasStep("route_by_regex", "route_by_time"):
		c.block(modeKey, "Connect stores the topic after routing, and this sink the one in Kafka; check what reads that column")
	}
	if from == "kafka" && fields == nil {
		fields = []string{"__connect_topic", "__connect_partition", "__connect_offset"}
	}
	if mode != "record_key" && c.sink["tombstones"] == "delete" {
		c.block("delete.enabled", "a row is deleted only by the record's key; set primary_key.from to key, or tombstones to ignore")
	}
	c.sink.set("primary_key.from", from)
	c.sink.set("primary_key.fields", fields)
	if from != "value" {
		return nil
	}
	return fields
}

func (c *converter) keepColumns(key string, keyFields []string) {
	if names := c.list(key); names != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(keyFields, name) })
		c.addStep(tree{"keep_fields": fieldPaths(slices.Concat(keyFields, names))})
	}
}

// identifier matches one part of a dotted name, in quotes or bare.
var identifier = regexp.MustCompile(`"[^"]*"|(?:\$\{[^}]*\}|[^.])+`)

// convertTable follows the JDBC sink, which fills in the topic and then divides the name at its dots.
func (c *converter) convertTable() {
	const key = "table.name.format"
	parts := identifier.FindAllString(cmp.Or(c.text(key), "${topic}"), -1)
	if len(parts) == 0 || len(parts) > 3 {
		c.block(key, "is not table, schema.table or database.schema.table; set schema and table")
		return
	}
	table := parts[len(parts)-1]
	if len(parts) > 1 {
		c.sink.set("schema", strings.Trim(parts[len(parts)-2], `"`))
	}
	if schema, _ := c.sink["schema"].(string); strings.ContainsAny(schema+strings.ReplaceAll(table, "${topic}", ""), "{}") {
		c.block(key, "only ${topic} in the table's own name has an equivalent; set schema and table")
		return
	}
	c.sink.set("table", strings.ReplaceAll(strings.Trim(table, `"`), "${topic}", "{topic}"))
	if strings.Contains(table, "${topic}") && table[0] != '"' && c.topicsMayHaveDots() {
		c.sink.set("qualified", true)
	}
}

func (c *converter) topicsMayHaveDots() bool {
	return c.has("topics.regex") || strings.Contains(c.peek("topics"), ".") || hasReference(c.text("topics")) ||
		c.hasStep("route_by_regex", "route_by_time", "unwrap_debezium")
}

// convertAivenTables reports whether one of Aiven's own ways names the tables.
func (c *converter) convertAivenTables() bool {
	const key = "topics.to.tables.mapping"
	switch {
	case c.has(key):
		c.routeByMapping(key)
		c.sink.set("qualified", true)
	case c.flag("table.name.normalize"):
		prefix, suffix, hasTopic := strings.Cut(cmp.Or(c.text("table.name.format"), "${topic}"), "${topic}")
		table := notInWord.ReplaceAllString(prefix, "_")
		if hasTopic {
			table += "{topic}" + notInWord.ReplaceAllString(suffix, "_")
			c.addStep(tree{"set": `replace(replace(topic, ".", "_"), "-", "_")`, "in": "topic"})
		}
		c.sink.set("table", table)
	default:
		return false
	}
	return true
}

var notInWord = regexp.MustCompile(`\W`)

// routeByMapping reads a list of topic:name. As in Connect, a record of another topic is at fault.
func (c *converter) routeByMapping(key string) {
	var entries []string
	for _, pair := range c.pairs(key, c.list(key)) {
		entries = append(entries, quoted(pair[0])+": "+quoted(pair[1]))
	}
	c.addStep(tree{"set": "{" + strings.Join(entries, ", ") + "}[topic]", "in": "topic"})
}

// quoted writes text as a string in an expression.
func quoted(text string) string { return `"` + stringEscapes.Replace(text) + `"` }

var stringEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
