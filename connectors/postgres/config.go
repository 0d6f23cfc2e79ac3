package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// Config is the sink's settings.
type Config struct {
	URL                 connectors.Secret `yaml:"url" required:"true" doc:"A libpq connection string, such as postgres://user@host:5432/db?sslmode=verify-full."`
	Password            connectors.Secret `yaml:"password" doc:"Replaces the password in url, and needs no escaping."`
	Schema              string            `yaml:"schema" doc:"The schema of the tables, in a mirror as a template; the search path decides if unset."`
	Table               string            `yaml:"table" doc:"The table's exact name, as a template; if unset, {topic}, and in a mirror {field:source.table}."`
	Qualified           bool              `yaml:"qualified" doc:"Reads a table's name with dots as SCHEMA.TABLE or DATABASE.SCHEMA.TABLE, and ignores the database."`
	Identifiers         string            `yaml:"identifiers" default:"exact" enum:"exact,lower" doc:"Whether the names of schemas, tables and new columns are put in lower case, as if they had no quotes."`
	TimeZone            string            `yaml:"time_zone" doc:"The IANA zone of the times in table, such as Europe/Berlin; UTC if unset."`
	Mode                string            `yaml:"mode" default:"insert" enum:"insert,upsert,mirror" doc:"Whether a record adds a row, also updates the row with its primary key, or is a Debezium event to apply."`
	PrimaryKey          PrimaryKey        `yaml:"primary_key" doc:"What identifies a record's row."`
	Tombstones          string            `yaml:"tombstones" enum:"delete,ignore,reject" doc:"What a null value does; if unset, delete when upserting by the record's key, and otherwise reject."`
	Versioning          string            `yaml:"versioning" enum:"none,offset" doc:"With offset, an upsert or a delete is passed over if its row has had a later one; none if unset."`
	RememberDeletes     time.Duration     `yaml:"remember_deletes" min:"1s" doc:"How long a mirror, or versioning, keeps the key of a deleted row; 30d if unset."`
	UnavailableValue    string            `yaml:"unavailable_value" doc:"For a mirror, the source's unavailable.value.placeholder, if that is set."`
	UnknownFields       string            `yaml:"unknown_fields" enum:"reject,ignore,add_column" doc:"What becomes of a field that has no column; if unset, reject, and a mirror adds a column if the events give its type and default."`
	CreateTables        bool              `yaml:"create_tables" doc:"Creates a missing table from its first record. A mirror needs this only for events without schemas, and for a table that may lack rows."`
	DroppedColumns      string            `yaml:"dropped_columns" enum:"rename,drop" doc:"What a mirror does with a column that is no longer in the events; if unset, rename, which keeps its data."`
	AllowDefaultForNull bool              `yaml:"allow_default_for_null" doc:"Lets a mirror take events whose converter sends a column's default for a NULL, instead of holding the table."`
	TimestampZone       string            `yaml:"timestamp_zone" doc:"The IANA zone on whose clock a timestamp column stores an instant; UTC if unset. If set, new columns for instants are timestamp, except in a mirror."`
	ShiftToZone         []string          `yaml:"shift_to_zone" enum:"dates,times" doc:"Takes a schema's dates, or its times of day, for instants in UTC and stores them in timestamp_zone, as Kafka Connect's JDBC sink does. West of UTC, a date becomes the day before."`
	JSONStrings         string            `yaml:"json_strings" default:"keep" enum:"keep,parse" doc:"Whether a string for a json or jsonb column stays a string, or is the text of the document."`
	AllowRounding       bool              `yaml:"allow_rounding" doc:"Rounds decimals, floats and fractions of a second to fit their column, instead of rejecting the record."`
	MaxConnections      int               `yaml:"max_connections" default:"8" min:"1" max:"1000" doc:"The most connections that one instance opens."`
	BookkeepingTable    string            `yaml:"bookkeeping_table" default:"holdfast_batches" doc:"The table that records batches under exactly-once delivery."`
}

// PrimaryKey says where the columns that identify a row get their values.
type PrimaryKey struct {
	From   string   `yaml:"from" default:"none" enum:"none,key,value,kafka" doc:"The record's key, fields of its value, or its topic, partition and offset."`
	Fields []string `yaml:"fields" doc:"The key's columns; if unset, the table's primary key for key, and kafka_topic, kafka_partition and kafka_offset for kafka."`
}

const (
	modeUpsert = "upsert"
	modeMirror = "mirror"

	versioningOffset = "offset"

	fromKey   = "key"
	fromValue = "value"
	fromKafka = "kafka"

	sourceTable = "{field:source.table}"

	policyDelete    = "delete"
	policyIgnore    = "ignore"
	policyReject    = "reject"
	policyAddColumn = "add_column"
	policyDrop      = "drop"
)

