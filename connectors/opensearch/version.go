package opensearch

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
)

// A document's plain version is its offset plus one, shifted left by 10 bits. The low bits hold a
// tag made from the topic's name and the partition. Offsets of different partitions cannot be
// compared, and the tag shows whether a version conflict is a replay of the same partition or a
// clash between two.
//
// With id: key, a step derived from the topic's id is added to the plain version, so that a topic
// that was deleted and created again gets other tags. The step is below 1<<10, so versions with and
// without it are still ordered by offset.
//
// Indexes hold these numbers, so the layout never changes.
const (
	tagBits   = 10
	tagMask   = 1<<tagBits - 1
	maxOffset = 1<<(63-tagBits) - 3
	// minStep keeps a stepped tag from being the plain tag of a nearby partition.
	minStep = 128
)

// version is what a record is sent with. The zero value stands for none.
type version struct {
	plain, step int64
	// logEnd is the end offset of the record's partition, or 0 if it is not known.
	logEnd int64
	// replayed says that the record is a dead letter, of a log that may since have been replaced.
	replayed bool
}

func (v version) number() int64 { return v.plain + v.step }

// isFollowedBy reports whether a higher version may be that of a later record
// in the same log, and whether the topic's id confirms it.
func (v version) isFollowedBy(stored int64) (possible, confirmed bool) {
	if confirmed = v.step > 0 && (stored-v.number())&tagMask == 0; confirmed {
		stored -= v.step
	}
	offset := stored>>tagBits - 1
	return !v.replayed && (stored-v.plain)&tagMask == 0 && (v.logEnd == 0 || offset < v.logEnd), confirmed
}

// versioner computes versions. It caches the tag and the log of the last record's partition.
type versioner struct {
	logs []connectors.Log

	partition connectors.TopicPartition
	tag       int64
	log       connectors.Log
}

func (v *versioner) versionOf(record *connectors.Record) (version, error) {
	if record.Offset > maxOffset {
		return version{}, connectors.Fatal(fmt.Errorf("offset %d is too high for a document's version; set versioning to none", record.Offset))
	}
	if partition := (connectors.TopicPartition{Topic: record.SourceTopic, Partition: record.Partition}); partition != v.partition {
		v.partition, v.log = partition, connectors.Log{}
		v.tag = int64((crc32.ChecksumIEEE([]byte(partition.Topic)) + uint32(partition.Partition)) & tagMask)
		for _, log := range v.logs {
			if log.TopicPartition == partition {
				v.log = log
			}
		}
	}
	made := version{plain: (record.Offset+1)<<tagBits | v.tag, logEnd: v.log.End, replayed: len(v.logs) == 0}
	if v.log.Tag != 0 {
		made.step = minStep + int64(v.log.Tag>>1)%(1<<tagBits-2*minStep) // a tag's lowest bit is always set
	}
	return made, nil
}

var currentVersion = regexp.MustCompile(`current version \[(\d+)\] is higher [^\[]*\[\d+\]$`)

// storedVersion reads the document's version from a conflict's reason.
func storedVersion(reason string) (number int64, found bool) {
	match := currentVersion.FindStringSubmatch(reason)
	if match == nil {
		return 0, false
	}
	number, err := strconv.ParseInt(match[1], 10, 64)
	return number, err == nil
}
