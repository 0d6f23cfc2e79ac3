// Package checkpoint encodes the metadata that goes with a committed offset,
// and tracks how much of it the brokers take.
//
// The metadata is "hf1:" and then, in unpadded URL base64:
//
//	uvarint  the committed offset, which shows up metadata left from before a reset
//	uint32   a tag of the topic's id, or 0
//	set      the offsets settled beyond the committed one
//	uvarint  0, or under exactly-once 1 + the number of seals, followed by
//	  uint64   the lineage
//	  for each seal, its set and a uint64 digest of what is sent
//	uint32   CRC-32 of the topic, the partition and all of the above
//
// Fixed-size numbers are big-endian. A set is written in the shorter of two
// forms, which its first uvarint tells apart. Gaps count from the committed offset.
//
//	spans:   2×spans, then for each span its gap and its length less one
//	bitmap:  2×bytes+1, the gap to the first offset, then a bit for each offset
package checkpoint

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

const (
	prefix = "hf1:"
	// largestOffset keeps sums of decoded numbers far from overflow.
	largestOffset = 1 << 60
	// DigestSize is what a seal takes beside its set.
	DigestSize = 8
)

// The errors of [Decode].
var (
	ErrForeign    = errors.New("the metadata is not Holdfast's")
	ErrUnreadable = errors.New("the metadata is damaged, or of a later version")
)

var anyVersionPrefix = regexp.MustCompile(`^hf[0-9]+:`)

// State is what a commit tells the partition's next owner.
type State struct {
	Offset  int64
	Topic   TopicTag
	Settled ledger.Set
	Lineage uint64 // 0 unless exactly-once
	Seals   []Seal
}

// Seal fixes one batch's records and content.
type Seal struct {
	Offsets ledger.Set
	Digest  uint64
}

// End returns the offset after the last that the state has as settled or sealed.
func (s State) End() int64 {
	end := s.Offset
	if len(s.Settled) > 0 {
		end = s.Settled.Last() + 1
	}
	for _, seal := range s.Seals {
		end = max(end, seal.Offsets.Last()+1)
	}
	return end
}

// TopicTag is a short form of a topic's id, or 0 if the broker has none.
type TopicTag uint32

// TagOf returns the tag of a topic's id.
func TagOf(id [16]byte) TopicTag {
	if id == [16]byte{} {
		return 0
	}
	return TopicTag(xxh3.Hash(id[:])) | 1
}

// Differs says that the tags are of two topics. A topic gains an id when its
// brokers are upgraded, and is still the same one.
func (t TopicTag) Differs(other TopicTag) bool { return t != 0 && other != 0 && t != other }

func checksum(name connectors.TopicPartition, payload []byte) uint32 {
	sum := crc32.ChecksumIEEE(binary.BigEndian.AppendUint32([]byte(name.Topic), uint32(name.Partition)))
	return crc32.Update(sum, crc32.IEEETable, payload)
}

// Encode returns the metadata for a partition's commit.
func Encode(name connectors.TopicPartition, s State) string {
	out := binary.BigEndian.AppendUint32(binary.AppendUvarint(nil, uint64(s.Offset)), uint32(s.Topic))
	out = appendSet(out, s.Settled, s.Offset)
	if s.Lineage == 0 {
		out = append(out, 0)
	} else {
		out = binary.BigEndian.AppendUint64(binary.AppendUvarint(out, uint64(1+len(s.Seals))), s.Lineage)
		for _, seal := range s.Seals {
			out = binary.BigEndian.AppendUint64(appendSet(out, seal.Offsets, s.Offset), seal.Digest)
		}
	}
	out = binary.BigEndian.AppendUint32(out, checksum(name, out))
	return prefix + base64.RawURLEncoding.EncodeToString(out)
}

// Decode reads what [Encode] wrote for the same partition.
func Decode(name connectors.TopicPartition, metadata string) (s State, err error) {
	if !anyVersionPrefix.MatchString(metadata) {
		return s, ErrForeign
	}
	text, current := strings.CutPrefix(metadata, prefix)
	raw, err := base64.RawURLEncoding.DecodeString(text)
	end := len(raw) - crc32.Size
	if !current || err != nil || end < 0 || checksum(name, raw[:end]) != binary.BigEndian.Uint32(raw[end:]) {
		return s, ErrUnreadable
	}

	r := reader{rest: raw[:end]}
	s.Offset, s.Topic = r.number(), TopicTag(r.fixed(4))
	s.Settled = r.set(s.Offset)
	if count := r.number(); count > 0 {
		s.Lineage = r.fixed(8)
		for ; count > 1 && !r.failed; count-- {
			seal := Seal{Offsets: r.set(s.Offset), Digest: r.fixed(DigestSize)}
			r.failed = r.failed || len(seal.Offsets) == 0 || s.Lineage == 0
			s.Seals = append(s.Seals, seal)
		}
	}
	if r.failed || len(r.rest) > 0 {
		return State{}, ErrUnreadable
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
