package decode

import (
	"fmt"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
)

// integer is the format that one of Java's serializers writes: big-endian, in two's complement.
type integer struct {
	size       int
	serializer string
	schema     *connectors.Schema
}

var integerFormats = map[string]*integer{
	"int16": {2, "ShortSerializer", &connectors.Schema{Type: connectors.TypeInt16}},
	"int32": {4, "IntegerSerializer", &connectors.Schema{Type: connectors.TypeInt32}},
	"int64": {8, "LongSerializer", &connectors.Schema{Type: connectors.TypeInt64}},
}

func (f *integer) decode(out *output, data []byte) ([]byte, *connectors.Schema, error) {
	if len(data) != f.size {
		return nil, nil, fmt.Errorf("not an %s: its length is %d, and Java's %s writes %d bytes; %s", f.schema.Type, len(data), f.serializer, f.size, remedyFor(data))
	}
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	out.reset(len(data))
	out.buf = strconv.AppendInt(out.buf, n, 10)
	return out.buf, f.schema, nil
}

// remedyFor guesses what wrote an integer of the wrong length.
func remedyFor(data []byte) string {
	if _, err := strconv.ParseInt(string(data), 10, 64); err == nil {
		return "it looks like a number in text, which the format json or string reads"
	}
	for name, format := range integerFormats {
		if format.size == len(data) {
			return "try the format " + name
		}
	}
	return "set the format that the producer writes"
}
