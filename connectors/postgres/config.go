package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// Config is the sink's settings.
type Config struct {
	URL              connectors.Secret `yaml:"url" required:"true" doc:"A libpq connection string, such as postgres://user@host:5432/db?sslmode=verify-full."`
	Password         connectors.Secret `yaml:"password" doc:"Replaces the password in url, and needs no escaping."`
	Schema           string            `yaml:"schema" doc:"The schema of the tables; the search path decides if unset."`
	Table            string            `yaml:"table" default:"{topic}" doc:"The table's exact name, as a template."`
	TimeZone         string            `yaml:"time_zone" doc:"The IANA zone of the times in table, such as Europe/Berlin; UTC if unset."`
	Mode             string            `yaml:"mode" default:"insert" enum:"insert,upsert" doc:"Whether a record adds a row, or also updates the row with its primary key."`
	PrimaryKey       PrimaryKey        `yaml:"primary_key" doc:"What identifies a record's row."`
	Tombstones       string            `yaml:"tombstones" enum:"delete,ignore,reject" doc:"What a null value does; if unset, delete when upserting by the record's key, and otherwise reject."`
	UnknownFields    string            `yaml:"unknown_fields" default:"reject" enum:"reject,ignore,add_column" doc:"What becomes of a field that has no column."`
	CreateTables     bool              `yaml:"create_tables" doc:"Creates a missing table from its first record."`
	AllowRounding    bool              `yaml:"allow_rounding" doc:"Rounds decimals, floats and fractions of a second to fit their column, instead of rejecting the record."`
	MaxConnections   int               `yaml:"max_connections" default:"8" min:"1" max:"1000" doc:"The most connections that one instance opens."`
	BookkeepingTable string            `yaml:"bookkeeping_table" default:"holdfast_batches" doc:"The table that records batches under exactly-once delivery."`
}

// PrimaryKey says where the columns that identify a row get their values.
type PrimaryKey struct {
	From   string   `yaml:"from" default:"none" enum:"none,key,value,kafka" doc:"The record's key, fields of its value, or its topic, partition and offset."`
	Fields []string `yaml:"fields" doc:"The key's columns; if unset, the table's primary key for key, and kafka_topic, kafka_partition and kafka_offset for kafka."`
}

const (
	modeUpsert = "upsert"

	fromKey   = "key"
	fromValue = "value"
	fromKafka = "kafka"

	policyDelete    = "delete"
	policyIgnore    = "ignore"
	policyReject    = "reject"
	policyAddColumn = "add_column"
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
	if c.Schema != "" {
		check("schema", checkIdentifier(c.Schema))
	}
	table, err := parseTemplate(c.Table)
	check("table", err)
	if table != nil && c.Schema == "" && strings.Contains(table.Literals(), ".") {
		check("table", errors.New("a dot here would be part of the table's name; give the schema in the key schema"))
	}
	_, err = timezone.Load(c.TimeZone)
	check("time_zone", err)
	check("bookkeeping_table", checkIdentifier(c.BookkeepingTable))
	if c.Mode == modeUpsert && !c.PrimaryKey.isSet() {
		check("mode", errors.New("upsert needs a primary key; set primary_key.from"))
	}
	if c.Tombstones == policyDelete && c.PrimaryKey.From != fromKey {
		check("tombstones", errors.New("a tombstone has only its key to find a row by; set primary_key.from to key"))
	}
	return errors.Join(problems...)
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
