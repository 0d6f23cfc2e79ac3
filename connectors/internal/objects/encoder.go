package objects

import (
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors/internal/avro"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// Encoding is the settings that decide a file's bytes.
type Encoding struct {
	Format, Compression, Nulls string
	Parquet, Avro              columns.Config
}

// NewSink returns a sink that still lacks its store. An error starts with the
// config key at fault.
func NewSink(name, timeZone string, encoding Encoding) (*Sink, error) {
	encoder, err := encoding.newEncoder(name)
	if err != nil {
		return nil, err
	}
	parsed, err := ParseName(name, encoder.Ext())
	if err != nil {
		return nil, fmt.Errorf("name: %w", err)
	}
	zone, err := timezone.Load(timeZone)
	if err != nil {
		return nil, fmt.Errorf("time_zone: %w", err)
	}
	return &Sink{Name: parsed.In(zone), Encoder: encoder}, nil
}

func (e Encoding) newEncoder(name string) (encode.Encoder, error) {
	var typed *columns.Encoder
	var err error
	switch {
	case e.Format != "parquet" && e.Parquet.IsSet():
		return nil, errors.New("parquet: these settings need format: parquet; set that, or remove them")
	case e.Format != "avro" && e.Avro.IsSet():
		return nil, errors.New("avro: these settings need format: avro; set that, or remove them")
	case e.Format == "parquet":
		typed, err = parquet.New(e.Parquet, e.Compression, e.Nulls)
	case e.Format == "avro":
		typed, err = avro.New(e.Avro, e.Compression, e.Nulls)
	default:
		return encode.NewText(e.Format, e.Compression, e.Nulls)
	}
	if err != nil {
		return nil, err
	}
	return typed, typed.SetName(name)
}
