package connectimport

import (
	"regexp"
	"slices"
	"strings"
)

const (
	icebergTables = "iceberg.tables"
	routeField    = "iceberg.tables.route-field"
)

// convertIcebergTables returns the tables that records may go to.
func (c *converter) convertIcebergTables() []string {
	tables := c.list(icebergTables)
	c.sink.set("table", "NAMESPACE.{topic}")
	switch {
	case c.flag("iceberg.tables.dynamic-enabled"):
		c.read[routeField] = true
		c.block("iceberg.tables.dynamic-enabled", "a field cannot choose the namespace; set table to NAMESPACE.{field:PATH}, with a field that holds only the table's name")
	case c.has(routeField):
		c.routeByPatterns(tables)
	case len(tables) != 1:
		c.block(icebergTables, "a record goes to one table, where Connect writes it to each of these; make a connector for each table")
	default:
		c.sink.set("table", tables[0])
	}
	if tables == nil {
		return []string{""} // one with no settings of its own
	}
	return tables
}

// routeByPatterns makes a record's topic the table whose pattern matches its field. As in Connect, a
// record that matches none is dropped.
func (c *converter) routeByPatterns(tables []string) {
	field := "value"
	for name := range strings.SplitSeq(c.text(routeField), ".") {
		field += "?.[" + quoted(name) + "]"
	}
	var namespaces, matches, names []string
	for _, table := range tables {
		if key := "iceberg.table." + table + ".route-regex"; c.has(key) {
			match := "string(" + field + ") matches " + quoted("^(?:"+c.pattern(key)+")$")
			namespaces, matches = append(namespaces, strings.TrimSuffix(table, simpleName(table))), append(matches, match)
			names = append(names, "("+match+" ? "+quoted(simpleName(table)+"+")+` : "")`)
		}
	}
	if len(slices.Compact(namespaces)) != 1 {
		c.block(routeField, "needs tables of one namespace, each with a route-regex; make a connector for each namespace")
		return
	}
	c.addStep(tree{"keep_if": field + " != nil && (" + strings.Join(matches, " || ") + ")"})
	// Several matches give a+b, which the sink rejects as no table's name.
	c.addStep(tree{"set": "trimSuffix(" + strings.Join(names, " + ") + `, "+")`, "in": "topic"})
	c.sink.set("table", namespaces[0]+"{topic}")
	c.note(routeField, "a record that matches several tables is rejected, where Connect writes it to each")
}

// tableKey finds a table's own setting, or else the default for all.
func (c *converter) tableKey(table, name string) string {
	return c.first("iceberg.table."+table+"."+name, icebergTables+".default-"+name)
}

func (c *converter) convertPartitions(tables []string) {
	for _, table := range tables {
		key := c.tableKey(table, "partition-by")
		fields := partitionFields(c.text(key))
		if !slices.Equal(fields, partitionFields(c.text(c.tableKey(tables[0], "partition-by")))) {
			c.block(key, "all new tables get one partition_by; create this one first")
		} else {
			c.sink.set("partition_by", fields)
		}
	}
}

var (
	partitionField = regexp.MustCompile(`[^,(]+(?:\([^)]*\))?`)
	pluralTime     = regexp.MustCompile(`^(year|month|day|hour)s\(`)
	widthLast      = regexp.MustCompile(`\(\s*(.*?)\s*,\s*(\d+)\s*\)`)
)

func partitionFields(list string) (fields []string) {
	for _, field := range partitionField.FindAllString(list, -1) {
		if field = strings.TrimSpace(field); field != "" {
			fields = append(fields, widthLast.ReplaceAllString(pluralTime.ReplaceAllString(field, "$1("), "($2, $1)"))
		}
	}
	return fields
}
