package delivery

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

// A commit's metadata is metadataPrefix and then, in unpadded URL base64:
//
//	uvarint  the committed offset, which tells metadata left from before a reset
//	uint32   a tag of the topic's id, or 0
//	set      the offsets settled beyond the committed one
//	uvarint  0, or under exactly-once 1 + the number of seals, followed by
//	  uint64   the lineage
//	  for each seal, its set and a uint64 digest of what is sent
//	uint32   CRC-32 of the topic, the partition and all of the above
//
// Fixed-size numbers are big-endian.
const metadataPrefix = "hf1:"

const (
	// defaultMetadataLimit is the brokers' default offset.metadata.max.bytes.
	defaultMetadataLimit = 4096
	// longestMetadata is the longest string in Kafka's protocol. Only seals that
	// fit no other way try more than the default.
	longestMetadata = 32767
	// largestOffset keeps sums of numbers from outside far from overflow.
	largestOffset = 1 << 60
	digestSize    = 8
)

var (
	errForeign    = errors.New("the metadata is not Holdfast's")
	errUnreadable = errors.New("the metadata is damaged, or of a later version")

	anyVersionPrefix = regexp.MustCompile(`^hf[0-9]+:`)
)

type storedState struct {
	offset   int64
	topicTag uint32
	settled  spans
	lineage  uint64 // 0 unless exactly-once
	seals    []storedSeal
}

type storedSeal struct {
	spans  spans
	digest uint64
}

// payloadRoom returns the bytes that sets and digests may take in the metadata
// of a commit at offset.
func (e *Engine) payloadRoom(offset int64) int {
	fixed := uvarintLen(uint64(offset)) + 4 + 1 + crc32.Size
	if e.cfg.ExactlyOnce {
		fixed += 1 + 8 // a second byte of the count, and the lineage
	}
	return (e.metadataLimit-len(metadataPrefix))*3/4 - fixed
}

func checksum(name connectors.TopicPartition, payload []byte) uint32 {
	sum := crc32.ChecksumIEEE(binary.BigEndian.AppendUint32([]byte(name.Topic), uint32(name.Partition)))
	return crc32.Update(sum, crc32.IEEETable, payload)
}

func encodeMetadata(name connectors.TopicPartition, s storedState) string {
	out := binary.BigEndian.AppendUint32(binary.AppendUvarint(nil, uint64(s.offset)), s.topicTag)
	out = s.settled.appendTo(out, s.offset)
	if s.lineage == 0 {
		out = append(out, 0)
	} else {
		out = binary.BigEndian.AppendUint64(binary.AppendUvarint(out, uint64(1+len(s.seals))), s.lineage)
		for _, seal := range s.seals {
			out = binary.BigEndian.AppendUint64(seal.spans.appendTo(out, s.offset), seal.digest)
		}
	}
	out = binary.BigEndian.AppendUint32(out, checksum(name, out))
	return metadataPrefix + base64.RawURLEncoding.EncodeToString(out)
}

func decodeMetadata(name connectors.TopicPartition, metadata string) (s storedState, err error) {
	if !anyVersionPrefix.MatchString(metadata) {
		return s, errForeign
	}
	text, current := strings.CutPrefix(metadata, metadataPrefix)
	raw, err := base64.RawURLEncoding.DecodeString(text)
	end := len(raw) - crc32.Size
	if !current || err != nil || end < 0 || checksum(name, raw[:end]) != binary.BigEndian.Uint32(raw[end:]) {
		return s, errUnreadable
	}

	r := reader{rest: raw[:end]}
	s.offset, s.topicTag = r.number(), uint32(r.fixed(4))
	s.settled = r.spans(s.offset)
	if count := r.number(); count > 0 {
		s.lineage = r.fixed(8)
		for ; count > 1 && !r.failed; count-- {
			seal := storedSeal{spans: r.spans(s.offset), digest: r.fixed(digestSize)}
			r.failed = r.failed || len(seal.spans) == 0 || s.lineage == 0
			s.seals = append(s.seals, seal)
		}
	}
	if r.failed || len(r.rest) > 0 {
		return storedState{}, errUnreadable
	}
	return s, nil
}

// reader gives zeros once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) bytes(n int64) []byte {
	if r.failed = r.failed || n > int64(len(r.rest)); r.failed {
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) fixed(size int64) (value uint64) {
	for _, b := range r.bytes(size) {
		value = value<<8 | uint64(b)
	}
	return value
}

func (r *reader) number() int64 {
	value, size := binary.Uvarint(r.rest)
	if r.failed = r.failed || size <= 0 || value > largestOffset; r.failed {
		return 0
	}
	r.rest = r.rest[size:]
	return int64(value)
}
