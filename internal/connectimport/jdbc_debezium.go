package connectimport

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

func (c *converter) convertDebeziumJDBC() {
	c.startJDBC(500)
	c.sink.set("max_connections", c.number("connection.pool.max_size"))
	c.connector.set("delivery.retry.initial", c.millis("flush.retry.delay.ms"))
	c.only(c.first("use.time.zone", "database.time_zone"),
		"Debezium's sink shifts even times with no zone, from its JVM's zone to this one, and here they stay as they are; check the tables' readers", utcNames...)
	if !c.flag("quote.identifiers") {
		c.sink.set("identifiers", "lower")
	}
	if c.choice("schema.evolution", "none", "basic") == "basic" {
		c.sink.set("create_tables", true)
		c.sink.set("unknown_fields", "add_column")
		c.note("schema.evolution", "a new column gets another type for arrays, points, JSON, hstore, intervals, bits, timetz, xml and unbounded decimals; for the source's own types, use mode: mirror")
	}
	const ownCode = "its code is not run; name tables with table and the routing transforms, and columns with rename"
	c.only(c.first("collection.naming.strategy", "table.naming.strategy"), ownCode,
		"io.debezium.sink.naming.DefaultCollectionNamingStrategy", "io.debezium.connector.jdbc.naming.DefaultTableNamingStrategy")
	c.only("column.naming.strategy", ownCode, "io.debezium.connector.jdbc.naming.DefaultColumnNamingStrategy")
	c.only("collection.table.format", "has no equivalent; put it in table", "${table}")

	unwrap := tree{"deletes": "drop", "truncates": "drop"}
	c.sink.set("tombstones", "ignore")
	if c.flag("delete.enabled") {
		unwrap["deletes"], unwrap["tombstones"] = "tombstone", "keep"
		c.sink.set("tombstones", "delete")
	}
	c.only("truncate.enabled", "only a mirror truncates tables; use mode: mirror, without unwrap_debezium", "false")
	if c.has("topics.regex") {
		// The pattern may take in the topic of schema changes, whose events Debezium's sink passes over.
		c.addStep(tree{"drop_if": `value?.source != nil && value?.op == nil && (value?.ddl != nil || value?.tableChanges != nil)`})
	}
	c.convertDebeziumTable()
	c.addStep(tree{"unwrap_debezium": unwrap})
	c.convertDebeziumColumns(c.convertPrimaryKey("primary.key.mode", "primary.key.fields"))
}

func (c *converter) convertDebeziumColumns(keyFields []string) {
	const include, exclude = "field.include.list", "field.exclude.list"
	switch key := c.first(exclude, include); {
	case strings.Contains(c.peek(key), ":"):
		c.block(key, "fields of one topic alone are not carried over; add keep_fields or drop_fields with when: {topic_matches: ...}")
	case key == include:
		c.keepColumns(include, keyFields)
	default:
		if names := slices.DeleteFunc(c.list(exclude), func(name string) bool { return slices.Contains(keyFields, name) }); len(names) > 0 {
			c.addStep(tree{"drop_fields": fieldPaths(names)})
		}
	}
}

var tablePlaceholder = regexp.MustCompile(`\$\{(topic|source\.\w+)\}`)

// convertDebeziumTable puts the table's whole name in the record's topic, while the event still has its source.
func (c *converter) convertDebeziumTable() {
	key := c.first("collection.name.format", "table.name.format")
	parts := identifier.FindAllString(cmp.Or(c.text(key), "${topic}"), -1)
	for i, part := range parts {
		parts[i] = strings.Trim(part, `"`)
	}
	format := strings.Join(parts[max(len(parts)-2, 0):], ".")
	if format == "" || strings.ContainsAny(tablePlaceholder.ReplaceAllString(format, ""), "{}") {
		c.block(key, "only ${topic} and ${source.*} have an equivalent; set schema and table")
		return
	}
	if len(parts) > 1 && !strings.Contains(parts[len(parts)-2], "${") {
		c.sink.set("schema", parts[len(parts)-2])
		format = parts[len(parts)-1]
	} else if len(parts) > 1 {
		c.sink.set("qualified", true)
	}
	if !strings.Contains(format, "${") {
		c.sink.set("table", format)
		return
	}
	if strings.Contains(format, "${source.") {
		// A tombstone has no source, so Debezium's sink passes over it. The delete before it names the table.
		c.addStep(tree{"drop_if": tree{"tombstone": true}})
	}
	c.addStep(tree{"set": tableExpression(format), "in": "topic"})
	c.sink.set("table", "{topic}")
}

func tableExpression(format string) string {
	var terms []string
	names := tablePlaceholder.FindAllStringSubmatch(format, -1)
	for i, text := range tablePlaceholder.Split(format, -1) {
		if text != "" {
			terms = append(terms, quoted(text))
		}
		if i < len(names) && names[i][1] == "topic" {
			terms = append(terms, `replace(topic, ".", "_")`)
		} else if i < len(names) {
			terms = append(terms, "value."+names[i][1])
		}
	}
	return strings.Join(terms, " + ")
}
