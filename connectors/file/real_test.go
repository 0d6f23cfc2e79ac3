//go:build real

package file

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// This needs no server, but is too slow under the race detector for the plain tests.
func TestRealConformanceOfParquet(t *testing.T) {
	// Some of the suite's records have no schema.
	columns := []any{
		map[string]any{"name": "id", "type": "string"},
		map[string]any{"name": "n", "type": "int64"},
		map[string]any{"name": "text", "type": "string"},
	}
	conform(t, map[string]any{"format": "parquet", "parquet": map[string]any{"columns": columns}}, func(data []byte) (values [][]byte, _ error) {
		rows, err := parquet.Read[any](bytes.NewReader(data), int64(len(data)))
		for _, row := range rows {
			value, err := json.Marshal(row)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		return values, err
	})
}
