package objects

import (
	"errors"

	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

// NewEncoder returns the format of a file or an object. An error starts with
// the config key at fault.
func NewEncoder(format, compression, nulls string, settings parquet.Config) (encode.Encoder, error) {
	if format == "parquet" {
		return parquet.New(settings, compression, nulls)
	}
	if len(settings.Columns) > 0 || settings.Metadata || settings.UnknownFields == "ignore" {
		return nil, errors.New("parquet: these settings need format: parquet; set that, or remove them")
	}
	return encode.NewText(format, compression, nulls)
}
