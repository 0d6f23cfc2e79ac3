package connectimport

import (
	"cmp"
	"strings"
	"time"
)

var icebergKeys = []keyGroup{
	keys("each worker commits its own batches, with no coordinator", `iceberg\.(control\.(topic|group-id(-prefix)?|commit\..*)|coordinator\..*|kafka\..*)`),
	keys("a new column is always optional", `iceberg\.tables\.schema-force-optional`),
	keys("records are appended, so it changes nothing", `iceberg\.tables\.default-id-columns iceberg\.table\..*\.id-columns`),
	keys(tunesJava, `iceberg\.catalog(\.(io-impl|cache-enabled|token-refresh-enabled|http-client\..*|rest\.client\..*|s3\.region))?`),
	keys(notApplicable, `iceberg\.tables\.default-partition-by iceberg\.table\..*\.(route-regex|partition-by) iceberg\.catalog\.(scope|oauth2-server-uri)`),
}

func (c *converter) convertIceberg() {
	const tables = "iceberg.tables."
	c.connector.set("sink.plugin", "iceberg")
	c.harmless = append(c.harmless, icebergKeys...)
	c.need("value")
	c.useBaseTypes("value", "debezium")
	c.connector.set("group", c.text("iceberg.connect.group-id"))
	c.connector.set("delivery.guarantee", "exactly_once")
	c.connector.set("aggregation.max_records", 10_000_000)
	c.connector.set("aggregation.max_bytes", "64MiB")
	c.connector.set("aggregation.max_wait", 5*time.Minute)
	c.connector.set("aggregation.max_wait", c.millis("iceberg.control.commit.interval-ms"))
	c.convertCatalog()
	c.noteIcebergDifferences()

	c.sink.set("tombstones", "ignore")
	c.sink.set("truncate_times", true)
	c.sink.set("unknown_fields", "ignore")
	if c.flag(tables + "evolve-schema-enabled") {
		c.sink.set("unknown_fields", "add_column")
		c.sink.set("widen_columns", true)
	}
	const onlyAppends = "the sink only appends; keep the changes as rows, and merge them with a query engine"
	c.only(tables+"cdc-field", onlyAppends)
	c.only(tables+"upsert-mode-enabled", onlyAppends, "false")
	c.only(tables+"schema-case-insensitive", "names match by case; rename the fields that differ from their columns", "false")
	for _, key := range c.keysUnder(tables + "write-props.") {
		c.block(key, "the sink follows the table's own properties; set it on the table")
	}
	names := c.convertIcebergTables()
	for _, table := range names {
		c.only(c.tableKey(table, "commit-branch"), "the sink commits to main; check that this may be written", "main")
	}
	if c.flag(tables + "auto-create-enabled") {
		c.sink.set("create_tables", true)
		c.convertPartitions(names)
		c.setEntries("table_properties", tables+"auto-create-props.", c.text)
	} else {
		c.harmless = append(c.harmless, keysFrom(tables+"auto-create-props.", notApplicable))
	}
}

func (c *converter) noteIcebergDifferences() {
	const key = "connector.class"
	c.note(key, "Connect commits offsets before their files reach the table, so stop it only once the table has all that its group has committed")
	c.note(key, "a number is never taken for a time; add convert_timestamp where Connect filled a date or time column from one")
	if strings.HasPrefix(c.peek(key), "io.tabular.") {
		c.note("iceberg.control.group-id", "Tabular's sink resumes from a group of its own, cg-control-NAME by default; delete that before a move back, or it repeats all since")
	}
	c.note("iceberg.control.commit.interval-ms", "each batch is a commit, and it "+closesEarly)
}

// setEntries makes a map of the settings under a prefix. Its keys may hold dots.
func (c *converter) setEntries(path, prefix string, read func(key string) string) {
	entries := tree{}
	for _, key := range c.keysUnder(prefix) {
		entries[key[len(prefix):]] = read(key)
	}
	if len(entries) > 0 {
		c.sink.set(path, entries)
	}
}

func (c *converter) convertCatalog() {
	const catalog = "iceberg.catalog."
	if !c.accept(catalog+"type", "rest") && !c.accept(catalog+"catalog-impl", "org.apache.iceberg.rest.RESTCatalog") {
		c.block(c.first(catalog+"type", catalog+"catalog-impl"), "only a REST catalog is reached, and Connect's default is Hive; put one in front of this catalog, and set catalog.url")
		c.sink.set("catalog.url", "http://localhost:8181")
		c.harmless = append(c.harmless, keys("the catalog is not imported", `iceberg\.(catalog|hadoop)[.-].*`))
		return
	}
	c.required(catalog + "uri")
	c.sink.set("catalog.url", c.url(catalog+"uri"))
	c.sink.set("catalog.warehouse", c.text(catalog+"warehouse"))
	c.setEntries("catalog.headers", catalog+"header.", c.secret)
	c.only(catalog+"prefix", "the catalog's own answer gives the prefix; check that catalog.warehouse leads to this one")
	c.only(catalog+"rest.sigv4-enabled", "requests to the catalog are not signed; reach it through a signing proxy", "false")
	if key := catalog + "credential"; c.has(key) {
		c.read[key] = true
		oauth2 := tree{
			"client_id":     c.variable(key, "catalog_client_id", "what is before the colon in "+key),
			"client_secret": c.variable(key, "catalog_client_secret", "what is after the colon in "+key),
		}
		oauth2.set("token_url", c.url(catalog+"oauth2-server-uri"))
		oauth2.set("scopes", strings.Fields(c.text(catalog+"scope")))
		c.sink.set("catalog.auth.oauth2", oauth2)
	} else {
		c.sink.set("catalog.auth.bearer_token", c.secret(catalog+"token"))
	}
	c.sink.set("s3.region", cmp.Or(c.text(catalog+"client.region"), c.text(catalog+"s3.region")))
	c.sink.set("s3.endpoint", c.url(catalog+"s3.endpoint"))
	if key := catalog + "s3.path-style-access"; c.has(key) {
		c.sink.set("s3.path_style", c.flag(key))
	}
	for _, name := range []string{"access-key-id", "secret-access-key", "session-token"} {
		c.sink.set("s3."+strings.ReplaceAll(name, "-", "_"), c.secret(catalog+"s3."+name))
	}
}
