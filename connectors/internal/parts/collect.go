package parts

import (
	"strings"
	"unsafe"

	"github.com/holdfast-sink/holdfast/connectors"
)

// collection is a copy of a file's records, which outlasts their pieces.
type collection struct {
	records []connectors.Record
	// places are the records' positions in the whole batch.
	places []int
	data   []byte
}

// memory is about what a collection of the file takes.
func (f *File) memory() int64 {
	const perRecord, perHeader = unsafe.Sizeof(connectors.Record{}) + unsafe.Sizeof(0), unsafe.Sizeof(connectors.Header{})
	return f.Size + int64(f.Records)*int64(perRecord) + int64(f.headers)*int64(perHeader)
}

func newCollection(file *File) *collection {
	return &collection{records: make([]connectors.Record, 0, file.Records), places: make([]int, 0, file.Records), data: make([]byte, 0, file.Size)}
}

func (c *collection) add(piece *connectors.Batch, indexes []int, start int) {
	var last connectors.Record
	if len(c.records) > 0 {
		last = c.records[len(c.records)-1]
	}
	for _, index := range indexes {
		r := piece.Records[index]
		r.Topic, r.SourceTopic = copyText(r.Topic, last.Topic), copyText(r.SourceTopic, last.SourceTopic)
		r.Key, r.Value = c.copyBytes(r.Key), c.copyBytes(r.Value)
		headers := make([]connectors.Header, len(r.Headers))
		for i, header := range r.Headers {
			headers[i] = connectors.Header{Key: strings.Clone(header.Key), Value: c.copyBytes(header.Value)}
		}
		r.Headers = headers
		c.records, c.places, last = append(c.records, r), append(c.places, start+index), r
	}
}

// copyText reuses an earlier copy if it can.
func copyText(text, earlier string) string {
	if text == earlier {
		return earlier
	}
	return strings.Clone(text)
}

// copyBytes keeps null apart from empty.
func (c *collection) copyBytes(data []byte) []byte {
	if data == nil {
		return nil
	}
	start := len(c.data)
	c.data = append(c.data, data...)
	return c.data[start:len(c.data):len(c.data)]
}
