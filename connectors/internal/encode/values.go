package encode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-sink/holdfast/connectors"
)

var (
	errNewline = errors.New("the value holds a newline, so format lines would make two records of it; use format envelope")
	errNotJSON = errors.New("the value is not JSON, which format json_array needs; use format envelope")

	// RFC 8259 allows a name twice, and the value is passed on as it is.
	allowDuplicateNames = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
)

func appendLine(dst []byte, r *connectors.Record) ([]byte, error) {
	start := len(dst)
	var line []byte
	switch {
	case IsNull(r):
	case !isDecodedString(r):
		// The original is searched for newlines, because reading bytes that were just written is
		// slower.
		dst, line = append(dst, r.Value...), r.Value
	default:
		var err error
		if dst, err = jsontext.AppendUnquote(dst, r.Value); err != nil {
			return dst, fmt.Errorf("the value's schema says string, but it is not one: %w", err)
		}
		line = dst[start:]
	}
	if bytes.IndexByte(line, '\n') >= 0 {
		return dst, errNewline
	}
	return append(dst, '\n'), nil
}

// appendRaw writes a value with nothing around it, so a file of one record is that value.
func appendRaw(dst []byte, r *connectors.Record) ([]byte, error) {
	switch {
	case IsNull(r):
		return dst, nil
	case r.ValueJSON && bytes.HasPrefix(r.Value, []byte(`"`)):
		return jsontext.AppendUnquote(dst, r.Value)
	}
	return append(dst, r.Value...), nil
}

func appendElement(dst []byte, r *connectors.Record) ([]byte, error) {
	if r.Value == nil {
		return append(dst, "null"...), nil
	}
	if !r.ValueJSON && !jsontext.Value(r.Value).IsValid(allowDuplicateNames...) {
		return dst, errNotJSON
	}
	return append(dst, r.Value...), nil
}
