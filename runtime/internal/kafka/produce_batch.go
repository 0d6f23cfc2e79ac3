package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	batchHeaderBytes = 61
	noTimestamp      = -1
	zstdAttribute    = 4

	// These are places in a record set, which is a length and then a batch.
	setLengthAt     = 4 + 8
	setCRCAt        = setLengthAt + 4 + 4 + 1
	setAttributesAt = setCRCAt + 4
	setRecordsAt    = 4 + batchHeaderBytes
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// compressor is shared, so that its memory does not grow with the connectors.
// Its level and window are those that Kafka's producer has by default.
var compressor = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithLowerEncoderMem(true))
	return encoder // only a wrong option fails
})

// sizeBound is at least the size of the message as a record.
func (m *Message) sizeBound() int {
	size := 1 + binary.MaxVarintLen64 + 5*binary.MaxVarintLen32 + len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += 2*binary.MaxVarintLen32 + len(h.Key) + len(h.Value)
	}
	return size
}

func (m *Message) millis() int64 {
	if m.Timestamp.IsZero() {
		return noTimestamp
	}
	return m.Timestamp.UnixMilli()
}

// encodeRecordSet returns a length and one uncompressed batch. It does not use kafka-go's encoder,
// which replaces a missing timestamp, or one of 0, with the current time.
func encodeRecordSet(messages []Message) []byte {
	first, latest, size := messages[0].millis(), int64(noTimestamp), 4+batchHeaderBytes
	for i := range messages {
		latest = max(latest, messages[i].millis())
		size += messages[i].sizeBound()
	}
	w := wireWriter{out: make([]byte, 0, size)}
	w.int32(0)  // the set's size
	w.int64(0)  // base offset
	w.int32(0)  // the batch's size
	w.int32(-1) // leader epoch
	w.int8(2)   // magic
	w.int32(0)  // checksum
	w.int16(0)  // attributes
	w.int32(int32(len(messages) - 1))
	w.int64(first)
	w.int64(latest)
	w.int64(-1) // producer id
	w.int16(-1) // producer epoch
	w.int32(-1) // base sequence
	w.int32(int32(len(messages)))

	var record wireWriter
	for i := range messages {
		m := &messages[i]
		record.out = record.out[:0]
		record.int8(0) // attributes
		record.varint(m.millis() - first)
		record.varint(int64(i))
		record.nullable(m.Key)
		record.nullable(m.Value)
		record.varint(int64(len(m.Headers)))
		for _, h := range m.Headers {
			record.varint(int64(len(h.Key)))
			record.raw([]byte(h.Key))
			record.nullable(h.Value)
		}
		w.varint(int64(len(record.out)))
		w.raw(record.out)
	}
	return w.finishRecordSet()
}

// compressRecordSet returns set with its records in zstd, if that is smaller.
func compressRecordSet(set []byte) []byte {
	w := wireWriter{out: compressor().EncodeAll(set[setRecordsAt:], slices.Clone(set[:setRecordsAt]))}
	if len(w.out) >= len(set) {
		return set
	}
	binary.BigEndian.PutUint16(w.out[setAttributesAt:], zstdAttribute)
	return w.finishRecordSet()
}

// finishRecordSet fills in the sizes and the checksum.
func (w *wireWriter) finishRecordSet() []byte {
	w.sizeAt(0)
	w.sizeAt(setLengthAt)
	binary.BigEndian.PutUint32(w.out[setCRCAt:], crc32.Checksum(w.out[setAttributesAt:], castagnoli))
	return w.out
}

func (w *wireWriter) nullable(b []byte) {
	if b == nil {
		w.varint(-1)
		return
	}
	w.varint(int64(len(b)))
	w.raw(b)
}
