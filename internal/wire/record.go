// Package wire is the form in which records are buffered and cross to a sink.
//
// A frame is packed records, end to end. The worker packs a record once, and a
// buffer of them is sent as it stands. docs/protocol.md gives the layout.
package wire

import (
	"encoding/binary"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Where each fixed field of a packed record starts. Numbers are little-endian.
const (
	atSize           = 0  // uint32, of the whole record
	atPartition      = 4  // int32
	atOffset         = 8  // int64
	atTimestamp      = 16 // int64, Unix milliseconds
	atKeyLen         = 24 // int32, -1 for null
	atValueLen       = 28 // int32, -1 for null
	atHeaderCount    = 32 // uint32
	atTopicLen       = 36 // uint8
	atSourceTopicLen = 37 // uint8, 0 if it is the topic
	atFlags          = 38 // uint16
	fixedSize        = 40

	schemaIDsSize = 16
)

const (
	flagKeyJSON = 1 << iota
	flagValueJSON
	flagSchemas // two uint64 schema ids follow the fixed fields
)

// NoTimestamp is Kafka's mark for a record without a time.
const NoTimestamp = -1

// MaxTopicLen is the longest topic, source or routed, that a frame can hold.
const MaxTopicLen = 255

var le = binary.LittleEndian

// Record is one packed record. Its methods trust the bytes, so use them on
// what Append wrote; a [Decoder] checks frames from elsewhere.
type Record []byte

// Append packs r onto frame. The ids are those of its schemas, or 0.
func Append(frame []byte, r *connectors.Record, keySchema, valueSchema SchemaID) []byte {
	source := r.SourceTopic
	if source == r.Topic {
		source = ""
	}
	var flags uint16
	if r.KeyJSON {
		flags |= flagKeyJSON
	}
	if r.ValueJSON {
		flags |= flagValueJSON
	}
	millis := int64(NoTimestamp)
	if !r.Timestamp.IsZero() {
		millis = r.Timestamp.UnixMilli()
	}

	start := len(frame)
	frame = append(frame, make([]byte, fixedSize)...)
	if keySchema|valueSchema != 0 {
		flags |= flagSchemas
		frame = le.AppendUint64(le.AppendUint64(frame, uint64(keySchema)), uint64(valueSchema))
	}
	frame = append(append(frame, r.Topic...), source...)
	frame = append(append(frame, r.Key...), r.Value...)
	for _, header := range r.Headers {
		frame = le.AppendUint32(frame, uint32(len(header.Key)))
		frame = le.AppendUint32(frame, nullableLen(header.Value))
		frame = append(append(frame, header.Key...), header.Value...)
	}

	fixed := (*[fixedSize]byte)(frame[start:])
	le.PutUint32(fixed[atSize:], uint32(len(frame)-start))
	le.PutUint32(fixed[atPartition:], uint32(r.Partition))
	le.PutUint64(fixed[atOffset:], uint64(r.Offset))
	le.PutUint64(fixed[atTimestamp:], uint64(millis))
	le.PutUint32(fixed[atKeyLen:], nullableLen(r.Key))
	le.PutUint32(fixed[atValueLen:], nullableLen(r.Value))
	le.PutUint32(fixed[atHeaderCount:], uint32(len(r.Headers)))
	fixed[atTopicLen], fixed[atSourceTopicLen] = byte(len(r.Topic)), byte(len(source))
	le.PutUint16(fixed[atFlags:], flags)
	return frame
}

func nullableLen(b []byte) uint32 {
	if b == nil {
		return ^uint32(0)
	}
	return uint32(len(b))
}

// Next splits the first record from a frame that is not empty.
func Next(frame []byte) (first Record, rest []byte) {
	size := le.Uint32(frame[atSize:])
	return Record(frame[:size:size]), frame[size:]
}

// Count returns how many records a frame holds, or 0 if their sizes do not add up to its own.
func Count(frame []byte) (count int) {
	for ; len(frame) > 0; count++ {
		if len(frame) < fixedSize || le.Uint32(frame) < fixedSize || int64(le.Uint32(frame)) > int64(len(frame)) {
			return 0
		}
		frame = frame[le.Uint32(frame):]
	}
	return count
}

// Partition returns the source partition.
func (r Record) Partition() int32 { return int32(le.Uint32(r[atPartition:])) }

// Offset returns the source offset.
func (r Record) Offset() int64 { return int64(le.Uint64(r[atOffset:])) }

// Millis returns the timestamp in Unix milliseconds, or NoTimestamp.
func (r Record) Millis() int64 { return int64(le.Uint64(r[atTimestamp:])) }

// Topic returns the topic that the record is routed to.
func (r Record) Topic() []byte { return r[r.topicAt():][:r[atTopicLen]] }

// SourceTopic returns the topic that the record was read from.
func (r Record) SourceTopic() []byte {
	if r[atSourceTopicLen] == 0 {
		return r.Topic()
	}
	return r[r.topicAt()+int(r[atTopicLen]):][:r[atSourceTopicLen]]
}

// Key returns the key, or nil for null.
func (r Record) Key() []byte { return nullable(r[r.keyAt():], r.length(atKeyLen)) }

// KeyIsNull reports whether the key is Kafka's null, or was decoded to JSON's.
func (r Record) KeyIsNull() bool {
	key := r.Key()
	return key == nil || r[atFlags]&flagKeyJSON != 0 && string(key) == "null"
}

// Value returns the value, or nil for null.
func (r Record) Value() []byte { return nullable(r[r.valueAt():], r.length(atValueLen)) }

// Header returns the value of the last header with that name.
func (r Record) Header(name string) (value []byte, found bool) {
	rest := r[r.valueAt()+max(r.length(atValueLen), 0):]
	for range le.Uint32(r[atHeaderCount:]) {
		keyLen, valueLen := int(le.Uint32(rest)), rest.length(4)
		if string(rest[8:8+keyLen]) == name {
			value, found = nullable(rest[8+keyLen:], valueLen), true
		}
		rest = rest[8+keyLen+max(valueLen, 0):]
	}
	return value, found
}

// SchemaIDs returns the ids of the key's and the value's schema, or 0.
func (r Record) SchemaIDs() (key, value SchemaID) {
	if r[atFlags]&flagSchemas == 0 {
		return 0, 0
	}
	return SchemaID(le.Uint64(r[fixedSize:])), SchemaID(le.Uint64(r[fixedSize+8:]))
}

// PayloadSize returns the bytes of the key, the value and the headers.
func (r Record) PayloadSize() int { return len(r) - r.keyAt() - 8*int(le.Uint32(r[atHeaderCount:])) }

func (r Record) length(at int) int { return int(int32(le.Uint32(r[at:]))) }

func (r Record) topicAt() int {
	if r[atFlags]&flagSchemas != 0 {
		return fixedSize + schemaIDsSize
	}
	return fixedSize
}

func (r Record) keyAt() int   { return r.topicAt() + int(r[atTopicLen]) + int(r[atSourceTopicLen]) }
func (r Record) valueAt() int { return r.keyAt() + max(r.length(atKeyLen), 0) }

func nullable(b []byte, length int) []byte {
	if length < 0 {
		return nil
	}
	return b[:length:length]
}

// Time turns Unix milliseconds into a record's timestamp.
func Time(millis int64) time.Time {
	if millis == NoTimestamp {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
