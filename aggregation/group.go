package aggregation

import (
	"encoding/binary"
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Dimension appends one property of a record to a group's key. Records share a
// buffer only if every dimension appends the same bytes for them.
type Dimension func(key []byte, record wire.Record) []byte

// ByTopic separates the topics that records are routed to.
func ByTopic(key []byte, record wire.Record) []byte { return appendNullable(key, record.Topic()) }

// ByPartition separates source partitions.
func ByPartition(key []byte, record wire.Record) []byte {
	return binary.AppendVarint(appendNullable(key, record.SourceTopic()), int64(record.Partition()))
}

// ByKey separates keys. Null keys make one group.
func ByKey(key []byte, record wire.Record) []byte { return appendNullable(key, record.Key()) }

// ByHeader separates the values of the last header with that name. Absent,
// null and empty are three groups.
func ByHeader(name string) Dimension {
	return func(key []byte, record wire.Record) []byte {
		value, found := record.Header(name)
		if !found {
			return binary.AppendVarint(key, -2)
		}
		return appendNullable(key, value)
	}
}

// ByField separates what field finds in each value.
func ByField(field func(value []byte) []byte) Dimension {
	return func(key []byte, record wire.Record) []byte { return appendNullable(key, field(record.Value())) }
}

// ByTime separates buckets of the record's timestamp, counted from the Unix
// epoch.
func ByTime(width time.Duration) Dimension { return ByLocalTime(width, time.UTC) }

// ByLocalTime is [ByTime] on the clocks of a zone, so a bucket of 24 hours is a day there.
func ByLocalTime(width time.Duration, zone *time.Location) Dimension {
	millis := max(width.Milliseconds(), 1)
	return func(key []byte, record wire.Record) []byte {
		local := record.Millis()
		if zone != time.UTC {
			_, ahead := time.UnixMilli(local).In(zone).Zone()
			local += int64(ahead) * 1000
		}
		bucket := local / millis
		if local%millis < 0 {
			bucket--
		}
		return binary.AppendVarint(key, bucket)
	}
}

func appendNullable(key, value []byte) []byte {
	if value == nil {
		return binary.AppendVarint(key, -1)
	}
	return append(binary.AppendVarint(key, int64(len(value))), value...)
}