// Validate checks the settings against each other.
func (c Config) Validate() error {
	var problems []error
	check := func(key string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", key, err))
		}
	}
	_, _, err := c.poolConfig()
	check("url", err)
	if c.hasSchemaTemplate() {
		_, err = c.parseName(c.Schema)
		check("schema", err)
	} else if c.Schema != "" {
		check("schema", checkIdentifier(c.Schema))
	}
	table, err := c.parseName(c.resolved().Table)
	check("table", err)
	if table != nil && c.Schema == "" && !c.Qualified && strings.Contains(table.Literals(), ".") {
		check("table", errors.New("a dot here would be part of the table's name; give the schema in the key schema"))
	}
	_, err = timezone.Load(c.TimeZone)
	check("time_zone", err)
	_, err = timezone.Load(c.TimestampZone)
	check("timestamp_zone", err)
	check("bookkeeping_table", checkIdentifier(c.BookkeepingTable))
	return errors.Join(append(problems, c.checkMode())...)
}

// checkMode checks the settings that only some modes take.
func (c Config) checkMode() error {
	var problems []error
	refuse := func(key string, wrong bool, why string) {
		if wrong {
			problems = append(problems, fmt.Errorf("%s: %s", key, why))
		}
	}
	refuse("shift_to_zone", len(c.ShiftToZone) > 0 && (c.TimestampZone == "" || c.Mode == modeMirror), "it needs timestamp_zone, and is not for a mirror; remove this")
	if c.Mode == modeMirror {
		refuse("primary_key", c.PrimaryKey.isSet(), "a mirror takes the key from each event; remove this")
		refuse("tombstones", c.Tombstones != "", "a mirror applies every delete; remove this")
		refuse("versioning", c.Versioning != "", "a mirror always orders changes by the source's log; remove this")
		refuse("dropped_columns", c.DroppedColumns != "" && !c.mayAlter(), "no table is altered under this unknown_fields; remove one of the two")
		refuse("json_strings", c.JSONStrings == "parse", "a mirror always reads a string for a JSON column as the document; remove this")
		return errors.Join(problems...)
	}
	versioned := c.Versioning == versioningOffset
	refuse("mode", c.Mode == modeUpsert && !c.PrimaryKey.isSet(), "upsert needs a primary key; set primary_key.from")
	refuse("tombstones", c.Tombstones == policyDelete && c.PrimaryKey.From != fromKey, "a tombstone has only its key to find a row by; set primary_key.from to key")
	refuse("versioning", versioned && c.Mode != modeUpsert, "only upserts have versions; set mode to upsert")
	refuse("remember_deletes", c.RememberDeletes != 0 && !versioned, "it has no effect; set versioning to offset, or remove this")
	const onlyMirrors = "it has no effect; set mode to mirror, or remove this"
	refuse("unavailable_value", c.UnavailableValue != "", onlyMirrors)
	refuse("dropped_columns", c.DroppedColumns != "", onlyMirrors)
	refuse("allow_default_for_null", c.AllowDefaultForNull, onlyMirrors)
	return errors.Join(problems...)
}

// mayAlter says whether a mirror may change columns.
func (c *Config) mayAlter() bool { return c.UnknownFields == "" || c.UnknownFields == policyAddColumn }

func (c Config) hasSchemaTemplate() bool {
	return c.Mode == modeMirror && strings.ContainsAny(c.Schema, "{}")
}

// parseName reads the template of a table or a schema.
func (c Config) parseName(text string) (*template.Template, error) {
	name, err := parseTemplate(text)
	if err == nil && c.Mode == modeMirror && name.Uses(template.Partition, template.Year, template.Month, template.Day, template.Hour, template.Date) {
		err = errors.New("all changes of a row must reach one table, so a mirror's names take no partition or time; use {topic} or {field:source.table}")
	}
	return name, err
}

// Validate checks that the fields suit their source.
func (k PrimaryKey) Validate() error {
	switch count := len(k.Fields); {
	case !k.isSet() && count > 0:
		return errors.New("from: say where the fields come from: key, value or kafka")
	case k.From == fromValue && count == 0:
		return errors.New("fields: name the fields of the value that make the key")
	case k.From == fromKafka && count != 0 && count != 3:
		return errors.New("fields: name three columns, for the topic, the partition and the offset")
	}
	for i, name := range k.Fields {
		if err := checkIdentifier(name); err != nil {
			return fmt.Errorf("fields: %w", err)
		}
		if slices.Contains(k.Fields[:i], name) {
			return fmt.Errorf("fields: %q is there twice", name)
		}
	}
	return nil
}

func (k PrimaryKey) isSet() bool { return k.From != "" && k.From != "none" }

// resolved fills in the defaults that depend on other settings.
func (c Config) resolved() Config {
	c.RememberDeletes = cmp.Or(c.RememberDeletes, 30*24*time.Hour)
	if c.Mode == modeMirror {
		c.Table, c.PrimaryKey.From = cmp.Or(c.Table, sourceTable), fromKey
		c.UnavailableValue = cmp.Or(c.UnavailableValue, "__debezium_unavailable_value")
		return c
	}
	c.Table, c.UnknownFields = cmp.Or(c.Table, "{topic}"), cmp.Or(c.UnknownFields, policyReject)
	if c.Tombstones == "" {
		c.Tombstones = policyReject
		if c.Mode == modeUpsert && c.PrimaryKey.From == fromKey {
			c.Tombstones = policyDelete
		}
	}
	if c.PrimaryKey.From == fromKafka && len(c.PrimaryKey.Fields) == 0 {
		c.PrimaryKey.Fields = []string{"kafka_topic", "kafka_partition", "kafka_offset"}
	}
	return c
}
