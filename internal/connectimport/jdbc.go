package connectimport

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

func (c *converter) convertJDBC(debezium bool) {
	c.connector.set("sink.plugin", "postgres")
	c.need("value")
	c.convertJDBCURL()
	c.sink.set("password", c.secret("connection.password"))
	c.sink.set("max_connections", c.number("connection.pool.max_size"))
	c.connector.set("aggregation.max_records", c.number("batch.size"))
	c.connector.set("delivery.retry.initial", c.millis(c.first("retry.backoff.ms", "flush.retry.delay.ms")))
	c.accept("dialect.name", "PostgreSqlDatabaseDialect")
	c.accept("quote.sql.identifiers", "always")
	c.accept("db.timezone", "UTC")
	c.accept(c.first("use.time.zone", "database.time_zone"), "UTC")

	switch mode := c.choice("insert.mode", "insert", "upsert", "multi", "update"); mode {
	case "multi":
	case "update":
		c.note("insert.mode", "update has no equivalent; the config does not run until mode is insert or upsert")
		fallthrough
	default:
		c.sink.set("mode", mode)
	}
	evolves := c.choice("schema.evolution", "none", "basic") == "basic"
	if c.flag("auto.create") || evolves {
		c.sink.set("create_tables", true)
	}
	if c.flag("auto.evolve") || evolves {
		c.sink.set("unknown_fields", "add_column")
	}
	keyFields := c.convertPrimaryKey()

	deletes := c.flag("delete.enabled")
	switch {
	case deletes:
		c.sink.set("tombstones", "delete")
	case debezium:
		c.sink.set("tombstones", "ignore")
	default:
		c.sink.set("tombstones", "reject")
	}
	if debezium {
		c.addDebeziumUnwrap(deletes)
	}
	c.convertColumns(keyFields)
	c.convertTable(debezium)
}

// convertPrimaryKey returns the key's fields if they come from the value.
func (c *converter) convertPrimaryKey() []string {
	modeKey := c.first("pk.mode", "primary.key.mode")
	mode := c.choice(modeKey, "none", "kafka", "record_key", "record_value", "record_header")
	if mode == "none" {
		return nil
	}
	from, fields := strings.TrimPrefix(mode, "record_"), c.list(c.first("pk.fields", "primary.key.fields"))
	switch {
	case from == "key":
		c.need("key")
	case from == "kafka" && fields == nil:
		fields = []string{"__connect_topic", "__connect_partition", "__connect_offset"}
	case from == "value" && fields == nil, from == "header":
		c.note(modeKey, "the config does not run until primary_key names fields of the key or the value")
	}
	c.sink.set("primary_key.from", from)
	c.sink.set("primary_key.fields", fields)
	if from != "value" {
		return nil
	}
	return fields
}

// addDebeziumUnwrap does what Debezium's sink does with no transform.
func (c *converter) addDebeziumUnwrap(deletes bool) {
	unwrap := tree{"deletes": "drop", "truncates": "drop"}
	if deletes {
		unwrap["deletes"], unwrap["tombstones"] = "tombstone", "keep"
	}
	if c.flag("truncate.enabled") {
		unwrap["truncates"] = "reject"
		c.note("truncate.enabled", "tables are never truncated; a truncate event is rejected")
	}
	c.steps = append(c.steps, tree{"unwrap_debezium": unwrap})
}

func (c *converter) convertColumns(keyFields []string) {
	keys := map[string]string{"keep_fields": c.first("fields.whitelist", "field.include.list"), "drop_fields": "field.exclude.list"}
	for _, step := range sortedKeys(keys) {
		// Debezium's topic:field applies to one topic alone.
		key := keys[step]
		if strings.Contains(c.peek(key), ":") {
			smt{c, key, ""}.block(key)
		} else if names := c.list(key); names != nil {
			names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(keyFields, name) })
			if step == "keep_fields" {
				names = slices.Concat(keyFields, names)
			}
			c.steps = append(c.steps, tree{step: fieldPaths(names)})
		}
	}
}

