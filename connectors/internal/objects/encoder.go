package objects

import (
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// NewSink returns a sink that still lacks its store. An error starts with the
// config key at fault.
func NewSink(name, timeZone, format, compression, nulls string, settings parquet.Config) (*Sink, error) {
	encoder, err := newEncoder(format, compression, nulls, settings)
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

func newEncoder(format, compression, nulls string, settings parquet.Config) (encode.Encoder, error) {
	if format == "parquet" {
		return parquet.New(settings, compression, nulls)
	}
	if len(settings.Columns) > 0 || settings.Metadata || settings.UnknownFields == "ignore" {
		return nil, errors.New("parquet: these settings need format: parquet; set that, or remove them")
	}
	return encode.NewText(format, compression, nulls)
}
