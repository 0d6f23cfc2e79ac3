package encode

import (
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// appendEnvelope writes version 1 of the format in docs/sinks/formats.md.
func appendEnvelope(dst []byte, r *connectors.Record) ([]byte, error) {
	dst = appendText(append(dst, `{"v":1,`...), "topic", r.Topic)
	if r.SourceTopic != r.Topic && r.SourceTopic != "" {
		dst = appendText(append(dst, ','), "source_topic", r.SourceTopic)
	}
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	if dst = append(dst, `,"timestamp":`...); r.Timestamp.IsZero() {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, r.Timestamp.UnixMilli(), 10)
	}
	dst = appendMember(append(dst, ','), "key", r.Key, r.KeyJSON)
	dst = append(dst, `,"headers":[`...)
	for i, header := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendText(append(dst, '{'), "key", header.Key)
		dst = append(appendMember(append(dst, ','), "value", header.Value, false), '}')
	}
	dst = appendMember(append(dst, "],"...), "value", r.Value, r.ValueJSON)
	return append(dst, "}\n"...), nil
}

func appendText(dst []byte, name, text string) []byte {
	if !utf8.ValidString(text) {
		return appendBase64(dst, name, []byte(text))
	}
	return rawjson.AppendString(appendName(dst, name, ""), text)
}

func appendMember(dst []byte, name string, data []byte, isJSON bool) []byte {
	switch {
	case data == nil:
		return append(appendName(dst, name, ""), "null"...)
	case isJSON:
		return append(appendName(dst, name, ""), data...)
	case !utf8.Valid(data):
		return appendBase64(dst, name, data)
	}
	return rawjson.AppendString(appendName(dst, name, ""), data)
}

// appendBase64 renames the member, so that a reader which does not expect
// binary data finds nothing, rather than something wrong.
func appendBase64(dst []byte, name string, data []byte) []byte {
	dst = append(appendName(dst, name, "_base64"), '"')
	return append(base64.StdEncoding.AppendEncode(dst, data), '"')
}

func appendName(dst []byte, name, suffix string) []byte {
	return append(append(append(append(dst, '"'), name...), suffix...), `":`...)
}
