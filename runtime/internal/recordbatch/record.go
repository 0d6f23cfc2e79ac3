package recordbatch

import (
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// readRecord takes one record from the open batch. A record is its size, a
// byte of unused attributes, a timestamp delta, an offset delta, the key, the
// value and the headers.
func (c *Cursor) readRecord(r *connectors.Record) error {
	size, at := varint(c.unread, 0)
	if at < 0 || uint64(size) > uint64(min(len(c.unread)-at, scratch.Small)) {
		var err error
		if size, at, err = c.gather(); err != nil {
			return err
		}
	}
	end := at + int(size)
	b := c.unread[at:end]
	c.unread = c.unread[end:]
	c.left--

	timeDelta, at := varint(b, 1)
	offsetDelta, at := varint(b, at)
	length, at := varint(b, at)
	r.Key, at = nullable(b, at, length)
	length, at = varint(b, at)
	r.Value, at = nullable(b, at, length)
	headerCount, at := varint(b, at)
	r.Headers = nil
	if headerCount != 0 {
		if headerCount > maxHeaders && headerCount < size {
			return unsupported("it has a record with %d headers, and the limit is %d; move the group's offset past it", headerCount, maxHeaders)
		}
		r.Headers, at = c.readHeaders(b, at, headerCount)
	}
	if at != len(b) {
		return damaged("the fields of record %d do not match its size", c.batch.count-c.left)
	}

	r.Offset = c.batch.baseOffset + offsetDelta
	if r.Offset < c.floor || r.Offset > c.batch.lastOffset {
		return damaged("record %d has offset %d, outside %d to %d", c.batch.count-c.left, r.Offset, c.floor, c.batch.lastOffset)
	}
	c.floor = r.Offset + 1

	millis := c.batch.baseTimestamp + timeDelta
	if c.batch.is(flagLogAppendTime) {
		millis = c.batch.maxTimestamp
	}
	if millis != c.millis {
		c.millis, c.time = millis, wire.Time(millis)
	}
	r.Timestamp = c.time
	return nil
}

func (c *Cursor) readHeaders(b []byte, at int, count int64) ([]connectors.Header, int) {
	if count < 0 || count > maxHeaders {
		return nil, invalid
	}
	c.headers = c.headers[:0]
	for range count {
		var length int64
		var key, value []byte
		length, at = varint(b, at)
		key, at = nullable(b, at, length)
		length, at = varint(b, at)
		value, at = nullable(b, at, length)
		if at < 0 || key == nil {
			return nil, invalid
		}
		c.headers = append(c.headers, connectors.Header{Key: c.names.Intern(key), Value: value})
	}
	return c.headers[:count:count], at
}

// invalid is the index that varint and nullable return for a field that does not fit. Given it,
// they return it again, so one check at the end covers a whole record. Both are small enough to
// inline.
const invalid = -1

// varint reads a zigzag number at b[at:], and returns it and the next index.
func varint(b []byte, at int) (int64, int) {
	var u uint64
	for shift := uint(0); uint(at) < uint(len(b)) && shift < 64; shift += 7 {
		digit := b[at]
		at++
		u |= uint64(digit&0x7f) << shift
		if digit < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, invalid
}

// nullable returns length bytes at b[at:], or nil for a negative length, and the next index.
func nullable(b []byte, at int, length int64) ([]byte, int) {
	if length < 0 {
		return nil, at
	}
	if at < 0 || length > int64(len(b)-at) {
		return nil, invalid
	}
	end := at + int(length)
	return b[at:end:end], end
}
