package objects

import (
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

// NewEncoder returns the format of a file or an object. An error starts with
// the config key at fault.
func NewEncoder(format, compression, nulls string, _ parquet.Config) (encode.Encoder, error) {
	return encode.NewText(format, compression, nulls)
}
