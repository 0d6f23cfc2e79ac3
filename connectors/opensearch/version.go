package opensearch

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
)

// A document's version is its offset plus one, above 10 bits that tag its
// topic and partition. Offsets of different partitions do not compare, and the
// tag lets a conflict between two of them be told from a replay.
//
// Indexes hold these numbers, so the layout never changes.
const (
	tagBits   = 10
	tagMask   = 1<<tagBits - 1
	maxOffset = 1<<(63-tagBits) - 2
)

// versioner remembers the last topic's checksum.
type versioner struct {
	topic    string
	checksum uint32
}

func (v *versioner) versionOf(record *connectors.Record) (int64, error) {
	if record.Offset > maxOffset {
		return 0, connectors.Fatal(fmt.Errorf("offset %d is too high for a document's version; set versioning to none", record.Offset))
	}
	if record.SourceTopic != v.topic {
		v.topic, v.checksum = record.SourceTopic, crc32.ChecksumIEEE([]byte(record.SourceTopic))
	}
	return (record.Offset+1)<<tagBits | int64((v.checksum+uint32(record.Partition))&tagMask), nil
}

var currentVersion = regexp.MustCompile(`current version \[(\d+)\] is higher [^\[]*\[\d+\]$`)

// storedVersion reads the document's version from a conflict's reason.
func storedVersion(reason string) (version int64, found bool) {
	match := currentVersion.FindStringSubmatch(reason)
	if match == nil {
		return 0, false
	}
	version, err := strconv.ParseInt(match[1], 10, 64)
	return version, err == nil
}
