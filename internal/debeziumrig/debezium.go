package debeziumrig

import (
	"net/url"
	"strings"
)

// source has what docs/sinks/mirror.md asks of every source. Each topic gets four partitions.
func source(prefix string, server *url.URL) Settings {
	password, _ := server.User.Password()
	return Settings{
		"name": prefix, "topic.prefix": prefix, "poll.interval.ms": "50",
		"database.hostname": server.Hostname(), "database.port": server.Port(),
		"database.user": server.User.Username(), "database.password": password,
		"topic.creation.default.partitions": "4", "topic.creation.default.replication.factor": "-1",
		"skipped.operations": "none", "column.propagate.source.type": ".*",
		"value.converter": JSONConverter, "value.converter.replace.null.with.default": "false",
	}
}

// PostgresSource captures a database, which must have the publication dbz_publication.
// The prefix also names the replication slot.
func PostgresSource(prefix string, database *url.URL) Settings {
	return source(prefix, database).With(Settings{
		"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "database.dbname": database.Path[1:],
		"plugin.name": "pgoutput", "slot.name": prefix, "interval.handling.mode": "string",
	})
}

// MySQLSource captures a database. It keeps the tables' history in memory, so it cannot be restarted.
func MySQLSource(prefix string, database *url.URL) Settings {
	return source(prefix, database).With(Settings{
		"connector.class": "io.debezium.connector.mysql.MySqlConnector", "database.include.list": database.Path[1:],
		"database.server.id": "4242", "bigint.unsigned.handling.mode": "precise",
		"schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
	})
}

// WithoutSchemas are the settings by which a source writes bare JSON.
var WithoutSchemas = Settings{
	"key.converter": JSONConverter, "key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false",
}

// JDBCSink is Debezium's own sink, set to keep a copy of the topics' tables in a PostgreSQL database.
func JDBCSink(name string, database *url.URL, topics ...string) Settings {
	password, _ := database.User.Password()
	return Settings{
		"name": name, "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": strings.Join(topics, ","),
		"connection.url":      "jdbc:postgresql://" + database.Host + database.Path + "?sslmode=disable",
		"connection.username": database.User.Username(), "connection.password": password,
		"key.converter": JSONConverter, "value.converter": JSONConverter,
		"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true", "schema.evolution": "basic",
	}
}
