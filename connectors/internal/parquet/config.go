// Package parquet writes JSON values as Parquet, typed by their schema.
package parquet

// Config says how values become a Parquet file's columns.
type Config struct {
	Columns       []Column `yaml:"columns" doc:"The columns, in order. If unset, they follow from each record's schema."`
	UnknownFields string   `yaml:"unknown_fields" default:"reject" enum:"reject,ignore" doc:"What to do about a record with a field that has no column."`
	Metadata      bool     `yaml:"metadata" doc:"Adds the columns _topic, _partition, _offset, _timestamp and _key."`
}

// Column is one column of a Parquet file.
type Column struct {
	Name     string `yaml:"name" required:"true" doc:"The value's field, and the column's name."`
	Type     string `yaml:"type" required:"true" doc:"A type such as string, int64, decimal(12,2), timestamp or array<string>."`
	Required bool   `yaml:"required" doc:"Rejects a record in which the field is null or absent."`
}
