// Package guard keeps an old change from undoing a newer one. It stores the version of
// each row's last change, in tables of its own beside those that the sink writes.
package guard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/bulk"
)

// Version places a change among the others of its table.
//
// The source's position comes first, as only it compares across partitions, outlasts a topic
// and exposes an event that was sent twice. It fails in two cases: a snapshot's rows have none,
// and a source that was restored or failed over counts anew, which shows in that position and
// time disagree. Then the order of sending decides.
type Version struct {
	// Position and Committed come from the source's log. A snapshot's row inherits them
	// from the change that it replaces.
	Position  [3]int64
	Committed int64
	Snapshot  bool
	// Sent is when the change was made into a record. Times are in microseconds since 1970.
	Sent int64
	// Topic is a checksum of its name. Tag is as in [connectors.Log], or 0.
	Topic, Partition, Tag, Offset int64
}

// At returns the version that a record has by its place in Kafka alone.
func At(batch *connectors.Batch, r *connectors.Record) Version {
	v := Version{Topic: int64(crc32.ChecksumIEEE([]byte(r.SourceTopic))), Partition: int64(r.Partition), Offset: r.Offset}
	if !r.Timestamp.IsZero() {
		v.Sent = r.Timestamp.UnixMicro()
	}
	for _, log := range batch.Logs {
		if log.Partition == r.Partition && log.Topic == r.SourceTopic {
			v.Tag = int64(log.Tag)
		}
	}
	return v
}

func (v Version) hasPosition() bool { return v.Position != [3]int64{} }

// SameChange reports whether both stand for one change in the source.
func (v Version) SameChange(other Version) bool {
	return v.hasPosition() && v.Position == other.Position && v.Committed == other.Committed
}

// SamePartition reports whether both come from partitions of one name.
func (v Version) SamePartition(other Version) bool {
	return v.Topic == other.Topic && v.Partition == other.Partition
}

// Compare is negative if the change v, which has just arrived, is older than a stored one.
// olderSQL must agree with it.
func (v Version) Compare(stored Version) int {
	if v.hasPosition() && stored.hasPosition() {
		position, time := slices.Compare(v.Position[:], stored.Position[:]), cmp.Compare(v.Committed, stored.Committed)
		switch {
		case position <= 0 && time <= 0 && (position < 0 || stored.Snapshot):
			return -1
		case position > 0 && time >= 0 && !stored.Snapshot:
			return 1
		}
	}
	if v.SamePartition(stored) && (v.Tag != 0 && v.Tag == stored.Tag || v.Sent == stored.Sent) {
		return cmp.Compare(v.Offset, stored.Offset)
	}
	return cmp.Compare(v.Sent, stored.Sent)
}

// olderSQL is true where the column version is no newer than v.
func (v Version) olderSQL() string {
	return fmt.Sprintf(`(SELECT CASE
		WHEN placed AND v[1:3] <= version[1:3] AND v[4] <= version[4] AND (v[1:3] < version[1:3] OR version[5] = 1) THEN false
		WHEN placed AND v[1:3] > version[1:3] AND v[4] >= version[4] AND version[5] = 0 THEN true
		WHEN v[7:8] = version[7:8] AND (v[9] <> 0 AND v[9] = version[9] OR v[6] = version[6]) THEN v[10] >= version[10]
		ELSE v[6] >= version[6] END
		FROM (SELECT '%s'::bigint[], %t AND version[1:3] <> '{0,0,0}') given (v, placed))`, v.appendArray(nil), v.hasPosition())
}

// Replacing returns the version to store when v takes the place of another.
func (v Version) Replacing(stored Version) Version {
	if v.Snapshot {
		v.Position, v.Committed = stored.Position, stored.Committed
	}
	return v
}

// numbers is the stored form.
func (v Version) numbers() [10]int64 {
	var snapshot int64
	if v.Snapshot {
		snapshot = 1
	}
	return [...]int64{v.Position[0], v.Position[1], v.Position[2], v.Committed, snapshot, v.Sent, v.Topic, v.Partition, v.Tag, v.Offset}
}

func versionOf(n [10]int64) Version {
	return Version{[3]int64(n[:3]), n[3], n[4] == 1, n[5], n[6], n[7], n[8], n[9]}
}

func (v Version) appendArray(out []byte) []byte {
	out = append(out, '{')
	for _, n := range v.numbers() {
		out = append(strconv.AppendInt(out, n, 10), ',')
	}
	out[len(out)-1] = '}'
	return out
}

// parseArray reads the binary form, in which each number follows its length.
func parseArray(array []byte) (Version, error) {
	const length, size = 4, 8
	var numbers [10]int64
	if len(array) != bulk.HeaderSize+len(numbers)*(length+size) {
		return Version{}, errors.New("its version is not ten numbers")
	}
	for i := range numbers {
		numbers[i] = bulk.Int(array[bulk.HeaderSize+i*(length+size)+length:])
	}
	return versionOf(numbers), nil
}

// MarshalJSON writes the stored form.
func (v Version) MarshalJSON() ([]byte, error) { return json.Marshal(v.numbers()) }

// UnmarshalJSON reads the stored form.
func (v *Version) UnmarshalJSON(text []byte) error {
	var numbers [10]int64
	err := json.Unmarshal(text, &numbers)
	*v = versionOf(numbers)
	return err
}
