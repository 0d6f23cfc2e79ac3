package sinktest

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	topic = "sinktest"
	// A float64 cannot hold this.
	exactNumber = 1<<53 + 1
)

var valueSchema = &connectors.Schema{Type: connectors.TypeStruct, Name: "sinktest.Value", Fields: []connectors.Field{
	{Name: "id", Schema: &connectors.Schema{Type: connectors.TypeString}},
	{Name: "n", Schema: &connectors.Schema{Type: connectors.TypeInt64}},
	{Name: "text", Schema: &connectors.Schema{Type: connectors.TypeString, Optional: true}},
}}

type value struct {
	ID   string      `json:"id"`
	N    json.Number `json:"n"`
	Text *string     `json:"text"`
}

// maker makes records that differ from those of any other run, so a
// destination need not be empty.
type maker struct {
	run     string
	offset  atomic.Int64
	schemas wire.Schemas
}

func newMaker() *maker {
	m := &maker{run: randomHex(4)}
	m.offset.Store(time.Now().UnixMicro())
	return m
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random)
	return hex.EncodeToString(random)
}

func (m *maker) record(partition int32, text *string) connectors.Record {
	offset := m.offset.Add(1)
	id := fmt.Sprintf("%s-%d", m.run, offset)
	encoded, _ := json.Marshal(value{ID: id, N: json.Number(fmt.Sprint(int64(exactNumber))), Text: text})
	return connectors.Record{
		Topic: topic, SourceTopic: topic, Partition: partition, Offset: offset, Timestamp: time.Now(),
		Key: []byte(id), Value: encoded, ValueJSON: true, ValueSchema: valueSchema,
	}
}

func (m *maker) ordinary(partition int32, count, textSize int) []connectors.Record {
	records := make([]connectors.Record, count)
	for i := range records {
		records[i] = m.record(partition, new(strings.Repeat(string(rune('a'+i%26)), textSize)))
	}
	return records
}

// odd returns an ordinary record with the given change applied.
func (m *maker) odd(change func(*connectors.Record)) connectors.Record {
	record := m.record(0, new("text"))
	change(&record)
	return record
}

func (m *maker) raw(bytes []byte) connectors.Record {
	return m.odd(func(r *connectors.Record) { r.Value, r.ValueJSON, r.ValueSchema = bytes, false, nil })
}

// binary returns all 256 byte values, followed by a random suffix.
func (m *maker) binary() []byte {
	bytes := make([]byte, 256)
	for i := range bytes {
		bytes[i] = byte(i)
	}
	return append(bytes, randomHex(8)...)
}

func (m *maker) pack(records []connectors.Record) wire.Request {
	request := wire.Request{ID: randomHex(16), Count: len(records)}
	for i := range records {
		id, _ := m.schemas.Register(records[i].ValueSchema) // one schema is under the limit
		request.Frame = wire.Append(request.Frame, &records[i], 0, id)
	}
	return request
}

func (m *maker) seal(records []connectors.Record) wire.Request {
	request := m.pack(records)
	request.Seal = &connectors.Seal{
		Stream: fmt.Sprintf("%s/%s/%d", m.run, topic, records[0].Partition),
		Floor:  records[0].Offset,
		Last:   records[len(records)-1].Offset,
	}
	return request
}

// identity is the same for two values if one is a faithful copy of the other.
func identity(stored []byte) string {
	var parsed value
	switch {
	case stored == nil:
		return "null"
	case json.Unmarshal(stored, &parsed) != nil || parsed.ID == "":
		return "bytes " + string(stored)
	case parsed.Text == nil:
		return "object " + parsed.ID + " " + parsed.N.String()
	}
	return "object " + parsed.ID + " " + parsed.N.String() + " " + *parsed.Text
}

// contents counts a destination's values.
type contents map[string]int

func (c contents) of(record connectors.Record) int { return c[identity(record.Value)] }
