package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// compact validates a JSON document, and returns it without whitespace or a byte order mark.
func compact(s *rawjson.Scanner, data []byte) ([]byte, error) {
	if len(data) > 0 && data[0] == 0xEF {
		data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	if len(data) >= 5 && data[0] == 0 {
		return nil, errors.New("not JSON: it starts like a schema registry's framing; try the format avro, protobuf or json_schema")
	}
	return s.Compact(data, MaxDepth)
}

// expectKind checks the kind of the next value.
func expectKind(in *rawjson.Cursor, want rawjson.Kind) error {
	if got := in.Kind(); got != want {
		return fmt.Errorf("found %s where the schema calls for %s", got, want)
	}
	return nil
}
