package recordbatch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// Where each field of a batch's header starts. Numbers are big-endian.
const (
	atBaseOffset      = 0  // int64
	atLength          = 8  // int32, of all that follows it
	atLeaderEpoch     = 12 // int32
	atMagic           = 16 // int8, in the same place in every format
	atCRC             = 17 // uint32, of all that follows it
	atAttributes      = 21 // int16
	atLastOffsetDelta = 23 // int32
	atBaseTimestamp   = 27 // int64
	atMaxTimestamp    = 35 // int64
	atProducerID      = 43 // int64
	atCount           = 57 // int32
	headerSize        = 61
)

const (
	codecMask         = 0x07
	flagLogAppendTime = 0x08
	flagTransactional = 0x10
	flagControl       = 0x20
)

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type batch struct {
	// The offsets are those that the batch had before any compaction.
	baseOffset, lastOffset int64
	// If log compaction has set a delete horizon on the batch (KIP-534), baseTimestamp holds that
	// horizon. The timestamp deltas of the records are still relative to it.
	baseTimestamp, maxTimestamp int64
	producerID                  int64
	leaderEpoch, count          int32
	attributes                  uint16
	body                        []byte
}

func (b *batch) is(flag uint16) bool { return b.attributes&flag != 0 }

// parse reads the first batch of data and returns its size. The size is 0 if data ends before the
// batch does, which happens when a fetch reaches its size limit.
func (b *batch) parse(data []byte) (size int, err error) {
	if len(data) <= atMagic {
		return 0, nil
	}
	b.baseOffset = int64(be.Uint64(data[atBaseOffset:]))
	length := int(int32(be.Uint32(data[atLength:])))
	if length > len(data)-atLeaderEpoch {
		return 0, nil
	}
	size = atLeaderEpoch + length
	switch magic := data[atMagic]; {
	case magic < 2 && size > atMagic:
		return 0, unsupported("it has message format v%d, from before Kafka 0.11; copy these records to a new topic, or move the group's offset past them", magic)
	case size < headerSize:
		return 0, damaged("its length of %d is too short for a header", length)
	case magic != 2:
		return 0, damaged("its message format, v%d, is unknown", magic)
	}
	if stored, computed := be.Uint32(data[atCRC:]), crc32.Checksum(data[atAttributes:size], castagnoli); stored != computed {
		return 0, damaged("its checksum is %08x, but its bytes give %08x", stored, computed)
	}

	lastDelta := int64(int32(be.Uint32(data[atLastOffsetDelta:])))
	b.lastOffset = b.baseOffset + lastDelta
	b.leaderEpoch = int32(be.Uint32(data[atLeaderEpoch:]))
	b.attributes = be.Uint16(data[atAttributes:])
	b.baseTimestamp = int64(be.Uint64(data[atBaseTimestamp:]))
	b.maxTimestamp = int64(be.Uint64(data[atMaxTimestamp:]))
	b.producerID = int64(be.Uint64(data[atProducerID:]))
	b.count = int32(be.Uint32(data[atCount:]))
	b.body = data[headerSize:size:size]
	if b.baseOffset < 0 || lastDelta < 0 || b.baseOffset >= math.MaxInt64-lastDelta || b.count < 0 {
		return 0, damaged("it claims %d records up to offset %d", b.count, b.lastOffset)
	}
	return size, nil
}