func (c *converter) convertTable(debezium bool) {
	key := c.first("table.name.format", "collection.name.format")
	format := strings.ReplaceAll(cmp.Or(c.text(key), "${topic}"), "${topic}", "{topic}")
	if strings.Contains(format, "${") {
		c.note(key, "only ${topic} has an equivalent; the config does not run until table is rewritten")
	} else if parts := strings.Split(format, "."); len(parts) > 1 {
		format = parts[len(parts)-1]
		c.sink.set("schema", parts[len(parts)-2])
	}
	c.sink.set("table", format)

	if debezium && !c.flag("quote.identifiers") {
		c.note("quote.identifiers", "names of tables and columns are used exactly, not folded to lower case; rename any that have capitals")
	}
	dots := 0
	for _, topic := range c.list("topics") {
		dots = max(dots, strings.Count(topic, "."))
	}
	if c.has("topics.regex") {
		dots = 3 // server.database.schema.table, the most that a Debezium source writes
	}
	switch {
	case dots == 0 || !strings.Contains(format, "{topic}"):
	case debezium:
		// Debezium's sink makes each dot an underscore, and one step replaces one dot.
		for range min(dots, 10) {
			c.steps = append(c.steps, tree{"route_by_regex": tree{"pattern": `(.*)\.(.*)`, "replacement": "{1}_{2}"}})
		}
	default:
		c.note(key, "a dot in a topic stays in the table's name and does not choose a schema; check schema and table")
	}
}

var libpqParameters = map[string]string{
	"user": "user", "sslmode": "sslmode", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "options": "options",
	"currentSchema": "search_path", "ApplicationName": "application_name", "connectTimeout": "connect_timeout",
}

func (c *converter) convertJDBCURL() {
	const key = "connection.url"
	written := c.required(key)
	rest, isPostgres := strings.CutPrefix(written, "jdbc:postgresql:")
	if !isPostgres {
		if strings.HasPrefix(written, referenceStart) {
			c.sink.set("url", c.variable("postgres_url", key+" with its user, as postgres://user@host:5432/db"))
		} else if written != "" {
			c.fail(key, "only jdbc:postgresql: is supported")
		}
		return
	}
	address, query, _ := strings.Cut(rest, "?")
	if !strings.HasPrefix(address, "//") {
		address = "//localhost/" + strings.TrimPrefix(address, "/")
	}
	if at := strings.LastIndex(address, "@"); at >= 0 {
		address = "//" + address[at+1:]
		c.note(key, "the credentials before its host are left out; set password, and the user in url")
	}

	parameters := map[string]string{}
	if user := c.text(c.first("connection.user", "connection.username")); hasReference(user) {
		parameters["user"] = user
	} else if user != "" {
		parameters["user"] = url.QueryEscape(user)
	}
	for parameter := range strings.SplitSeq(query, "&") {
		switch name, value, _ := strings.Cut(parameter, "="); {
		case name == "", name == "ssl" && value == "false":
		case libpqParameters[name] != "":
			parameters[libpqParameters[name]] = value
		case name == "ssl":
			parameters["sslmode"] = cmp.Or(parameters["sslmode"], "verify-full")
		case name == "password":
			c.sink.set("password", c.hide(key, value, "password", "the password in "+key+", without percent-encoding"))
		case name == "sslkey":
			c.note(key, "its sslkey is left out; convert the key to PEM, and add sslkey to url")
		default:
			c.note(key, "its parameter "+name+" is left out")
		}
	}
	converted, separator := "postgres:"+address, "?"
	for _, name := range sortedKeys(parameters) {
		converted, separator = converted+separator+name+"="+strings.ReplaceAll(parameters[name], "+", "%20"), "&"
	}
	c.sink.set("url", converted)
}
