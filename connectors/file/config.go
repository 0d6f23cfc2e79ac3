package file

import (
	"cmp"
	"errors"

	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

const defaultName = "{topic}-{partition}-{first_offset}-{last_offset}-{batch_id}.{ext}"

// Config is the file sink's settings.
type Config struct {
	Dir         string  `yaml:"dir" required:"true" doc:"The folder to write into; created if it is missing."`
	Name        string  `yaml:"name" default:"{topic}-{partition}-{first_offset}-{last_offset}-{batch_id}.{ext}" doc:"The template of a file's path under dir."`
	TimeZone    string  `yaml:"time_zone" doc:"The IANA zone of the times in name, such as Europe/Berlin; UTC if unset."`
	Format      string  `yaml:"format" default:"lines" enum:"lines,json_array,envelope,parquet,avro,raw" doc:"How records are written."`
	Compression string  `yaml:"compression" enum:"none,gzip,zstd,snappy,deflate" doc:"If unset, snappy for parquet, deflate for avro, and otherwise none. Only those two take snappy, and avro takes deflate in place of gzip."`
	NullValues  string  `yaml:"null_values" enum:"reject,skip,empty" doc:"What becomes of a null value. If unset, json_array and envelope write null, and the other formats reject it."`
	Parquet     Parquet `yaml:"parquet" doc:"Settings of format parquet."`
	Avro        Avro    `yaml:"avro" doc:"Settings of format avro."`
}

type (
	// Parquet says how values become a Parquet file's columns.
	Parquet = parquet.Config
	// Avro says how values become an Avro file's fields.
	Avro = columns.Config
	// Column is one column of a Parquet file, or one field of an Avro file.
	Column = parquet.Column
)

// Validate checks the settings without touching the folder.
func (c Config) Validate() error {
	_, err := c.newSink()
	return err
}

// ValidateIdempotent refuses a name that exactly-once delivery cannot use.
func (c Config) ValidateIdempotent() error {
	sink, err := c.newSink()
	if err != nil {
		return err
	}
	return sink.ValidateIdempotent()
}

// newSink returns a sink that still lacks its store.
func (c Config) newSink() (*objects.Sink, error) {
	if c.Dir == "" {
		return nil, errors.New("dir: it is empty; name a folder")
	}
	return objects.NewSink(cmp.Or(c.Name, defaultName), c.TimeZone,
		objects.Encoding{Format: c.Format, Compression: c.Compression, Nulls: c.NullValues, Parquet: c.Parquet, Avro: c.Avro})
}
